#pragma once

#include <array>

#include "partition/entry.h"
#include "shm/decimal.h"

namespace shmdis::partition {

// A field of a hash, or a member of a set, which has neither value nor deadline. It borrows its bytes.
struct Element {
  // A deadline is stored in this many bytes, so it must be positive and below 2^48.
  static constexpr size_t kDeadlineBytes = 6;

  std::string_view name;
  std::string_view value = {};
  int64_t deadline_ms = kNoDeadline;

  [[nodiscard]] bool has_deadline() const { return deadline_ms != kNoDeadline; }
  static int64_t read_deadline(const char* from) {
    return load<uint32_t>(from) | int64_t{load<uint16_t>(from + 4)} << 32;
  }
  void write_deadline(char* to) const { std::memcpy(to, &deadline_ms, kDeadlineBytes); }
};

// The element's bytes last only for the visit, and the visitor must not change the collection.
using ElementVisitor = FunctionRef<void(const Element&)>;
using NameVisitor = FunctionRef<void(std::string_view)>;

// Room to spell out a name or a value that is stored as an integer.
class Digits {
 public:
  std::string_view spell(int64_t number) { return {text_.data(), write_integer(text_.data(), number)}; }

 private:
  std::array<char, kMostIntegerChars> text_;
};

}  // namespace shmdis::partition

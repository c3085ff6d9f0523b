#pragma once

#include <string>
#include <string_view>

#include "redis-compat/rdb/format.h"
#include "shm/bytes.h"

namespace shmdis::rdb {

[[noreturn, gnu::cold]] void damaged(const char* how);

// Reads the primitives of the RDB format from untrusted bytes, which it borrows. Everything throws FormatError.
class Reader {
 public:
  explicit Reader(std::string_view bytes) : rest_(bytes) {}

  // A compressed string that would be longer than this is refused.
  void limit_strings(uint64_t most_bytes) { most_string_bytes_ = most_bytes; }

  [[nodiscard]] bool at_end() const { return rest_.empty(); }
  [[nodiscard]] std::string_view rest() const { return rest_; }

  std::string_view bytes(uint64_t size) {
    if (size > rest_.size()) damaged("it ends too soon");
    const std::string_view taken(rest_.data(), size);
    rest_.remove_prefix(size);
    return taken;
  }
  // Little-endian.
  template <class T>
  T fixed() {
    return load<T>(bytes(sizeof(T)).data());
  }
  uint8_t byte() { return fixed<uint8_t>(); }
  Tag tag() { return fixed<Tag>(); }
  uint64_t length() { return length_from(byte()); }
  // A number of things that follow, so one that the remaining bytes could hold.
  size_t count();
  // The result is a view of the input, or of `scratch` if the string is in a special form.
  std::string_view string(std::string& scratch) {
    const uint8_t first = byte();
    return first < kString8BitInteger ? bytes(length_from(first)) : decode(first, scratch);
  }
  std::string string() {
    std::string scratch;
    return std::string(string(scratch));
  }

 private:
  uint64_t length_from(uint8_t first) {
    if (first < kLength14Bits) return first;
    return first < kLength32Bits ? (first - kLength14Bits) << 8 | byte() : long_length(first);
  }
  uint64_t long_length(uint8_t first);
  std::string_view decode(uint8_t form, std::string& scratch);

  std::string_view rest_;
  uint64_t most_string_bytes_ = UINT64_MAX;
};

}  // namespace shmdis::rdb

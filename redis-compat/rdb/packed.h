// The compact containers that Redis saves whole, each as one string.
#pragma once

#include "partition/values/element.h"
#include "redis-compat/rdb/reader.h"

namespace shmdis::rdb {

// Reads the elements of an untrusted listpack, or of the ziplist that came before it. Throws FormatError.
class PackedReader {
 public:
  enum class Kind : uint8_t { listpack, ziplist };

  PackedReader(std::string_view bytes, Kind kind);

  // Also checks, at the end, that the header's count was right.
  [[nodiscard]] bool at_end() const;
  // The view lasts until the next call.
  std::string_view text();
  int64_t integer();

 private:
  struct Element {
    std::string_view text;  // with no data if it is an integer
    int64_t integer;
  };

  Element next();
  Element next_of_listpack();
  Element next_of_ziplist();
  int64_t signed_integer(size_t size_bytes);

  Reader reader_;
  Kind kind_;
  uint16_t stated_count_;
  size_t count_ = 0;
  partition::Digits digits_;
};

// Both throw FormatError. A zipmap's names and values alternate.
void read_intset(std::string_view bytes, partition::NameVisitor visit);
void read_zipmap(std::string_view bytes, partition::NameVisitor visit);

class ListpackWriter {
 public:
  void text(std::string_view text);
  void integer(int64_t value);
  // Nothing may be added afterwards.
  std::string_view finish();

 private:
  static constexpr size_t kHeaderBytes = 6;

  void end_element(size_t start);

  std::string bytes_ = std::string(kHeaderBytes, '\0');
  size_t count_ = 0;
};

}  // namespace shmdis::rdb

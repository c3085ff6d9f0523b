#pragma once

#include <string_view>

#include "redis-compat/rdb/format.h"
#include "resp/buffer.h"

namespace shmdis::rdb {

// Appends the primitives of the RDB format to a buffer of its own.
class Writer {
 public:
  explicit Writer(bool compress = true) : compress_(compress) {}

  [[nodiscard]] resp::Buffer& buffer() { return buffer_; }

  // Little-endian.
  template <class T>
  void fixed(T value) {
    buffer_.append(bytes_of(value));
  }
  void tag(Tag tag) { fixed(tag); }
  void length(uint64_t length);
  void string(std::string_view text);

 private:
  bool write_integer(std::string_view text);
  bool write_compressed(std::string_view text);

  resp::Buffer buffer_;
  bool compress_;
};

}  // namespace shmdis::rdb

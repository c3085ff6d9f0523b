#pragma once

#include <functional>
#include <string_view>

#include "redis-compat/rdb/format.h"
#include "resp/buffer.h"

namespace shmdis::rdb {

// Appends the primitives of the RDB format to a buffer of its own.
class Writer {
 public:
  // Takes the buffer's bytes whenever there are many, so that a large value is never all in memory.
  using Sink = std::function<void(std::string_view)>;

  explicit Writer(bool compress = true, Sink sink = nullptr) : compress_(compress), sink_(std::move(sink)) {}

  [[nodiscard]] resp::Buffer& buffer() { return buffer_; }

  // Little-endian.
  template <class T>
  void fixed(T value) {
    buffer_.append(bytes_of(value));
  }
  void tag(Tag tag) { fixed(tag); }
  void length(uint64_t length);
  void string(std::string_view text);
  // Empties the buffer into the sink.
  void flush();

 private:
  bool write_integer(std::string_view text);
  bool write_compressed(std::string_view text);

  resp::Buffer buffer_;
  bool compress_;
  Sink sink_;
};

}  // namespace shmdis::rdb

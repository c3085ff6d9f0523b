#pragma once

#include <array>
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
  // Compressing a short string costs far more than writing it, and often gains little. So after each poor result, twice
  // as many strings of about that size go untried.
  struct Backoff {
    uint8_t skips_left;
    uint8_t next_skips;
  };

  bool write_integer(std::string_view text);
  bool write_compressed(std::string_view text);

  resp::Buffer buffer_;
  bool compress_;
  Sink sink_;
  std::array<Backoff, 13> backoffs_{};  // by the bits in the size; longer strings are always tried
};

}  // namespace shmdis::rdb

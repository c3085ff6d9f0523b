#pragma once

#include <cstdint>
#include <cstdlib>
#include <string_view>
#include <utility>

#include "shm/bytes.h"

namespace shmdis::resp {

// Bytes that are appended at the back and consumed from the front. Growing throws std::bad_alloc if the system or
// the buffer's limit refuses.
class Buffer {
 public:
  Buffer() = default;
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() { std::free(storage_); }

  [[nodiscard]] std::string_view view() const { return {begin_, size()}; }
  [[nodiscard]] char* data() const { return begin_; }
  [[nodiscard]] size_t size() const { return static_cast<size_t>(end_ - begin_); }
  [[nodiscard]] bool empty() const { return begin_ == end_; }
  [[nodiscard]] size_t capacity() const { return static_cast<size_t>(limit_ - storage_); }
  [[nodiscard]] size_t room() const { return static_cast<size_t>(limit_ - end_); }
  // The limit stays with the buffer when its bytes are swapped.
  [[nodiscard]] size_t most_bytes() const { return most_bytes_; }
  void set_most_bytes(size_t most_bytes) { most_bytes_ = most_bytes; }

  // Returns where to write up to `size` bytes. Call `extend_to` with the end of what was written.
  [[gnu::always_inline]] char* reserve(size_t size) {
    if (size > room()) [[unlikely]] {
      grow(size);
    }
    return end_;
  }
  void extend_to(char* end) { end_ = end; }
  [[gnu::always_inline]] void append(std::string_view bytes) { end_ = copy_bytes(reserve(bytes.size()), bytes); }

  void truncate(size_t size) { end_ = begin_ + size; }
  void consume(size_t size) {
    begin_ += size;
    if (begin_ == end_) clear();
  }
  void clear() { begin_ = end_ = storage_; }
  // Clears the buffer and gives up its memory.
  void release() { Buffer().swap(*this); }
  void swap(Buffer& other) noexcept {
    std::swap(end_, other.end_);
    std::swap(limit_, other.limit_);
    std::swap(begin_, other.begin_);
    std::swap(storage_, other.storage_);
  }

 private:
  void grow(size_t size);

  char* end_ = nullptr;
  char* limit_ = nullptr;
  char* begin_ = nullptr;
  char* storage_ = nullptr;
  size_t most_bytes_ = SIZE_MAX;
};

}  // namespace shmdis::resp

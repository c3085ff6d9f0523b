#include "redis-compat/rdb/writer.h"

#include <lzf.h>

#include "shm/decimal.h"

namespace shmdis::rdb {
namespace {

constexpr size_t kFlushBytes = 256 * 1024;
constexpr size_t kMostLengthBytes = 9;
constexpr size_t kMost32BitIntegerChars = 11;
// Both are Redis's, so that a string's payload is the same from either.
constexpr size_t kLeastCompressedBytes = 21;
constexpr size_t kLeastSavedBytes = 4;
constexpr uint8_t kMostSkips = 31;

char* write_length(char* to, uint64_t length) {
  if (length < 1 << 6) {
    *to = static_cast<char>(length);
    return to + 1;
  }
  if (length < 1 << 14) {
    store(to, __builtin_bswap16(static_cast<uint16_t>(kLength14Bits << 8 | length)));
    return to + 2;
  }
  if (length <= UINT32_MAX) {
    store(to, kLength32Bits);
    store(to + 1, __builtin_bswap32(static_cast<uint32_t>(length)));
    return to + 5;
  }
  store(to, kLength64Bits);
  store(to + 1, __builtin_bswap64(length));
  return to + kMostLengthBytes;
}

}  // namespace

void Writer::length(uint64_t length) { buffer_.extend_to(write_length(buffer_.reserve(kMostLengthBytes), length)); }

void Writer::flush() {
  sink_(buffer_.view());
  buffer_.clear();
}

void Writer::string(std::string_view text) {
  if (buffer_.size() >= kFlushBytes && sink_) flush();
  if (text.size() <= kMost32BitIntegerChars && write_integer(text)) return;
  if (compress_ && text.size() >= kLeastCompressedBytes && write_compressed(text)) return;
  buffer_.extend_to(copy_bytes(write_length(buffer_.reserve(kMostLengthBytes + text.size()), text.size()), text));
}

bool Writer::write_integer(std::string_view text) {
  const std::optional<int64_t> number = parse_integer(text);
  const auto write_as = [&](uint8_t form, auto narrow) {
    if (narrow != *number) return false;
    fixed(form);
    fixed(narrow);
    return true;
  };
  return number && (write_as(kString8BitInteger, static_cast<int8_t>(*number)) ||
                    write_as(kString16BitInteger, static_cast<int16_t>(*number)) ||
                    write_as(kString32BitInteger, static_cast<int32_t>(*number)));
}

bool Writer::write_compressed(std::string_view text) {
  if (text.size() > UINT32_MAX) return false;
  Backoff unused{};
  const size_t bits = std::bit_width(text.size());
  Backoff& backoff = bits < backoffs_.size() ? backoffs_[bits] : unused;
  if (backoff.skips_left > 0) {
    --backoff.skips_left;
    return false;
  }
  constexpr size_t kMostHeaderBytes = 1 + 2 * kMostLengthBytes;
  char* const start = buffer_.reserve(kMostHeaderBytes + text.size());
  char* const compressed = start + kMostHeaderBytes;
  const auto size = static_cast<unsigned>(text.size());
  const unsigned compressed_size = lzf_compress(text.data(), size, compressed, size - kLeastSavedBytes);
  const bool poor = compressed_size == 0 || compressed_size > size - size / 8;
  backoff = poor ? Backoff{backoff.next_skips, std::min<uint8_t>(2 * backoff.next_skips + 1, kMostSkips)} : Backoff{};
  if (compressed_size == 0) return false;
  store(start, kStringCompressed);
  char* const end = write_length(write_length(start + 1, compressed_size), size);
  std::memmove(end, compressed, compressed_size);
  buffer_.extend_to(end + compressed_size);
  return true;
}

}  // namespace shmdis::rdb

// Unsigned integers in seven bits a byte, low bits first. Every byte but the last has its top bit set.
#pragma once

#include "shm/bytes.h"

namespace shmdis {

constexpr size_t varint_bytes(uint64_t value) { return value < 0x80 ? 1 : (std::bit_width(value) + 6) / 7; }

// Returns the end.
inline char* write_varint(char* to, uint64_t value) {
  for (; value >= 0x80; value >>= 7) *to++ = static_cast<char>(value | 0x80);
  *to = static_cast<char>(value);
  return to + 1;
}

// Steps over what it reads.
inline uint64_t read_varint(const char*& from) {
  uint64_t value = 0;
  for (int shift = 0;; shift += 7) {
    const auto byte = static_cast<uint8_t>(*from++);
    value |= uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) return value;
  }
}

}  // namespace shmdis

#include "redis-compat/rdb/crc64.h"

#include <array>

#include "shm/bytes.h"

namespace shmdis::rdb {
namespace {

constexpr uint64_t kReflectedPolynomial = 0x95ac9329ac4bc9b5;
constexpr size_t kStrideBytes = 16;

constexpr uint64_t times_x(uint64_t crc) { return crc >> 1 ^ ((crc & 1) != 0 ? kReflectedPolynomial : 0); }

// kTables[n][byte] is the CRC of that byte followed by n zeros, so a stride's bytes can be looked up independently.
constexpr auto kTables = [] {
  std::array<std::array<uint64_t, 256>, kStrideBytes> tables{};
  for (size_t byte = 0; byte < 256; ++byte) {
    uint64_t crc = byte;
    for (auto& table : tables) {
      for (int bit = 0; bit < 8; ++bit) crc = times_x(crc);
      table[byte] = crc;
    }
  }
  return tables;
}();

// Of two polynomials, modulo the CRC's. The top bit is the constant term.
uint64_t multiply(uint64_t first, uint64_t second) {
  uint64_t product = 0;
  for (; first != 0; first <<= 1, second = times_x(second)) product ^= first >> 63 != 0 ? second : 0;
  return product;
}

}  // namespace

uint64_t crc64_after_zeros(uint64_t crc, uint64_t count) {
  for (uint64_t shift = uint64_t{1} << (63 - 8); count != 0; count >>= 1, shift = multiply(shift, shift)) {
    if ((count & 1) != 0) crc = multiply(crc, shift);
  }
  return crc;
}

uint64_t crc64(std::string_view bytes, uint64_t crc) {
  for (; bytes.size() >= kStrideBytes; bytes.remove_prefix(kStrideBytes)) {
    const uint64_t first = load<uint64_t>(bytes.data()) ^ crc;
    crc = 0;
#pragma GCC unroll 8
    for (size_t index = 0; index < 8; ++index) crc ^= kTables[7 - index][static_cast<uint8_t>(bytes[8 + index])];
#pragma GCC unroll 8
    for (size_t index = 0; index < 8; ++index) crc ^= kTables[15 - index][first >> 8 * index & 0xff];
  }
  for (const char byte : bytes) crc = crc >> 8 ^ kTables[0][(crc ^ static_cast<uint8_t>(byte)) & 0xff];
  return crc;
}

}  // namespace shmdis::rdb

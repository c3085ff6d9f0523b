#include "partition/key.h"

#include <array>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "shm/bytes.h"

namespace shmdis::partition {
namespace {

// kCrc[n][byte] is the CRC of the byte followed by n zeros.
constexpr auto kCrc = [] {
  std::array<std::array<uint16_t, 256>, 8> tables{};
  for (unsigned byte = 0; byte < 256; ++byte) {
    unsigned crc = byte << 8;
    for (auto& table : tables) {
      for (int bit = 0; bit < 8; ++bit) crc = (crc << 1 ^ ((crc & 0x8000) != 0 ? 0x1021 : 0)) & 0xffff;
      table[byte] = static_cast<uint16_t>(crc);
    }
  }
  return tables;
}();

struct Checksum {
  uint16_t crc;
  bool saw_brace;
};

// Eight bytes at a time. Leading zeros do not change this CRC, so the odd bytes go first, padded in front.
[[gnu::always_inline]] inline Checksum checksum_of(std::string_view text) {
  constexpr uint64_t kOnes = 0x0101010101010101;
  const size_t odd = (text.size() - 1) % 8 + 1;
  uint64_t word = 0;
  if (text.size() >= 8) {
    word = load<uint64_t>(text.data()) << (64 - 8 * odd);
  } else {
    for (const char byte : text) word = word >> 8 | uint64_t{static_cast<uint8_t>(byte)} << 56;
  }
  uint16_t crc = 0;
  uint64_t braces = 0;
  for (size_t next = odd;; next += 8) {
    const uint64_t zero_at_brace = word ^ kOnes * '{';
    braces |= (zero_at_brace - kOnes) & ~zero_at_brace;
    word ^= __builtin_bswap16(crc);
    crc = kCrc[3][word >> 32 & 0xff] ^ kCrc[2][word >> 40 & 0xff] ^ kCrc[1][word >> 48 & 0xff] ^ kCrc[0][word >> 56];
    if (static_cast<uint32_t>(word) != 0) {
      crc ^= kCrc[7][word & 0xff] ^ kCrc[6][word >> 8 & 0xff] ^ kCrc[5][word >> 16 & 0xff] ^ kCrc[4][word >> 24 & 0xff];
    }
    if (next >= text.size()) return {crc, (braces & kOnes * 0x80) != 0};
    word = load<uint64_t>(text.data() + next);
  }
}

[[gnu::noinline]] uint16_t crc_of_tag(std::string_view key, uint16_t whole_crc) {
  const size_t start = key.find('{') + 1;
  const size_t end = key.find('}', start);
  return end == std::string_view::npos || end == start ? whole_crc : checksum_of(key.substr(start, end - start)).crc;
}

}  // namespace

uint16_t slot_of(std::string_view key) {
  const Checksum whole = checksum_of(key);
  return (whole.saw_brace ? crc_of_tag(key, whole.crc) : whole.crc) % kSlotCount;
}

[[gnu::flatten]] uint64_t digest_of(std::string_view key, uint64_t seed) {
  const uint64_t hash = XXH3_64bits_withSeed(key.data(), key.size(), seed);
  return (hash & ~(uint64_t{kSlotCount - 1} << Key::kSlotShift)) | uint64_t{slot_of(key)} << Key::kSlotShift;
}

}  // namespace shmdis::partition

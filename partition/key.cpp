#include "partition/key.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "shm/bytes.h"

namespace shmdis::partition {
namespace {

// The CRC is the remainder of the text, as a polynomial over GF(2), divided by P = x^16 + x^12 + x^5 + 1. P has so few
// terms that shifts are quicker than tables. Squaring only doubles a polynomial's exponents, so P^4 is
// x^64 + x^48 + x^20 + 1, and the text is first reduced by that, a word at a time. Dividing by 1 + y is multiplying by
// (1 + y)(1 + y^2)(1 + y^4)..., as far as a word reaches.

// The quotient of word * x^64 by P^4.
uint64_t divide_by_fourth_power(uint64_t word) {
  word ^= word >> 16 ^ word >> 44;
  return word ^ word >> 32;
}

// The remainder of the same.
uint64_t shift_by_word(uint64_t word) {
  const uint64_t quotient = divide_by_fourth_power(word);
  return quotient << 48 ^ quotient << 20 ^ quotient;
}

// The remainder of word * x^16 by P.
uint16_t crc_of_word(uint64_t word) {
  word ^= word >> 4 ^ word >> 11 ^ word >> 16;
  const uint64_t quotient = divide_by_fourth_power(word ^ word >> 8 ^ word >> 22 ^ word >> 32);
  return static_cast<uint16_t>(quotient << 12 ^ quotient << 5 ^ quotient);
}

struct Checksum {
  uint16_t crc;
  bool saw_brace;
};

// Leading zeros do not change this CRC, so the odd bytes go first, padded in front.
[[gnu::always_inline]] inline Checksum checksum_of(std::string_view text) {
  constexpr uint64_t kOnes = 0x0101010101010101;
  const auto braces_in = [](uint64_t word) {
    const uint64_t zero_at_brace = word ^ kOnes * '{';
    return (zero_at_brace - kOnes) & ~zero_at_brace;
  };
  const size_t odd = (text.size() - 1) % 8 + 1;
  uint64_t rest = 0;
  if (text.size() >= 8) {
    rest = __builtin_bswap64(load<uint64_t>(text.data())) >> (64 - 8 * odd);
  } else {
    for (const char byte : text) rest = rest << 8 | static_cast<uint8_t>(byte);
  }
  uint64_t braces = braces_in(rest);
  for (size_t next = odd; next < text.size(); next += 8) {
    const uint64_t word = __builtin_bswap64(load<uint64_t>(text.data() + next));
    braces |= braces_in(word);
    rest = shift_by_word(rest) ^ word;
  }
  return {crc_of_word(rest), (braces & kOnes * 0x80) != 0};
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

// Strings read as arrays of bits. Bit 0 is the most significant bit of the first byte.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace shmdis::partition {

// Both take the bits from `first` up to but not including `end`: at least one, all within the bytes.
uint64_t count_set_bits(std::string_view bytes, uint64_t first, uint64_t end);
std::optional<uint64_t> find_bit(std::string_view bytes, bool value, uint64_t first, uint64_t end);

// Unsigned fields of 1 to 64 bits, the most significant first. Bits past the end read as zero.
uint64_t read_bits(std::string_view bytes, uint64_t first, unsigned width);
// Stores the low bits of `value`. Touches only the bytes that the field overlaps.
void write_bits(char* bytes, uint64_t first, unsigned width, uint64_t value);

// The sources in which a bit must be set for it to be set in the result.
enum class BitOperator : uint8_t {
  all,
  any,
  odd_number,
  none,
  exactly_one,
  first_only,
  others_only,
  first_and_others,
};

// Fills `result`, reading short sources as if padded with zeros. A source may start where the result does.
void combine_bits(BitOperator bit_operator, std::span<const std::string_view> sources, std::span<char> result);

}  // namespace shmdis::partition

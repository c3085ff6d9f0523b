#include "partition/values/bitmap.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "shm/bytes.h"
#include "shm/cpu.h"

namespace shmdis::partition {
namespace {

// Long strings are read a line at a time, in loops of fixed length that the compiler turns into vector instructions.
constexpr size_t kLineWords = 16;
constexpr size_t kLineBytes = kLineWords * sizeof(uint64_t);
// Sources are combined a chunk at a time, so that the partial results stay in the cache.
constexpr size_t kChunkBytes = 4096;

uint64_t word_at(const char* bytes, size_t index) { return load<uint64_t>(bytes + index * sizeof(uint64_t)); }

// Up to eight bytes from `offset` on, in the order that has the first bit on top.
[[gnu::always_inline]] inline uint64_t top_bits_at(std::string_view bytes, size_t offset) {
  if (offset + 8 <= bytes.size()) return __builtin_bswap64(load<uint64_t>(bytes.data() + offset));
  uint64_t word = 0;
  for (int shift = 56; offset < bytes.size(); ++offset, shift -= 8) {
    word |= uint64_t{static_cast<uint8_t>(bytes[offset])} << shift;
  }
  return word;
}

#ifdef __x86_64__
// Consumes the whole lines. SHMDIS_ALSO_FOR cannot name this feature.
[[gnu::target("avx512f,avx512vpopcntdq")]] uint64_t count_lines_in_vectors(std::string_view& bytes) {
  std::array<uint64_t, kLineWords> counts{};
  const size_t size = bytes.size() / kLineBytes * kLineBytes;
  for (const char* line = bytes.data(); line != bytes.data() + size; line += kLineBytes) {
#pragma GCC unroll 2
    for (size_t index = 0; index < kLineWords; ++index) counts[index] += std::popcount(word_at(line, index));
  }
  bytes.remove_prefix(size);
  return std::reduce(counts.begin(), counts.end());
}
#endif

SHMDIS_ALSO_FOR("popcnt") uint64_t count_in_bytes(std::string_view bytes) {
  uint64_t counts[4] = {};
#ifdef __x86_64__
  if (bytes.size() >= kLineBytes && __builtin_cpu_supports("avx512vpopcntdq"))
    counts[0] = count_lines_in_vectors(bytes);
#endif
  for (; bytes.size() >= kLineBytes; bytes.remove_prefix(kLineBytes)) {
#pragma GCC unroll 16
    for (size_t index = 0; index < kLineWords; ++index)
      counts[index % 4] += std::popcount(word_at(bytes.data(), index));
  }
  for (size_t offset = 0; offset < bytes.size(); offset += 8) counts[0] += std::popcount(top_bits_at(bytes, offset));
  return counts[0] + counts[1] + counts[2] + counts[3];
}

// The size of the whole lines at the start that hold nothing but this word.
SHMDIS_ALSO_FOR("avx2") size_t skip_lines(std::string_view bytes, uint64_t filler) {
  size_t offset = 0;
  for (; offset + kLineBytes <= bytes.size(); offset += kLineBytes) {
    uint64_t differences = 0;
    for (size_t index = 0; index < kLineWords; ++index) differences |= word_at(bytes.data() + offset, index) ^ filler;
    if (differences != 0) break;
  }
  return offset;
}

// Calls `step` with the index and value of each of the first `lines` lines' words, which are zero past the end.
template <class Step>
[[gnu::always_inline]] inline void for_each_word(std::string_view bytes, size_t lines, const Step& step) {
  char padded[kLineBytes];
  for (size_t line = 0; line < lines; ++line) {
    const char* words = padded;
    if (bytes.size() >= kLineBytes) {
      words = bytes.data();
    } else {
      std::memset(padded, 0, sizeof padded);
      copy_bytes(padded, bytes);
    }
    bytes.remove_prefix(std::min(bytes.size(), kLineBytes));
#ifndef __clang__
#pragma GCC ivdep
#endif
#pragma GCC unroll 4
    for (size_t index = 0; index < kLineWords; ++index) step(line * kLineWords + index, word_at(words, index));
  }
}

SHMDIS_ALSO_FOR("avx2")
void combine_chunk(BitOperator bit_operator, std::span<const std::string_view> sources, size_t offset,
                   std::span<char> result) {
  using enum BitOperator;
  const size_t lines = (result.size() + kLineBytes - 1) / kLineBytes;
  const auto chunk_of = [&](std::string_view source) { return source.substr(std::min(offset, source.size())); };
  alignas(64) uint64_t bits[kChunkBytes / sizeof(uint64_t)];
  alignas(64) uint64_t repeated[kChunkBytes / sizeof(uint64_t)];
  std::memset(bits, bit_operator == all ? 0xff : 0, lines * kLineBytes);
  if (bit_operator == exactly_one) std::memset(repeated, 0, lines * kLineBytes);

  // Fold in every source but the first, and then the first, which some operators treat differently.
  for (size_t index = sources.size(); index-- > 0;) {
    const std::string_view chunk = chunk_of(sources[index]);
    const bool first = index == 0;
    if (bit_operator == all || (first && bit_operator == first_and_others)) {
      for_each_word(chunk, lines, [&](size_t at, uint64_t word) { bits[at] &= word; });
    } else if (bit_operator == odd_number) {
      for_each_word(chunk, lines, [&](size_t at, uint64_t word) { bits[at] ^= word; });
    } else if (bit_operator == exactly_one) {
      for_each_word(chunk, lines, [&](size_t at, uint64_t word) {
        repeated[at] |= bits[at] & word;
        bits[at] = (bits[at] | word) & ~repeated[at];
      });
    } else if (first && bit_operator == none) {
      for_each_word(chunk, lines, [&](size_t at, uint64_t word) { bits[at] = ~(bits[at] | word); });
    } else if (first && bit_operator == first_only) {
      for_each_word(chunk, lines, [&](size_t at, uint64_t word) { bits[at] = word & ~bits[at]; });
    } else if (first && bit_operator == others_only) {
      for_each_word(chunk, lines, [&](size_t at, uint64_t word) { bits[at] &= ~word; });
    } else {
      for_each_word(chunk, lines, [&](size_t at, uint64_t word) { bits[at] |= word; });
    }
  }
  copy_bytes(result.data(), {reinterpret_cast<const char*>(bits), result.size()});
}

}  // namespace

uint64_t count_set_bits(std::string_view bytes, uint64_t first, uint64_t end) {
  const std::string_view covering = bytes.substr(first / 8, (end + 7) / 8 - first / 8);
  const unsigned before = static_cast<uint8_t>(covering.front()) >> (8 - first % 8);
  const unsigned after = static_cast<uint8_t>(covering.back()) & (0x7fU >> ((end - 1) % 8));
  return count_in_bytes(covering) - std::popcount(before << 8 | after);
}

std::optional<uint64_t> find_bit(std::string_view bytes, bool value, uint64_t first, uint64_t end) {
  bytes = bytes.substr(0, (end + 7) / 8);
  const uint64_t filler = value ? 0 : ~uint64_t{0};
  size_t offset = first / 8;
  uint64_t matches = (top_bits_at(bytes, offset) ^ filler) & (~uint64_t{0} >> (first % 8));
  if (matches == 0 && offset + 8 < bytes.size()) offset += skip_lines(bytes.substr(offset + 8), filler);
  while (matches == 0 && (offset += 8) < bytes.size()) matches = top_bits_at(bytes, offset) ^ filler;
  const uint64_t found = offset * 8 + std::countl_zero(matches);
  return found < end ? std::optional(found) : std::nullopt;
}

uint64_t read_bits(std::string_view bytes, uint64_t first, unsigned width) {
  const unsigned skipped = first % 8;
  uint64_t bits = top_bits_at(bytes, first / 8) << skipped;
  if (skipped + width > 64) bits |= top_bits_at(bytes, first / 8 + 8) >> (64 - skipped);
  return bits >> (64 - width);
}

void write_bits(char* bytes, uint64_t first, unsigned width, uint64_t value) {
  for (uint64_t end = first + width; end > first;) {
    const unsigned shift = (8 - end % 8) % 8;
    const auto count = static_cast<unsigned>(std::min<uint64_t>(8 - shift, end - first));
    const unsigned mask = ((1U << count) - 1) << shift;
    char& byte = bytes[(end - 1) / 8];
    byte = static_cast<char>((byte & ~mask) | (value << shift & mask));
    value >>= count;
    end -= count;
  }
}

void combine_bits(BitOperator bit_operator, std::span<const std::string_view> sources, std::span<char> result) {
  for (size_t offset = 0; offset < result.size(); offset += kChunkBytes) {
    combine_chunk(bit_operator, sources, offset, result.subspan(offset, std::min(kChunkBytes, result.size() - offset)));
  }
}

}  // namespace shmdis::partition

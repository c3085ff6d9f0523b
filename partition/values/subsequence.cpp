// The textbook table has L[i][j], the length of a longest subsequence common to the first i bytes of one string and
// the first j of the other. Along a row it rises by 0 or 1, so a row can be held as bits, clear where it rises. With M
// the bits at which the second string has the row's byte, the row after V is (V + (V & M)) | (V & ~M): the addition
// moves each rise back to the first match in the level stretch before it (Crochemore, Iliopoulos, Pinzon and Reid).
#include "partition/values/subsequence.h"

#include <array>
#include <cstdint>

namespace shmdis::partition {
namespace {

// Rows 0 to first.size(), each of `row_words` words.
std::vector<uint64_t> fill_table(std::string_view first, std::string_view second, size_t row_words) {
  // Only the bytes that the first string has get a mask of their own; the rest share the one at 0, which is not read.
  std::array<size_t, 256> mask_of{};
  size_t mask_count = 1;
  for (const unsigned char byte : first) {
    if (mask_of[byte] == 0) mask_of[byte] = row_words * mask_count++;
  }
  std::vector<uint64_t> masks(row_words * mask_count);
  for (size_t index = 0; index < second.size(); ++index) {
    masks[mask_of[static_cast<uint8_t>(second[index])] + index / 64] |= uint64_t{1} << (index % 64);
  }

  std::vector<uint64_t> table((first.size() + 1) * row_words, ~uint64_t{0});
  uint64_t* row = table.data();
  for (const unsigned char byte : first) {
    const uint64_t* mask = &masks[mask_of[byte]];
    __uint128_t sum = 0;
    for (size_t word = 0; word < row_words; ++word) {
      sum = (sum >> 64) + row[word] + (row[word] & mask[word]);
      row[row_words + word] = static_cast<uint64_t>(sum) | (row[word] & ~mask[word]);
    }
    row += row_words;
  }
  return table;
}

}  // namespace

std::vector<CommonRun> longest_common_subsequence(std::string_view first, std::string_view second) {
  std::vector<CommonRun> runs;
  if (first.empty() || second.empty()) return runs;
  const size_t row_words = (second.size() + 63) / 64;
  const std::vector<uint64_t> table = fill_table(first, second, row_words);
  for (size_t i = first.size(), j = second.size(); i > 0 && j > 0;) {
    size_t size = 0;
    for (; i > 0 && j > 0 && first[i - 1] == second[j - 1]; --i, --j) ++size;
    if (size > 0) {
      runs.push_back({i, j, size});
    } else {
      const bool level = (table[i * row_words + (j - 1) / 64] >> ((j - 1) % 64) & 1) != 0;
      --(level ? j : i);
    }
  }
  return runs;
}

}  // namespace shmdis::partition

#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

namespace shmdis::partition {

// Bytes that are adjacent in both of two strings, and where they start in each.
struct CommonRun {
  size_t first_offset;
  size_t second_offset;
  size_t size;
};

// A longest common subsequence, the same that Redis picks, as runs from last to first. It takes about a bit of memory
// for each pair of bytes, and a step for every 64 pairs.
std::vector<CommonRun> longest_common_subsequence(std::string_view first, std::string_view second);

}  // namespace shmdis::partition

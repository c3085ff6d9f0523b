#pragma once

#include <algorithm>
#include <cstdint>

namespace shmdis::compat {

// Consecutive elements of a list or a sorted set.
struct IndexRange {
  size_t first;
  size_t count;
};

// The elements from `start` to `stop` inclusive, where a negative index counts from the back.
inline IndexRange clip(int64_t start, int64_t stop, size_t size) {
  const auto length = static_cast<int64_t>(size);
  start = start < 0 ? std::max<int64_t>(start + length, 0) : start;
  stop = stop < 0 ? stop + length : std::min(stop, length - 1);
  return start > stop ? IndexRange{0, 0}
                      : IndexRange{static_cast<size_t>(start), static_cast<size_t>(stop - start + 1)};
}

}  // namespace shmdis::compat

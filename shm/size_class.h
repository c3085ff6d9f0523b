// The sizes of blocks. Steps are fine where most entries lie, because there a byte for each key is what users notice.
#pragma once

#include <array>
#include <bit>

#include "shm/layout.h"

namespace shmdis::shm {

struct SizeClass {
  uint16_t block_bytes;
  uint16_t span_pages;
  uint16_t span_blocks;
};

inline constexpr size_t kLargestSpanBlockBytes = 16 * 1024;

inline constexpr auto kSizeClasses = [] {
  std::array<SizeClass, kSizeClassCount> classes{};
  size_t size = 8;
  for (size_t index = 1; index < kSizeClassCount; ++index) {
    size_t pages = pages_for(size);
    while (pages * kPageBytes % size > pages * kPageBytes / 16) ++pages;
    classes[index] = {static_cast<uint16_t>(size), static_cast<uint16_t>(pages),
                      static_cast<uint16_t>(pages * kPageBytes / size)};
    size += size < 64 ? 4 : std::bit_floor(size) / (size < 512 ? 8 : 4);
  }
  return classes;
}();
static_assert(kSizeClasses.back().block_bytes == kLargestSpanBlockBytes);

inline constexpr auto kSizeClassByQuarter = [] {
  std::array<uint8_t, kLargestSpanBlockBytes / 4 + 1> table{};
  uint8_t index = 1;
  for (size_t quarter = 0; quarter < table.size(); ++quarter) {
    if (quarter * 4 > kSizeClasses[index].block_bytes) ++index;
    table[quarter] = index;
  }
  return table;
}();

constexpr uint8_t size_class_of(size_t size_bytes) {
  return size_bytes <= kLargestSpanBlockBytes ? kSizeClassByQuarter[(size_bytes + 3) / 4] : 0;
}

// The size of the block that a request gets. A block is aligned to the largest power of two that divides this.
constexpr size_t block_bytes_for(size_t size_bytes) {
  const uint8_t index = size_class_of(size_bytes);
  return index != 0 ? kSizeClasses[index].block_bytes : pages_for(size_bytes) * kPageBytes;
}

}  // namespace shmdis::shm

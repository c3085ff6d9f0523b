// Parts for choosing elements of a collection at random.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <vector>

#include "shm/hash.h"
#include "shm/layout.h"

namespace shmdis::shm {

inline constexpr size_t kMostChoosableIndexes = 512;

// Visits `count` different indexes below `total`, in rising order, with every subset equally likely (Floyd's
// algorithm).
template <class Visit>
void choose_indexes(Random& random, size_t count, size_t total, const Visit& visit) {
  std::array<uint64_t, kMostChoosableIndexes / 64> chosen{};
  for (size_t last = total - count; last < total; ++last) {
    size_t index = random.below(last + 1);
    if ((chosen[index / 64] >> index % 64 & 1) != 0) index = last;
    chosen[index / 64] |= uint64_t{1} << index % 64;
  }
  for (size_t word = 0; word * 64 < total; ++word) {
    for (uint64_t bits = chosen[word]; bits != 0; bits &= bits - 1)
      visit(word * 64 + static_cast<size_t>(std::countr_zero(bits)));
  }
}

// Visits `count` blocks that `draw` returns, drawing a few ahead so that their cache misses overlap.
template <class Draw, class Visit>
void draw_blocks(const char* base, size_t count, const Draw& draw, const Visit& visit) {
  std::array<Offset, 16> blocks;
  while (count > 0) {
    const size_t batch = std::min(count, blocks.size());
    for (size_t index = 0; index < batch; ++index) __builtin_prefetch(base + (blocks[index] = draw()));
    for (size_t index = 0; index < batch; ++index) visit(blocks[index]);
    count -= batch;
  }
}

// Remembers up to `most` blocks.
class SeenBlocks {
 public:
  explicit SeenBlocks(size_t most) : places_(std::bit_ceil(2 * most)) {}

  // Returns whether the block is new.
  bool insert(Offset block) {
    for (size_t place = Random(block).next();; ++place) {
      Offset& seen = places_[place & (places_.size() - 1)];
      if (seen == block) return false;
      if (seen != 0) continue;
      seen = block;
      return true;
    }
  }

 private:
  std::vector<Offset> places_;
};

}  // namespace shmdis::shm

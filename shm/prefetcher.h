#pragma once

#include <algorithm>
#include <array>

#include "shm/table.h"

namespace shmdis::shm {

[[gnu::always_inline]] inline void prefetch_bytes(const void* start, size_t size) {
  const char* bytes = static_cast<const char*>(start);
  __builtin_prefetch(bytes);
  for (size_t offset = kCacheLineBytes; offset < size; offset += kCacheLineBytes) __builtin_prefetch(bytes + offset);
  __builtin_prefetch(bytes + size - 1);
}

// Nearly all the cost of a lookup is two cache misses, for its bucket and its block. This asks for the buckets of many
// lookups, and then for all their blocks, so that the misses overlap. It needs no lock, only a PeekScope: it reads
// nothing but buckets, and what they hold is a hint.
class Prefetcher {
 public:
  // `block_bytes` is a guess at the size of the blocks.
  explicit Prefetcher(const char* base, size_t block_bytes = 0)
      : base_(base), block_bytes_(std::clamp(block_bytes, kLeastFetchedBytes, kMostFetchedBytes)) {}

  [[nodiscard]] const char* base() const { return base_; }

  [[gnu::always_inline]] void add(const Table& table, uint64_t hash) {
    const Bucket* home = table.peek_bucket(base_, hash);
    if (home == nullptr) return;
    __builtin_prefetch(home);
    lookups_[count_++] = {hash, home};
    if (count_ == lookups_.size()) [[unlikely]] {
      fetch_blocks();
    }
  }

  // Asks for the blocks of the lookups that were added, and forgets them.
  void fetch_blocks();

  // Asks for the first block in a bucket that may have this hash. False if there is none. Whether a key is present
  // cannot be predicted, so it does not branch on that.
  [[gnu::always_inline]] static bool fetch_match(const char* base, const Bucket& bucket, uint64_t hash,
                                                 size_t block_bytes = kLeastFetchedBytes) {
    const unsigned matches = bucket.match(Bucket::tag_of(hash));
    const auto place = static_cast<unsigned>(std::countr_zero(matches | 1U << (Bucket::kPlaces - 1)));
    prefetch_bytes(base + (bucket.block(place) & -Offset{matches != 0}), block_bytes);
    return matches != 0;
  }

 private:
  static constexpr size_t kLeastFetchedBytes = 56;
  static constexpr size_t kMostFetchedBytes = 512;

  struct Lookup {
    uint64_t hash;
    const Bucket* bucket;
  };

  const char* base_;
  size_t block_bytes_;
  size_t count_ = 0;
  std::array<Lookup, 160> lookups_;
};

}  // namespace shmdis::shm

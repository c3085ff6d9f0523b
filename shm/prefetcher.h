#pragma once

#include <array>
#include <span>

#include "shm/table.h"

namespace shmdis::shm {

// Nearly all the cost of a lookup is two cache misses, for its bucket and its block. This asks for the buckets of many
// lookups, and then for all their blocks, so that the misses overlap. It needs no lock, only a PeekScope: it reads
// nothing but buckets, and what they hold is a hint.
class Prefetcher {
 public:
  explicit Prefetcher(const char* base) : base_(base) {}

  [[nodiscard]] const char* base() const { return base_; }

  [[gnu::always_inline]] void add(const Table& table, uint64_t hash) {
    const auto [home, next] = table.peek_buckets(base_, hash);
    if (home == nullptr) return;
    __builtin_prefetch(home);
    if (count_ < lookups_.size()) lookups_[count_++] = {hash, home, next};
  }

  // Asks for the blocks of the lookups that were added, and forgets them.
  [[gnu::always_inline]] void fetch_blocks() {
    size_t overflowed = 0;
    for (const Lookup& lookup : std::span(lookups_.data(), std::exchange(count_, 0))) {
      if (fetch_matches(base_, *lookup.home, lookup.hash) ||
          lookup.home->overflows[Bucket::overflow_of(lookup.hash)] == 0) {
        continue;
      }
      __builtin_prefetch(lookup.next);
      lookups_[overflowed++] = lookup;
    }
    for (const Lookup& lookup : std::span(lookups_.data(), overflowed)) fetch_matches(base_, *lookup.next, lookup.hash);
  }

  // Asks for the blocks in a bucket that may have this hash. False if there are none.
  [[gnu::always_inline]] static bool fetch_matches(const char* base, const Bucket& bucket, uint64_t hash) {
    const unsigned matches = bucket.match(Bucket::tag_of(hash));
    for (unsigned places = matches; places != 0; places &= places - 1) {
      const char* block = base + bucket.block(static_cast<unsigned>(std::countr_zero(places)));
      __builtin_prefetch(block);
      __builtin_prefetch(block + 56);
    }
    return matches != 0;
  }

 private:
  struct Lookup {
    uint64_t hash;
    const Bucket* home;
    const Bucket* next;
  };

  const char* base_;
  size_t count_ = 0;
  std::array<Lookup, 160> lookups_;
};

}  // namespace shmdis::shm

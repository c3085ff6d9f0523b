#include "shm/prefetcher.h"

#include <span>
#include <utility>

namespace shmdis::shm {
namespace {

// The next in a segment that fills a page. For a smaller one it may be wrong, but it is still safe to read.
const Bucket* following(const Bucket* bucket) {
  const bool is_last = reinterpret_cast<uintptr_t>(bucket + 1) % kPageBytes == 0;
  return bucket + 1 - (is_last ? kPageBytes / sizeof(Bucket) : 0);
}

}  // namespace

void Prefetcher::fetch_blocks() {
  constexpr int kMostBucketsProbed = 3;
  const char* const base = base_;
  const size_t block_bytes = block_bytes_;
  std::span open(lookups_.data(), std::exchange(count_, 0));
  for (int probed = 0; probed < kMostBucketsProbed && !open.empty(); ++probed) {
    Lookup* overflowed = open.data();
    for (const Lookup lookup : open) {
      const bool found = fetch_match(base, *lookup.bucket, lookup.hash, block_bytes);
      *overflowed = lookup;
      overflowed +=
          static_cast<int>(!found) & static_cast<int>(lookup.bucket->overflows[Bucket::overflow_of(lookup.hash)] != 0);
    }
    open = {open.data(), overflowed};
    for (Lookup& lookup : open) __builtin_prefetch(lookup.bucket = following(lookup.bucket));
  }
}

}  // namespace shmdis::shm

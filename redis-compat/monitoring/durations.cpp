#include "redis-compat/monitoring/durations.h"

#include <algorithm>
#include <bit>

#include "shm/layout.h"

namespace shmdis::compat {
namespace {

// Every other bucket ends at a power of two microseconds, where LATENCY HISTOGRAM's do.
constexpr uint64_t kFirstEndNs = 125;

}  // namespace

uint64_t Durations::bucket_end_ns(unsigned bucket) { return (kFirstEndNs << bucket / 2) * (2 + bucket % 2) / 2; }

unsigned Durations::bucket_of(uint64_t duration_ns) {
  if (duration_ns <= kFirstEndNs) return 0;
  const unsigned even = std::min(2 * static_cast<unsigned>(std::bit_width((duration_ns - 1) / kFirstEndNs)), kBuckets);
  return even == kBuckets || duration_ns <= bucket_end_ns(even - 1) ? even - 1 : even;
}

void Durations::add(uint64_t duration_ns) const {
  const uint32_t& count = counts[bucket_of(duration_ns)];
  if (count == UINT32_MAX) {
    for (const uint32_t& each : counts) shm::poke(each, each - each / 2);
  }
  shm::poke(count, count + 1);
}

}  // namespace shmdis::compat

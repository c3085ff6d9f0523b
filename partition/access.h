// Entry::access, which eviction goes by. Under an LFU policy it is the minute of the last use and a logarithmic count
// of uses. Under any other it is the time of the last use, or for LRM the last change, in ticks of 16 ms.
#pragma once

#include "partition/catalog.h"

namespace shmdis::partition {

inline constexpr int64_t kAccessTickMs = 16;

constexpr bool counts_uses(Policy policy) { return policy == Policy::allkeys_lfu || policy == Policy::volatile_lfu; }
constexpr bool ignores_reads(Policy policy) { return policy == Policy::allkeys_lrm || policy == Policy::volatile_lrm; }

constexpr uint32_t access_at(int64_t time_ms) {
  return static_cast<uint32_t>(static_cast<uint64_t>(time_ms) / kAccessTickMs);
}
constexpr int64_t idle_ms(uint32_t access, int64_t now_ms) {
  // Another worker's clock may be a little ahead.
  const uint32_t ticks = access_at(now_ms) - access;
  return ticks > UINT32_MAX - 4096 ? 0 : ticks * kAccessTickMs;
}

constexpr uint32_t access_with_count(uint8_t count, int64_t now_ms) {
  return static_cast<uint32_t>(now_ms / 60000) << 8 | count;
}
// A new key starts above zero, so that it has time to be used.
inline constexpr uint8_t kFirstUseCount = 5;

inline uint8_t use_count(const Account& account, uint32_t access, int64_t now_ms) {
  const uint32_t idle_minutes = (access_with_count(0, now_ms) - (access & ~0xffU)) >> 8;
  const bool decays = account.lfu_decay_minutes != 0 && idle_minutes != 0xffffff;
  const uint32_t count = access & 0xff;
  return static_cast<uint8_t>(count - std::min(count, decays ? idle_minutes / account.lfu_decay_minutes : 0));
}

inline uint32_t count_use(const Account& account, uint32_t access, int64_t now_ms, shm::Random& random) {
  const uint8_t count = use_count(account, access, now_ms);
  const uint64_t odds = uint64_t{account.lfu_log_factor} * (count - std::min(count, kFirstUseCount)) + 1;
  return access_with_count(count + (count < UINT8_MAX && random.below(odds) == 0 ? 1 : 0), now_ms);
}

}  // namespace shmdis::partition

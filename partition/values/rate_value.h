// What one key has used of a rate limit, and the arithmetic of a hit. All of it is in integers, and exact.
#pragma once

#include "partition/value_type.h"

namespace shmdis::partition {

enum class RateAlgorithm : uint8_t { fixed, sliding, token, leaky };

struct RatePolicy {
  // Of a limit, a burst or a cost. With these bounds, an amount times a period in microseconds fits in 100 bits.
  static constexpr int64_t kMostAmount = 1'000'000'000'000'000;
  static constexpr int64_t kMostPeriodMs = 1'000'000'000'000;

  RateAlgorithm algorithm;
  int64_t limit;
  int64_t period_ms;
  int64_t burst;  // the size of the bucket, or 0 for a window

  [[nodiscard]] bool is_bucket() const { return algorithm >= RateAlgorithm::token; }
};

struct RateVerdict {
  static constexpr int64_t kNever = -1;

  bool allowed;
  int64_t remaining;
  int64_t wait_ms;   // kNever for a cost that the policy could never allow
  int64_t reset_ms;  // until the whole quota is back
};

// The state is a short log of amounts and when they were used, which means the same under every algorithm. So a policy
// may change in any way between two hits, and what was used still counts.
//
// A window's entries each lapse one period after their time. FIXED adds to the entry that opened the window. SLIDING
// makes an entry for each hit; under a limit too large for that, the hits in one sixteenth of the period share an entry
// with the time of the last, so quota may come back that much late, but never early. A bucket is one entry, which
// drains at the policy's rate.
class RateState {
 public:
  static const ValueType kType;
  static constexpr int64_t kSlices = 16;
  static constexpr size_t kMostEntries = kSlices + 1;
  static constexpr size_t kMostBytes = 8 + 16 * kMostEntries;

  static bool is_well_formed(std::string_view bytes);

  // From well-formed bytes, or none for a key that has used nothing.
  explicit RateState(std::string_view bytes = {});
  // The state must not be empty.
  std::string_view encode(char (&buffer)[kMostBytes]) const;

  // If the clock has gone back to before the last entry, no time is taken to have passed since then.
  RateVerdict hit(const RatePolicy& policy, int64_t cost, int64_t now_us);
  [[nodiscard]] bool empty() const { return size_ == 0; }
  // After a hit: when the state would be empty.
  [[nodiscard]] int64_t end_us() const { return end_us_; }

 private:
  struct Use {
    int64_t time_us;
    int64_t amount;
  };

  [[nodiscard]] int64_t total() const;
  RateVerdict hit_window(const RatePolicy& policy, int64_t cost, int64_t now_us);
  void add_to_window(const RatePolicy& policy, int64_t cost, int64_t now_us);
  RateVerdict hit_bucket(const RatePolicy& policy, int64_t cost, int64_t now_us);

  Use uses_[kMostEntries];  // oldest first
  size_t size_ = 0;
  int64_t drained_ = 0;  // the part of a bucket's top unit that has gone, in units of 1 / period_us
  int64_t end_us_ = 0;
};

// A hit on a key that is missing or a rate's. Writes only if the key must change. Throws OutOfMemory.
RateVerdict hit_rate(Item& item, const RatePolicy& policy, int64_t cost, int64_t now_us);

}  // namespace shmdis::partition

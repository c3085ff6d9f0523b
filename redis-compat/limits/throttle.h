// The generic cell rate algorithm, as redis-cell defines it for CL.THROTTLE.
#pragma once

#include <cstdint>

namespace shmdis::compat {

// `limit` and `quantity`, each times `interval_ns`, must be at most kLongestNs.
struct Throttle {
  static constexpr int64_t kLongestNs = INT64_MAX / 2;
  struct Verdict {
    bool limited;
    int64_t remaining;
    int64_t retry_seconds;  // -1 if it is allowed, or never could be
    int64_t reset_seconds;
    int64_t arrival_ns;
  };

  int64_t limit;
  int64_t interval_ns;

  // `arrival_ns` is when the next request would be due if all so far had been evenly spaced.
  [[nodiscard]] Verdict apply(int64_t arrival_ns, int64_t quantity, int64_t now_ns) const;
};

}  // namespace shmdis::compat

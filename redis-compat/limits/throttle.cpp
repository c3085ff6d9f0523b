#include "redis-compat/limits/throttle.h"

#include <algorithm>

namespace shmdis::compat {
namespace {

int64_t to_seconds(int64_t duration_ns) {
  constexpr int64_t kNsPerSecond = 1'000'000'000;
  return duration_ns / kNsPerSecond + (duration_ns % kNsPerSecond != 0 ? 1 : 0);
}

}  // namespace

Throttle::Verdict Throttle::apply(int64_t arrival_ns, int64_t quantity, int64_t now_ns) const {
  const int64_t tolerance_ns = limit * interval_ns;
  const int64_t slack_ns = tolerance_ns - quantity * interval_ns;
  int64_t backlog_ns = std::max(arrival_ns, now_ns) - now_ns;
  const bool limited = backlog_ns > slack_ns;
  if (!limited) backlog_ns += quantity * interval_ns;
  return {.limited = limited,
          .remaining = std::max<int64_t>(tolerance_ns - backlog_ns, 0) / interval_ns,
          .retry_seconds = limited && slack_ns >= 0 ? to_seconds(backlog_ns - slack_ns) : -1,
          .reset_seconds = to_seconds(backlog_ns),
          .arrival_ns = now_ns + backlog_ns};
}

}  // namespace shmdis::compat

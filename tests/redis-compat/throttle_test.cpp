#include "redis-compat/limits/throttle.h"

#include <gtest/gtest.h>

#include "tests/support/random.h"

namespace shmdis::compat {
namespace {

constexpr int64_t kSecondNs = 1'000'000'000;
constexpr int64_t kStartNs = 1'800'000'000 * kSecondNs;

TEST(Throttle, AgreesWithABucketOfTokens) {
  test::Random random(1);
  for (int round = 0; round < 100; ++round) {
    const Throttle rule{random.between(1, 20), random.between(1, 2 * kSecondNs)};
    const int64_t full_ns = rule.limit * rule.interval_ns;
    const auto seconds = [](int64_t duration_ns) { return (duration_ns + kSecondNs - 1) / kSecondNs; };
    int64_t saved_ns = full_ns;
    int64_t arrival_ns = 0;
    int64_t now_ns = kStartNs;
    for (int step = 0; step < 200; ++step) {
      const int64_t elapsed_ns = random.below(rule.interval_ns);
      now_ns += elapsed_ns;
      saved_ns = std::min(saved_ns + elapsed_ns, full_ns);
      const int64_t quantity = random.below(4);
      const int64_t missing_ns = quantity * rule.interval_ns - saved_ns;
      if (missing_ns <= 0) saved_ns = -missing_ns;

      const Throttle::Verdict verdict = rule.apply(arrival_ns, quantity, now_ns);
      arrival_ns = verdict.arrival_ns;
      ASSERT_EQ(verdict.limited, missing_ns > 0);
      ASSERT_EQ(verdict.remaining, saved_ns / rule.interval_ns);
      ASSERT_EQ(verdict.retry_seconds, missing_ns > 0 && quantity <= rule.limit ? seconds(missing_ns) : -1);
      ASSERT_EQ(verdict.reset_seconds, seconds(full_ns - saved_ns));
    }
  }
}

TEST(Throttle, TakesAnyStoredTime) {
  const Throttle rule{1, Throttle::kLongestNs};
  EXPECT_TRUE(rule.apply(INT64_MAX, 1, kStartNs).limited);
  EXPECT_EQ(rule.apply(INT64_MIN, 1, kStartNs).arrival_ns, kStartNs + Throttle::kLongestNs);
}

}  // namespace
}  // namespace shmdis::compat

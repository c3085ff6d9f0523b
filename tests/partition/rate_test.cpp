// The arithmetic of rate limits, against plain models.
#include <gtest/gtest.h>

#include "partition/values/rate_value.h"
#include "tests/support/random.h"
#include "tests/support/store.h"

namespace shmdis::test {
namespace {

using partition::RateAlgorithm;
using partition::RatePolicy;
using partition::RateState;
using partition::RateVerdict;

constexpr int64_t kStartUs = ScratchStore::kStartMs * 1000 + 137;
constexpr std::array kAlgorithms = {RateAlgorithm::fixed, RateAlgorithm::sliding, RateAlgorithm::token,
                                    RateAlgorithm::leaky};

RatePolicy policy_of(RateAlgorithm algorithm, int64_t limit, int64_t period_ms, int64_t burst) {
  RatePolicy policy{algorithm, limit, period_ms, burst};
  if (!policy.is_bucket()) policy.burst = 0;
  return policy;
}

// Keeps its state as bytes, as a key does.
struct Limiter {
  RateVerdict hit(int64_t cost = 1) {
    RateState state(bytes);
    const RateVerdict verdict = state.hit(policy, cost, now_us);
    char buffer[RateState::kMostBytes];
    bytes = state.empty() ? "" : state.encode(buffer);
    EXPECT_TRUE(bytes.empty() || RateState::is_well_formed(bytes));
    return verdict;
  }
  [[nodiscard]] RateVerdict after(int64_t wait_ms, int64_t cost) const {
    return Limiter{policy, now_us + wait_ms * 1000, bytes}.hit(cost);
  }
  int64_t drain() {
    int64_t allowed = 0;
    while (hit().allowed) ++allowed;
    return allowed;
  }

  RatePolicy policy;
  int64_t now_us = kStartUs;
  std::string bytes;
};

// Remembers every hit that was allowed.
struct RateModel {
  [[nodiscard]] int64_t used_since(int64_t time_us) const {
    int64_t used = 0;
    for (auto hit = hits.rbegin(); hit != hits.rend() && hit->first > time_us; ++hit) used += hit->second;
    return used;
  }
  // A bucket's debt is when it will be empty, times the limit.
  [[nodiscard]] int64_t debt(int64_t now_us) const { return std::max<int64_t>(empty_at - now_us * policy.limit, 0); }
  [[nodiscard]] int64_t spare(int64_t now_us) const {
    if (policy.is_bucket()) return (policy.burst * period_us - debt(now_us)) / period_us;
    if (policy.algorithm == RateAlgorithm::sliding) return policy.limit - used_since(now_us - period_us);
    return policy.limit - (now_us < window_us + period_us ? used_since(window_us - 1) : 0);
  }
  void add(int64_t now_us, int64_t cost) {
    if (now_us >= window_us + period_us) window_us = now_us;
    empty_at = now_us * policy.limit + debt(now_us) + cost * period_us;
    hits.emplace_back(now_us, cost);
  }

  RatePolicy policy;
  int64_t period_us = policy.period_ms * 1000;
  int64_t window_us = 0;
  int64_t empty_at = 0;
  std::vector<std::pair<int64_t, int64_t>> hits;
};

void expect_exact_times(const Limiter& limiter, const RateVerdict& verdict, int64_t cost) {
  const int64_t whole = limiter.policy.is_bucket() ? limiter.policy.burst : limiter.policy.limit;
  EXPECT_EQ(limiter.after(verdict.reset_ms, 0).remaining, whole);
  EXPECT_TRUE(verdict.reset_ms == 0 || limiter.after(verdict.reset_ms - 1, 0).remaining < whole);
  if (verdict.allowed) return;
  ASSERT_EQ(verdict.wait_ms == RateVerdict::kNever, cost > whole);
  if (cost > whole) return;
  EXPECT_TRUE(limiter.after(verdict.wait_ms, cost).allowed);
  EXPECT_FALSE(limiter.after(verdict.wait_ms - 1, cost).allowed);
}

void compare_with_model(const RatePolicy& policy, Random& random) {
  Limiter limiter{policy};
  RateModel model{policy};
  const bool sliced = policy.algorithm == RateAlgorithm::sliding && policy.limit > RateState::kSlices;
  for (int step = 0; step < 400 && !testing::Test::HasFailure(); ++step) {
    limiter.now_us +=
        random.percent(20) ? 0 : random.below(2 * model.period_us / (random.percent(2) ? 1 : policy.limit));
    const int64_t now_us = limiter.now_us;
    const int64_t cost = random.percent(70) ? 1 : random.below(6);
    const RateVerdict verdict = limiter.hit(cost);
    const int64_t spare = verdict.remaining + (verdict.allowed ? cost : 0);
    ASSERT_EQ(verdict.allowed, cost <= spare);
    ASSERT_LE(spare, model.spare(now_us));
    const int64_t late_us = model.period_us + model.period_us / RateState::kSlices + 1;
    ASSERT_GE(spare, sliced ? policy.limit - model.used_since(now_us - late_us) : model.spare(now_us));
    expect_exact_times(limiter, verdict, cost);
    if (!verdict.allowed) continue;
    const int64_t delay_ms = (model.debt(now_us) + policy.limit * 1000 - 1) / (policy.limit * 1000);
    ASSERT_EQ(verdict.wait_ms, policy.algorithm == RateAlgorithm::leaky ? delay_ms : 0);
    if (cost > 0) model.add(now_us, cost);
  }
}

TEST(Rate, EachAlgorithmAgreesWithItsModel) {
  Random random(1);
  for (int round = 0; round < 160; ++round) {
    SCOPED_TRACE(round);
    const int limit = random.between(1, random.percent(50) ? 16 : 300);
    compare_with_model(policy_of(kAlgorithms[round % 4], limit, random.between(1, 3000), random.between(1, 40)),
                       random);
  }
}

TEST(Rate, FiveThousandASecondWithABurstOf500AllowsExactly10500InTwoSeconds) {
  for (const RateAlgorithm algorithm : {RateAlgorithm::token, RateAlgorithm::leaky}) {
    Limiter limiter{policy_of(algorithm, 5000, 1000, 500)};
    int64_t allowed = 0;
    for (; limiter.now_us <= kStartUs + 2'000'000; limiter.now_us += 64) allowed += limiter.drain();
    EXPECT_EQ(allowed, 10'500);
  }
}

TEST(Rate, AClockThatStepsBackNeitherGivesQuotaNorLocksAKeyOut) {
  for (const RateAlgorithm algorithm : kAlgorithms) {
    Limiter limiter{policy_of(algorithm, 10, 1000, 10)};
    EXPECT_EQ(limiter.drain(), 10);
    for (const int64_t step_us : {1L, 5'000L, 3'600'000'000L}) {
      limiter.now_us -= step_us;
      EXPECT_EQ(limiter.drain(), 0);
    }
    limiter.now_us += 1'000'000;
    EXPECT_EQ(limiter.drain(), 10);
  }
}

TEST(Rate, WhatWasUsedStillCountsAfterAnyChangeOfPolicy) {
  for (const RateAlgorithm before : kAlgorithms) {
    for (const RateAlgorithm after : kAlgorithms) {
      Limiter limiter{policy_of(before, 10, 1000, 10)};
      ASSERT_TRUE(limiter.hit(6).allowed);
      limiter.policy = policy_of(after, 25, 60'000, 25);
      EXPECT_EQ(limiter.drain(), 19);
      limiter.policy = policy_of(after, 3, 1000, 3);
      EXPECT_EQ(limiter.drain(), 0);
      limiter.now_us += 1'000'000;
      EXPECT_EQ(limiter.drain(), 3);
    }
  }
}

TEST(Rate, NothingOverflowsAtTheEndsOfEachRange) {
  constexpr int64_t kMost = RatePolicy::kMostAmount;
  constexpr std::array<int64_t, 5> kAmounts = {1, 3, 1 << 30, kMost - 1, kMost};
  constexpr std::array<int64_t, 3> kPeriodsMs = {1, 1000, RatePolicy::kMostPeriodMs};
  Random random(2);
  Limiter limiter{};
  for (int step = 0; step < 20'000; ++step) {
    limiter.policy =
        policy_of(random.pick(kAlgorithms), random.pick(kAmounts), random.pick(kPeriodsMs), random.pick(kAmounts));
    limiter.now_us += random.between(-1'000'000, 1'000'000) * (random.percent(1) ? 100'000L : 1);
    const int64_t cost = random.pick(kAmounts);
    const RateVerdict verdict = limiter.hit(cost);
    const int64_t whole = limiter.policy.is_bucket() ? limiter.policy.burst : limiter.policy.limit;
    ASSERT_TRUE(verdict.remaining >= 0 && verdict.remaining + (verdict.allowed ? cost : 0) <= whole);
    ASSERT_TRUE(verdict.reset_ms >= 0 && verdict.reset_ms < int64_t{1} << 53);
    ASSERT_TRUE(verdict.wait_ms >= RateVerdict::kNever && verdict.wait_ms <= verdict.reset_ms);
  }
}

TEST(Rate, AnyBytesThatPassForAStateAreSafeToUse) {
  Random random(3);
  int accepted = 0;
  for (int round = 0; round < 20'000; ++round) {
    std::string bytes(random.below(80), '\0');
    for (char& byte : bytes) byte = static_cast<char>(random.next() | (random.percent(50) ? 0x80 : 0));
    if (!RateState::is_well_formed(bytes)) continue;
    ++accepted;
    Limiter limiter{policy_of(random.pick(kAlgorithms), 100, 1000, 100), kStartUs, bytes};
    ASSERT_LE(limiter.drain(), 100);
  }
  EXPECT_GT(accepted, 100);
}

TEST(Rate, AKeyIsSmallLastsAsLongAsItsStateAndChangesAtomically) {
  ScratchStore store;
  const RatePolicy policy = policy_of(RateAlgorithm::fixed, 1, 500, 0);
  const auto hit = [&](partition::Keyspace& keyspace) {
    partition::Item key = item(keyspace, "ip");
    return hit_rate(key, policy, 1, keyspace.now_ms() * 1000 + 900);
  };
  store.expect_atomic([&](partition::Keyspace& keyspace) { hit(keyspace); });
  EXPECT_EQ(store.get("ip")->size(), 10U);
  store.advance_clock(499);
  store.run([&] { EXPECT_FALSE(hit(store.keyspace()).allowed); });
  store.advance_clock(1);
  EXPECT_TRUE(store.get("ip"));
  store.advance_clock(1);
  EXPECT_FALSE(store.get("ip"));
}

}  // namespace
}  // namespace shmdis::test

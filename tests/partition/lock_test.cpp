#include <gtest/gtest.h>

#include <map>

#include "partition/values/lock_value.h"
#include "tests/support/random.h"
#include "tests/support/store.h"

namespace shmdis::test {
namespace {

using partition::LockValue;

// The token, or 0 if there is no room.
uint64_t acquire(ScratchStore& store, std::string_view name, uint32_t permits = 1, int64_t ttl_ms = 1000) {
  uint64_t token = 0;
  store.run([&] {
    partition::Item key = store.item(name);
    if (LockValue lock(key); lock.has_room(permits)) token = lock.grant(permits, ttl_ms);
  });
  return token;
}

TEST(Lock, LeasesAgreeWithAModel) {
  constexpr uint32_t kPermits = 5;
  ScratchStore store;
  Random random(1);
  std::map<uint64_t, int64_t> ends_ms;
  std::vector<uint64_t> tokens = {0};
  for (int step = 0; step < 5000; ++step) {
    store.advance_clock(random.below(4));
    std::erase_if(ends_ms, [&](const auto& lease) { return lease.second < store.now_ms(); });
    const int64_t ttl_ms = random.between(1, 40);
    if (random.percent(50)) {
      const uint64_t token = acquire(store, "lock", kPermits, ttl_ms);
      ASSERT_EQ(token != 0, ends_ms.size() < kPermits);
      if (token == 0) continue;
      ASSERT_GT(token, tokens.back());
      ends_ms[tokens.emplace_back(token)] = store.now_ms() + ttl_ms;
      continue;
    }
    const uint64_t token = tokens[tokens.size() - 1 - random.below(std::min<size_t>(tokens.size(), 8))];
    const bool held = ends_ms.erase(token) != 0;
    const bool renews = random.percent(50);
    if (held && renews) ends_ms[token] = store.now_ms() + ttl_ms;
    store.run([&] {
      partition::Item key = store.item("lock");
      ASSERT_EQ(renews ? LockValue(key).renew(token, ttl_ms) : LockValue(key).release(token), held);
      ASSERT_EQ(static_cast<bool>(key), !ends_ms.empty());
      if (!key) return;
      const auto [first, last] =
          std::ranges::minmax_element(ends_ms, {}, [](const auto& lease) { return lease.second; });
      ASSERT_EQ(LockValue(key).first_end_ms(), first->second);
      ASSERT_EQ(key.deadline_ms(), last->second);
    });
  }
  EXPECT_TRUE(store.audit());
}

TEST(Lock, NoHolderHasMoreCompanyThanItAskedFor) {
  ScratchStore store;
  ASSERT_NE(acquire(store, "lock", 2), 0U);
  EXPECT_EQ(acquire(store, "lock", 1), 0U);
  EXPECT_NE(acquire(store, "lock", 9), 0U);
  EXPECT_EQ(acquire(store, "lock", 9), 0U);
}

TEST(Lock, TokensRiseWhateverTheClockDoesAndStayBelow2To53) {
  ScratchStore store;
  uint64_t last = 0;
  for (const int64_t step_ms : {0L, 0L, -86'400'000L, 1L, 4'000'000'000'000L, 0L, -4'000'000'000'000L}) {
    store.advance_clock(step_ms);
    const uint64_t token = acquire(store, std::to_string(last));
    EXPECT_GT(token, std::exchange(last, token));
    EXPECT_LT(token, partition::kTokenEnd);
  }
}

TEST(Lock, TokensRiseFromOneStoreToTheNextAndWithALockThatMoves) {
  ScratchStore first;
  uint64_t last = 0;
  for (int taken = 0; taken < 4000; ++taken) last = acquire(first, std::to_string(taken));
  ScratchStore second;
  second.advance_clock(1);
  EXPECT_GT(acquire(second, "lock"), last);

  const std::string bytes = *first.get("3999");
  ScratchStore slow;
  slow.advance_clock(-60'000);
  slow.run([&] {
    partition::Item key = slow.item("moved");
    EXPECT_FALSE(LockValue(key).restore(bytes.substr(1), partition::kNoDeadline));
    EXPECT_FALSE(LockValue(key).restore(std::string(bytes.size(), '\xff'), partition::kNoDeadline));
    EXPECT_TRUE(LockValue(key).restore(bytes, partition::kNoDeadline));
  });
  EXPECT_GT(acquire(slow, "other"), last);
}

TEST(Lock, ADeathInTheMiddleOfAChangeLeavesTheOldLeasesOrTheNew) {
  ScratchStore store;
  const uint64_t token = acquire(store, "lock", 3);
  acquire(store, "lock", 3);
  for (const bool renews : {true, false}) {
    store.expect_atomic([&](partition::Keyspace& keyspace) {
      partition::Item key = item(keyspace, "lock");
      renews ? LockValue(key).renew(token, 5000) : LockValue(key).release(token);
    });
  }
}

}  // namespace
}  // namespace shmdis::test

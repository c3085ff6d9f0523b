#include <fmt/core.h>

#include "partition/housekeeper.h"
#include "partition/scan.h"
#include "partition/values/hash_value.h"
#include "tests/support/random.h"
#include "tests/support/store.h"

namespace shmdis::test {
namespace {

using namespace partition;

constexpr int64_t kTomorrowMs = ScratchStore::kStartMs + 86'400'000;

// A store with a limit, written to as the server writes to it.
class Cache : public ScratchStore {
 public:
  Cache(uint64_t limit_bytes, Policy policy, uint32_t partition_count = 0)
      : ScratchStore(partition_count != 0 ? partition_count : partitions_for_budget(limit_bytes)) {
    set_limits(account_, {limit_bytes, policy});
  }

  bool write(FunctionRef<void()> work) {
    const uint64_t limit_pages = account_.budget.limit_pages;
    if (used_pages() > account_.crowded_pages) evictor_.make_room_ahead(account_);
    for (unsigned attempts = 0;; ++attempts) {
      try {
        run(work);
        EXPECT_LE(used_pages(), limit_pages);
        return true;
      } catch (const shm::OutOfMemory& shortage) {
        if (!evictor_.make_room(account_, limit_pages - shortage.needed_pages, attempts)) return false;
      }
    }
  }
  bool put(const std::string& name, size_t size, int64_t deadline_ms = kNoDeadline) {
    return write([&] { std::memset(item(name).assign_uninitialised(Type::string, size, deadline_ms), 'v', size); });
  }
  // Returns how many it stored before the first refusal or eviction.
  int fill(std::string_view prefix, size_t size, int64_t deadline_ms = kNoDeadline) {
    int count = 0;
    while (put(fmt::format("{}:{}", prefix, count), size, deadline_ms) && census().evicted == 0) ++count;
    return count;
  }
  // Without using them.
  int count_present(std::string_view prefix, int count) {
    int present = 0;
    for (int index = 0; index < count; ++index) {
      run([&] { present += keyspace().find(database(), keyspace().key(fmt::format("{}:{}", prefix, index))) ? 1 : 0; });
    }
    return present;
  }
  Census census() { return take_census(database()); }
  void keep_house() {
    Housekeeper housekeeper(keyspace(), evictor_, 0, 1);
    while (housekeeper.work(std::chrono::seconds(10))) {
    }
    housekeeper.work(std::chrono::seconds(10));  // for the pages that the first round freed
  }

 private:
  const Account& account_ = catalog().main;
  Evictor evictor_{keyspace()};
};

TEST(Memory, OneMegabyteHolds16000CountersWithDeadlines) {
  Cache cache(kMiB, Policy::noeviction);
  EXPECT_GE(cache.fill("rate:192.168.0", 2, kTomorrowMs), 16'000);
  EXPECT_TRUE(cache.audit());
}

TEST(Memory, ARefusedWriteLeavesTheOldValueAndDeletingMakesRoom) {
  Cache cache(kMiB, Policy::noeviction);
  const int count = cache.fill("key", 10, kTomorrowMs);
  EXPECT_FALSE(cache.put("key:1", 100'000));
  EXPECT_EQ(cache.get("key:1"), std::string(10, 'v'));
  EXPECT_EQ(cache.census().keys_with_deadline, count);
  for (int index = 0; index < count; index += 2) cache.remove(fmt::format("key:{}", index));
  EXPECT_TRUE(cache.put("key:1", 250'000)) << "the gaps between the small keys serve a large one";
  cache.advance_clock(kTomorrowMs + 1 - cache.now_ms());
  EXPECT_TRUE(cache.put("key:2", 700'000)) << "and so do expired keys";
  EXPECT_TRUE(cache.audit());
}

TEST(Memory, OnePartitionMayUseTheWholeBudget) {
  Cache cache(4 * kMiB, Policy::noeviction, 64);
  EXPECT_GT(cache.fill("{tag}", 1000), 3800);
}

TEST(Memory, LargeValuesDisplaceOnlyTheirShareOfCounters) {
  Cache cache(4 * kMiB, Policy::allkeys_lru, 4);
  const int count = cache.fill("counter", 1);
  cache.advance_clock(1000);
  for (int index = 0; index < count; index += 100) cache.get(fmt::format("counter:{}", index));
  for (const size_t size : {4096, 100'000, 1 << 20}) EXPECT_TRUE(cache.put(std::to_string(size), size));
  EXPECT_GT(cache.count_present("counter", count), count * 6 / 10);
  EXPECT_TRUE(cache.audit());
}

TEST(Memory, OneKeyCanBeRewrittenAtAnySizeUpToAThirdOfTheBudget) {
  for (const Policy policy : {Policy::noeviction, Policy::allkeys_lru}) {
    Cache cache(kMiB, policy);
    Random random(1);
    for (int round = 0; round < 1000; ++round) ASSERT_TRUE(cache.put("key", random.between(kMiB / 30, kMiB / 3)));
    EXPECT_EQ(cache.census().evicted, 0U);
    EXPECT_LT(cache.segment().held_bytes(), 2 * kMiB);
    EXPECT_TRUE(cache.audit());
  }
}

TEST(Memory, ValuesOfChangingSizesKeepTheCacheFull) {
  Cache cache(4 * kMiB, Policy::allkeys_lru, 2);
  Random random(1);
  for (const int largest : {100, 60'000, 2000, 200}) {
    cache.advance_clock(1000);
    for (uint64_t written = 0; written < 6 * kMiB;) {
      const size_t size = random.between(largest / 2, largest);
      ASSERT_TRUE(cache.put(std::to_string(random.next()), size));
      written += size + 28;
    }
    EXPECT_GT(cache.census().keys * (largest * 3 / 4 + 28), 3 * kMiB) << "up to " << largest << " bytes";
    EXPECT_TRUE(cache.audit());
  }
}

TEST(Memory, BodiesThatSharePagesAreNotEvictedWholesale) {
  Cache cache(2 * kMiB, Policy::allkeys_lru);
  Random random(1);
  uint64_t most_keys = 0;
  for (int round = 0; round < 60'000; ++round) {
    if (round % 100 == 0) cache.advance_clock(20);
    const std::string name = std::to_string(round / 10 + random.below(300));
    ASSERT_TRUE(cache.write([&] {
      Item hash = cache.item(name);
      HashValue(hash).set({std::to_string(round), std::string(100, 'v')});
    }));
    const uint64_t keys = cache.census().keys;
    most_keys = std::max(most_keys, keys);
    ASSERT_GE(keys, most_keys * 8 / 10) << "round " << round;
  }
  EXPECT_GT(cache.census().evicted, most_keys);
  EXPECT_TRUE(cache.audit());
}

TEST(Memory, GapsAmongSmallBodiesGoBackToThePool) {
  Cache cache(64 * kMiB, Policy::noeviction, 1);
  constexpr int kKeys = 5000;
  for (int index = 0; index < kKeys * 4; ++index) {
    cache.run([&] {
      const std::string name = std::to_string(index % kKeys);
      Item hash = cache.item(name);
      HashValue(hash).set({std::to_string(index), std::string(100, 'v')});
    });
  }
  const uint64_t full_pages = cache.used_pages();
  for (int index = 0; index < kKeys; ++index) {
    if (index % 10 != 0) cache.remove(std::to_string(index));
  }
  std::string before;
  cache.run([&] { before = describe_keys(cache.keyspace()); });
  cache.keep_house();
  EXPECT_LT(cache.used_pages(), full_pages / 6);
  cache.run([&] { EXPECT_EQ(describe_keys(cache.keyspace()), before); });
  EXPECT_TRUE(cache.audit());
}

// Groups of keys that different policies should favour, then enough new keys to displace some.
class EachPolicy : public testing::TestWithParam<Policy> {};

TEST_P(EachPolicy, SparesTheRightKeysAndHoldsTheLimit) {
  const std::string_view policy = policy_name(GetParam());
  const std::pair<const char*, bool> groups[] = {
      {"lasting", policy.starts_with("volatile")}, {"distant", policy.ends_with("ttl")},
      {"frequent", policy.ends_with("lfu")},       {"written", policy.ends_with("lrm") || policy.ends_with("lru")},
      {"read", policy.ends_with("lru")},           {"plain", false}};
  constexpr int kEach = 500;
  constexpr size_t kBytes = 170;
  Cache cache(kMiB, GetParam(), 4);
  const auto put_group = [&](std::string_view group, int count, int64_t deadline_ms) {
    for (int index = 0; index < count; ++index)
      ASSERT_TRUE(cache.put(fmt::format("{}:{}", group, index), kBytes, deadline_ms));
  };
  const auto read_group = [&](std::string_view group) {
    for (int index = 0; index < kEach; ++index) cache.get(fmt::format("{}:{}", group, index));
  };
  put_group("lasting", kEach, kNoDeadline);
  put_group("distant", kEach, kTomorrowMs + 1000);
  for (const char* group : {"frequent", "written", "read"}) put_group(group, kEach, kTomorrowMs);
  put_group("plain", 3 * kEach, kTomorrowMs);
  for (int round = 0; round < 50; ++round) read_group("frequent");
  cache.advance_clock(1000);
  put_group("written", kEach, kTomorrowMs);
  read_group("read");
  ASSERT_EQ(cache.census().evicted, 0U);
  put_group("new", 2 * kEach, kTomorrowMs);

  for (const auto& [group, spared] : groups) {
    const int present = cache.count_present(group, kEach);
    const bool used_once_more = group == std::string_view("written") || group == std::string_view("read");
    if (spared || (used_once_more && policy.ends_with("lfu"))) {
      EXPECT_EQ(present, kEach) << group;
    } else {
      EXPECT_LT(present, kEach) << group;
    }
  }
  EXPECT_TRUE(cache.audit());
}

INSTANTIATE_TEST_SUITE_P(Eviction, EachPolicy,
                         testing::Values(Policy::allkeys_lru, Policy::allkeys_lfu, Policy::allkeys_lrm,
                                         Policy::allkeys_random, Policy::volatile_lru, Policy::volatile_lfu,
                                         Policy::volatile_lrm, Policy::volatile_random, Policy::volatile_ttl));

TEST(Eviction, AVolatilePolicyRefusesOnceNoKeyHasADeadline) {
  Cache cache(kMiB, Policy::volatile_lru, 4);
  for (int index = 0; index < 100; ++index) cache.put(fmt::format("volatile:{}", index), 1000, kTomorrowMs);
  int stored = 0;
  while (cache.put(fmt::format("lasting:{}", stored), 1000)) ++stored;
  EXPECT_EQ(cache.census().evicted, 100U);
  EXPECT_EQ(cache.count_present("lasting", stored), stored);
}

TEST(Housekeeper, ReturnsMemoryAfterMassExpiry) {
  Cache cache(64 * kMiB, Policy::noeviction);
  cache.keep_house();
  const uint64_t empty_bytes = cache.segment().held_bytes();
  for (int index = 0; index < 60'000; ++index) {
    cache.put(std::to_string(index), 200, cache.now_ms() + (index % 10 == 0 ? 2000 : 1000));
  }
  const uint64_t full_bytes = cache.segment().held_bytes() - empty_bytes;
  cache.advance_clock(1001);
  cache.keep_house();
  EXPECT_EQ(cache.census().keys, 6000U);
  EXPECT_LT(cache.segment().held_bytes(), empty_bytes + full_bytes / 5);
  EXPECT_TRUE(cache.audit());
  cache.advance_clock(1000);
  cache.keep_house();
  EXPECT_EQ(cache.census().expired, 60'000U);
  EXPECT_EQ(cache.used_pages(), 0U);
  EXPECT_LT(cache.segment().held_bytes(), empty_bytes + 500'000);
}

TEST(Housekeeper, MeetsALoweredLimit) {
  Cache cache(4 * kMiB, Policy::allkeys_lfu, 4);
  const int count = cache.fill("key", 100);
  set_limits(cache.catalog().main, {kMiB, Policy::allkeys_lfu});
  cache.keep_house();
  EXPECT_LE(cache.used_pages() * shm::kPageBytes, kMiB);
  EXPECT_GT(cache.census().keys, count / 5);
  EXPECT_TRUE(cache.audit());
}

}  // namespace
}  // namespace shmdis::test

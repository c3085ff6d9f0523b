#include "partition/repartition.h"

#include <fmt/core.h>

#include <set>

#include "partition/audit.h"
#include "partition/dictionaries.h"
#include "partition/scan.h"
#include "partition/values/hash_value.h"
#include "tests/support/random.h"
#include "tests/support/store.h"

namespace shmdis::test {
namespace {

using namespace partition;

constexpr uint64_t kEveryStep = 100'000;
constexpr std::string_view kTable = R"({"rules": [{"prefix": "key:", "to": 2, "partition": 2}]})";

void start(Keyspace& keyspace, const Routing& goal, uint32_t index = 0) {
  transact_opening(keyspace, [&] { start_repartitioning(keyspace, keyspace.database(index), goal); });
}

void finish(Keyspace& keyspace, uint32_t index = 0) {
  while (repartition_step(keyspace, keyspace.open(index))) {
  }
}

std::string describe_layout(Keyspace& keyspace) {
  std::string text;
  keyspace.transact([&] { text = describe_keys(keyspace); });
  return text;
}

std::string describe_dictionaries(Keyspace& keyspace) {
  std::string text = describe_keys(keyspace);
  for (const Database* database : keyspace.databases()) {
    const shm::Budget& budget = database->account->budget;
    text += fmt::format("{} {} {} {}\n", database->name, budget.used_pages, budget.limit_pages,
                        database->layout->serialize());
  }
  return text;
}

class Repartitioning : public testing::Test {
 protected:
  void fill(int count) {
    for (int index = 0; index < count; ++index) store_.set(fmt::format("key:{}", index), std::to_string(index));
  }
  void fill_hash(const char* name, int fields, size_t field_bytes) {
    store_.run([&] {
      Item hash = store_.item(name);
      for (int index = 0; index < fields; ++index) {
        HashValue(hash).set({std::to_string(index), std::string(field_bytes, 'v')});
      }
    });
  }
  static Item notes(Keyspace& keyspace, std::string_view name) {
    return keyspace.notes(keyspace.database(0), keyspace.key(name));
  }
  void add_notes(std::string_view name) {
    store_.run([&] { notes(keyspace_, name).assign(Type::string, name, kNoDeadline); });
  }

  ScratchStore store_{2};
  Keyspace& keyspace_ = store_.keyspace();
};

TEST_F(Repartitioning, SurvivesADeathAtEveryStep) {
  fill(4);
  store_.set("expiring", "v", store_.now_ms() + 1000);
  store_.set("long", std::string(40'000, 'v'));
  fill_hash("shared heap", 2, 100);
  fill_hash("own heap", 20, 15'000);
  for (const char* name : {"key:0", "key:1", "absent"}) add_notes(name);
  const std::string keys = describe_layout(keyspace_);

  for (const Routing& goal : {Routing::from_json(kTable), Routing(1)}) {
    const auto repartition = [&](Keyspace& keyspace) {
      start(keyspace, goal);
      finish(keyspace);
    };
    const auto check = [&](Keyspace& keyspace) {
      ASSERT_TRUE(store_.audit());
      ASSERT_EQ(describe_layout(keyspace), keys);
      repartition(keyspace);
      ASSERT_TRUE(store_.audit());
      ASSERT_EQ(describe_layout(keyspace), keys);
      keyspace.transact([&] {
        EXPECT_EQ(notes(keyspace, "absent").value(), "absent");
        EXPECT_EQ(keyspace.database(0).partition_count, goal.partition_count());
      });
    };
    store_.kill_at_each_step(repartition, check, kEveryStep);
  }
}

TEST_F(Repartitioning, DictionariesAreMadeSwappedAndDroppedAtomically) {
  fill(6);
  add_notes("key:3");
  keyspace_.open(0, 4);
  start(keyspace_, Routing::from_json(kTable), 1);
  const auto change = [&](ScratchStore::Operation operation) {
    store_.expect_atomic(operation, &describe_dictionaries, 80);
  };
  change([](Keyspace& keys) { define_dictionary(keys, keys.database(0), "cache", kMiB, Policy::allkeys_lru); });
  change([](Keyspace& keys) { keys.swap(keys.database(0), keys.database(1)); });
  change([](Keyspace& keys) { keys.swap(keys.database(0), keys.database(1)); });
  EXPECT_EQ(store_.get("key:2"), "2");
  change([](Keyspace& keys) { drop_dictionary(keys, keys.database(0)); });
}

TEST_F(Repartitioning, AViewThatIsManyChangesOldStillFindsEveryKey) {
  fill(300);
  Attachment other(store_.segment());
  for (const uint32_t count : {3U, 40U, 200U, 7U}) {
    start(other.keyspace, Routing(count));
    repartition_step(other.keyspace, other.keyspace.open(0));
  }
  const Database& unrefreshed = *keyspace_.databases()[0];
  for (int index = 0; index < 300; ++index) {
    store_.run([&] {
      EXPECT_EQ(keyspace_.find(unrefreshed, keyspace_.key(fmt::format("key:{}", index))).value(),
                std::to_string(index));
    });
  }
  EXPECT_TRUE(store_.audit());
}

TEST_F(Repartitioning, HandsOverLargeValuesWithoutCopyingThem) {
  fill_hash("hash", 100, 15'000);
  const auto address = [&] {
    const void* body = nullptr;
    store_.run([&] { body = &store_.item("hash").body<char>(); });
    return body;
  };
  const void* before = address();
  start(keyspace_, Routing::from_json(R"({"rules": [{"partition": 3}]})"));
  finish(keyspace_);
  EXPECT_EQ(store_.database().partitions[3].data.table.size(), 1U);
  EXPECT_EQ(address(), before);
}

TEST_F(Repartitioning, StandsStillWhileItIsHeld) {
  fill(100);
  start(keyspace_, Routing(4));
  {
    Attachment holder(store_.segment());
    hold_repartitioning(holder.keyspace, true);
    finish(keyspace_);
    EXPECT_EQ(store_.database().partitions[3].data.table.size(), 0U);
  }
  finish(keyspace_);
  EXPECT_GT(store_.database().partitions[3].data.table.size(), 0U);
  EXPECT_FALSE(store_.database().moving());
}

TEST_F(Repartitioning, AScanMeetsEveryKeyWhateverHappensBetweenItsSteps) {
  constexpr int kKeys = 2000;
  fill(kKeys);
  Random random(1);
  for (int round = 0; round < 12; ++round) {
    std::set<std::string> seen;
    uint64_t cursor = 0;
    do {
      store_.run([&] {
        cursor = scan(keyspace_, store_.database(), cursor, 20, [&](const Entry& entry) { seen.emplace(entry.key()); });
      });
      ASSERT_LT(cursor, uint64_t{1} << 53);
      if (!store_.database().moving() && random.percent(3)) start(keyspace_, Routing(random.between(1, 9)));
      for (int steps = random.below(round * 8 + 2); steps > 0; --steps) repartition_step(keyspace_, store_.database());
    } while (cursor != 0);
    ASSERT_EQ(seen.size(), kKeys) << "round " << round;
  }
}

TEST_F(Repartitioning, FlushesOnePartitionWhileItsKeysAreOnTheirWay) {
  fill(100);
  start(keyspace_, Routing::from_json(R"({"hashed": [0], "rules": [{"prefix": "key:", "to": 9, "partition": 1}]})"));
  store_.run([&] {
    keyspace_.lock(store_.database());
    flush_partition(keyspace_, store_.database(), 1);
    EXPECT_EQ(count_keys(keyspace_, store_.database()), 90U);
  });
  EXPECT_FALSE(store_.get("key:9"));
  EXPECT_TRUE(store_.audit());
}

}  // namespace
}  // namespace shmdis::test

#include "partition/snapshot.h"

#include <fmt/core.h>

#include <map>
#include <set>

#include "partition/reclaim.h"
#include "partition/repartition.h"
#include "partition/values/hash_value.h"
#include "tests/support/random.h"
#include "tests/support/store.h"

namespace shmdis::test {
namespace {

using namespace partition;
using Keys = std::map<std::string, std::string>;

constexpr std::chrono::milliseconds kPatience(1000);

void record(Keys& keys, Item item) {
  std::string text = fmt::format("{} ", item.deadline_ms());
  if (item.type() == Type::hash) {
    std::set<std::string> fields;
    HashValue(item).for_each([&](const Element& field) {
      fields.insert(fmt::format("{}={}@{} ", field.name, field.value, field.deadline_ms));
    });
    for (const std::string& field : fields) text += field;
  } else {
    text += item.value();
  }
  EXPECT_TRUE(keys.emplace(fmt::format("{}/{}", item.database().index, item.key().name), text).second)
      << item.key().name << " came twice";
}

Keys all_keys(Keyspace& keyspace) {
  Keys keys;
  for (const Database* database : keyspace.databases()) {
    for (const Partition& partition : *database) {
      partition.data.table.for_each(keyspace.base(), [&](shm::Offset offset) {
        const Item item = keyspace.item_at(*database, partition, partition.data, offset);
        if (item.deadline_ms() >= keyspace.now_ms()) record(keys, item);
      });
    }
  }
  return keys;
}

// A snapshot in a slot of its own, and what it should give.
struct Walker {
  explicit Walker(ScratchStore& store)
      : own(store.segment()), snapshot(own.keyspace, kPatience, [&] { expected = all_keys(own.keyspace); }) {}

  bool step() {
    return snapshot.step([&](const Item& item) { record(seen, item); });
  }
  void finish() {
    while (step()) continue;
    EXPECT_TRUE(seen == expected) << seen.size() << " keys of " << expected.size();
  }

  Keys expected;
  Keys seen;
  Attachment own;
  Snapshot snapshot;
};

void add_fields(Item item, int count, int64_t deadline_ms = kNoDeadline) {
  if (item && item.type() != Type::hash) item.remove();
  for (int index = 0; index < count; ++index) HashValue(item).set({std::to_string(index), "some value", deadline_ms});
}

void change_something(ScratchStore& store, Random& random, int key_count) {
  Keyspace& keyspace = store.keyspace();
  const std::string name = std::to_string(random.below(key_count));
  const std::string other_name = std::to_string(random.below(key_count)) + (random.percent(50) ? "" : "+");
  const Database& database = store.database(random.below(2));
  const Database& other_database = store.database(random.below(2));
  const int choice = random.below(200);
  store.run([&] {
    Item item = keyspace.write(database, keyspace.key(name));
    const int64_t soon_ms = store.now_ms() + random.between(1, 30);
    const auto assign = [&](size_t size) {
      item.assign(Type::string, std::string(size, 'a' + choice % 26), kNoDeadline);
    };
    if (choice == 0) return assign(random.between(17'000, 90'000));
    if (choice == 1) return add_fields(item, 600, random.percent(50) ? soon_ms : kNoDeadline);
    if (choice < 20) return add_fields(item, random.between(1, 4), random.percent(50) ? soon_ms : kNoDeadline);
    if (choice < 100 || !item) return assign(random.below(60));
    if (choice < 120) return item.set_deadline(soon_ms);
    if (choice < 140) return item.remove();
    if (choice < 160 && item.type() == Type::string) return static_cast<void>(*item.splice(0, 0, 1) = '+');
    Item target = keyspace.write(other_database, keyspace.key(other_name));
    if (!target.is_same_key(item)) choice < 180 ? target.move_from(item) : target.copy_from(item);
  });
}

TEST(Snapshot, GivesItsInstantWhateverIsDoneMeanwhile) {
  constexpr int kKeys = 6000;
  ScratchStore store;
  Keyspace& keyspace = store.keyspace();
  Random random(7);
  for (int turn = 0; turn < 2 * kKeys; ++turn) change_something(store, random, kKeys);
  for (int round = 0; round < 4; ++round) {
    Walker walker(store);
    do {
      try {
        for (int turn = random.below(120); turn > 0; --turn) change_something(store, random, kKeys);
        const Database& database = store.database(random.below(2));
        const Partition& partition = database.partitions[random.below(database.partition_count)];
        store.advance_clock(1);
        sweep_step(keyspace, database, partition);
        compact_step(keyspace, database, partition, 1);
        if (random.percent(5)) store.run([&] { keyspace.swap(store.database(0), store.database(1)); });
        if (random.percent(5))
          store.run([&] { start_repartitioning(keyspace, database, Routing(random.between(2, 4))); });
        repartition_step(keyspace, database);
      } catch (const shm::Busy&) {
        EXPECT_TRUE(store.audit());
      }
    } while (walker.step() && (round != 1 || walker.seen.size() < kKeys / 2));
    if (round != 1) walker.finish();  // the one that is given up leaves marks for the next
  }
  EXPECT_TRUE(store.audit());
}

TEST(Snapshot, ALargeValueIsTakenNextAndItsWriterWaits) {
  ScratchStore store;
  for (int index = 0; index < 20'000; ++index) store.set(std::to_string(index), "value");
  store.run([&] { add_fields(store.item("large"), 5000); });
  Walker walker(store);
  EXPECT_THROW(store.remove("large"), shm::Busy);
  walker.step();
  store.remove("large");
  walker.finish();
}

TEST(Snapshot, ExtraMemoryIsBounded) {
  constexpr int kKeys = 5000;
  const std::string value(10'000, 'v');
  ScratchStore store;
  for (int index = 0; index < kKeys; ++index) store.set(std::to_string(index), value);
  Walker walker(store);
  int changed = 0;
  EXPECT_THROW(while (changed < kKeys) store.set(std::to_string(changed++), ""), shm::Busy);
  EXPECT_LT(store.catalog().system.budget.used_pages * shm::kPageBytes, 40 << 20);
  walker.step();
  store.set(std::to_string(changed - 1), "");
  walker.finish();
  EXPECT_EQ(store.catalog().system.budget.used_pages, 0);
}

TEST(Snapshot, AFlushWaitsForItOrCancelsIt) {
  ScratchStore store;
  store.set("key", "value");
  const auto flush = [&] { store.run([&] { store.keyspace().flush(store.database()); }); };
  {
    Walker walker(store);
    EXPECT_THROW(flush(), shm::Busy);
    cancel_snapshot(store.catalog());
    EXPECT_THROW(walker.step(), Snapshot::Cancelled);
  }
  flush();
  EXPECT_EQ(store.get("key"), std::nullopt);
}

TEST(Snapshot, AWalkerMayDieAtAnyStep) {
  ScratchStore store(2);
  for (int index = 0; index < 20; ++index) store.set(std::to_string(index), "value");
  store.set("large", std::string(100'000, 'v'));
  store.kill_at_each_step(
      [&](Keyspace& keyspace) {
        Snapshot snapshot(keyspace, kPatience, [] {});
        for (const char* name : {"1", "2", "new"}) {
          keyspace.transact([&] { item(keyspace, name).assign(Type::string, "changed", kNoDeadline); });
        }
        while (snapshot.step([](const Item&) {})) continue;
      },
      [&](Keyspace&) {
        store.set("large", "nobody waits for the dead");
        store.set("3", "changed");
        EXPECT_TRUE(store.audit());
        Walker(store).finish();
        EXPECT_TRUE(store.audit());
      },
      60);
}

}  // namespace
}  // namespace shmdis::test

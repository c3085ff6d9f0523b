#include <fmt/core.h>

#include <map>
#include <set>

#include "partition/reclaim.h"
#include "partition/scan.h"
#include "tests/support/assertions.h"
#include "tests/support/random.h"
#include "tests/support/store.h"

namespace shmdis::test {
namespace {

using namespace partition;

std::string random_bytes(Random& random, size_t size) {
  std::string bytes(size + 8, '\0');
  for (size_t index = 0; index < size; index += 8) store(&bytes[index], random.next());
  bytes.resize(size);
  return bytes;
}

uint16_t bitwise_slot_of(std::string_view key) {
  const size_t open = key.find('{');
  const size_t close = key.find('}', open);
  if (close != std::string_view::npos && close > open + 1) key = key.substr(open + 1, close - open - 1);
  unsigned crc = 0;
  for (const unsigned char byte : key) {
    crc ^= byte << 8;
    for (int bit = 0; bit < 8; ++bit) crc = crc << 1 ^ ((crc & 0x8000) != 0 ? 0x1021 : 0);
  }
  return crc % kSlotCount;
}

TEST(Slots, AreThoseOfRedisCluster) {
  EXPECT_EQ(slot_of("123456789"), 0x31c3);
  EXPECT_EQ(slot_of("foo"), 12182);
  Random random(1);
  for (int round = 0; round < 50'000; ++round) {
    std::string key = random_bytes(random, round % 41);
    for (char& byte : key) byte = random.percent(15) ? random.pick(std::string_view("{}\0\0", 4)) : byte;
    ASSERT_EQ(slot_of(key), bitwise_slot_of(key)) << testing::PrintToString(key);
    ASSERT_EQ((Key{key, digest_of(key, round)}.slot()), slot_of(key));
  }
}

TEST(Slots, GoToPartitionsByRemainder) {
  for (const uint32_t count : {1U, 3U, 64U, 1000U}) {
    ScratchStore store(count);
    const Database& database = store.database();
    for (uint64_t slot = 0; slot < kSlotCount; ++slot) {
      ASSERT_EQ(database.partition_index({"", slot << Key::kSlotShift}), slot % count);
    }
  }
}

// Random commands in random transactions on two databases, against a map.
class ItemModel : public testing::TestWithParam<int> {
 protected:
  struct Value {
    std::string bytes;
    int64_t deadline_ms;
  };
  using Model = std::array<std::map<std::string, Value>, 2>;

  ItemModel() {
    store_.database(1);
    for (size_t index = 0; index < 40; ++index) names_.push_back(random_bytes(random_, index));
    for (const size_t size : {200, 255, 256, 3000, 17'000}) names_.push_back(random_bytes(random_, size));
  }

  size_t any_size() {
    if (random_.percent(80)) return random_.below(random_.percent(70) ? 24 : 700);
    return random_.percent(60) ? random_.between(15'980, 16'020) : random_.below(60'000);
  }
  int64_t any_deadline() {
    const int64_t soon_ms = store_.now_ms() + random_.below(300);
    return random_.pick(std::array{kNoDeadline, kNoDeadline, kNoDeadline, soon_ms, soon_ms, (int64_t{1} << 48) - 1,
                                   int64_t{1} << 48, INT64_MAX - 1});
  }

  Item checked_item(uint32_t database, const std::string& name) {
    const Item item = keyspace_.write(keyspace_.database(database), keyspace_.key(name));
    const auto found = model_[database].find(name);
    EXPECT_EQ(static_cast<bool>(item), found != model_[database].end());
    if (item && !HasFailure()) {
      EXPECT_TRUE(item.value() == found->second.bytes);
      EXPECT_EQ(item.deadline_ms(), found->second.deadline_ms);
      EXPECT_GE(item.memory_bytes(), name.size() + item.value().size());
    }
    return item;
  }

  void splice(Item& item, std::string& bytes) {
    const size_t offset = random_.percent(40) ? bytes.size() : random_.below(bytes.size() + 1);
    const size_t removed = std::min(random_.percent(5) ? SIZE_MAX : any_size(), bytes.size() - offset);
    const std::string inserted = random_bytes(random_, random_.percent(20) ? removed : any_size());
    copy_bytes(item.splice(offset, removed, inserted.size()), inserted);
    bytes.replace(offset, removed, inserted);
  }

  void transfer(Item& source, bool move) {
    const uint32_t database = random_.below(2);
    const std::string& name = names_[random_.below(names_.size())];
    Item target = checked_item(database, name);
    if (target.is_same_key(source)) return;
    move ? target.move_from(source) : target.copy_from(source);
    auto& source_model = model_[source.database().index];
    model_[database][name] = source_model.at(std::string(source.key().name));
    if (move) source_model.erase(std::string(source.key().name));
  }

  void run_command() {
    const uint32_t database = random_.below(2);
    const std::string& name = names_[random_.below(names_.size())];
    auto& values = model_[database];
    Item item = checked_item(database, name);
    const int choice = random_.below(1000);
    if (!item || choice < 200) {
      const Value& value = values[name] = {random_bytes(random_, any_size()), any_deadline()};
      item.assign(Type::string, value.bytes, value.deadline_ms);
    } else if (choice < 600) {
      splice(item, values[name].bytes);
    } else if (choice < 750) {
      item.set_deadline(values[name].deadline_ms = any_deadline());
    } else if (choice < 920) {
      transfer(item, choice % 2 == 0);
    } else if (choice < 985) {
      item.remove();
      values.erase(name);
    } else if (choice < 997) {
      keyspace_.swap(keyspace_.database(0), keyspace_.database(1));
      model_[0].swap(model_[1]);
    } else {
      keyspace_.flush(keyspace_.database(database));
      values.clear();
    }
    transaction_.settle();
  }

  void run_transaction() {
    const Model before_transaction = model_;
    for (int commands = random_.between(1, 16); commands > 0 && !HasFailure(); --commands) {
      const shm::Transaction::Savepoint savepoint = transaction_.savepoint();
      const Model before_command = model_;
      bool keep = random_.percent(90);
      try {
        run_command();
      } catch (const shm::OutOfMemory&) {
        keep = false;
      }
      if (keep) continue;
      transaction_.roll_back(savepoint);
      model_ = before_command;
    }
    if (random_.percent(80)) return transaction_.commit();
    transaction_.abort();
    model_ = before_transaction;
  }

  void tend() {
    store_.advance_clock(random_.below(10));
    for (auto& values : model_)
      std::erase_if(values, [&](auto& each) { return each.second.deadline_ms < store_.now_ms(); });
    const Database& database = keyspace_.database(random_.below(2));
    const Partition& partition = database.partitions[random_.below(database.partition_count)];
    if (random_.percent(20)) sweep_step(keyspace_, database, partition);
    if (random_.percent(20)) compact_step(keyspace_, database, partition, 1);
    if (random_.percent(20)) release_empty_memory(keyspace_, database, partition);
    if (random_.percent(20)) transaction_.tidy_pool();
  }

  ScratchStore store_{3};
  Keyspace& keyspace_ = store_.keyspace();
  shm::Transaction& transaction_ = store_.transaction();
  Random random_{static_cast<uint64_t>(GetParam())};
  std::vector<std::string> names_;
  Model model_;
};

TEST_P(ItemModel, AgreesWithAMap) {
  if (GetParam() % 2 == 1) set_limits(store_.catalog().main, {1 << 20});
  for (int round = 0; round < 1200 && !HasFailure(); ++round) {
    run_transaction();
    tend();
    if (round % 10 == 0) {
      ASSERT_TRUE(store_.audit()) << "round " << round;
    }
  }
  store_.run([&] {
    for (const Database* database : keyspace_.databases()) keyspace_.flush(*database);
  });
  EXPECT_EQ(store_.used_pages(), 0U);
  EXPECT_TRUE(store_.audit());
}

INSTANTIATE_TEST_SUITE_P(Seeds, ItemModel, testing::Range(0, 2));

TEST(Items, AShortValueThatOutgrowsItsEntryKeepsItsBytes) {
  ScratchStore store;
  const std::string head(sizeof(Outside), 'h');
  store.set("key", head);
  store.run([&] { std::memset(store.item("key").splice(head.size(), 0, 50'000), 't', 50'000); });
  EXPECT_TRUE(store.get("key") == head + std::string(50'000, 't'));
}

TEST(Items, ExpireTheMillisecondAfterTheirDeadline) {
  ScratchStore store;
  store.set("key", "value", store.now_ms() + 5);
  store.advance_clock(5);
  EXPECT_EQ(store.get("key"), "value");
  store.advance_clock(1);
  EXPECT_EQ(store.get("key"), std::nullopt);
  const Census census = take_census(store.database());
  EXPECT_EQ(std::tuple(census.keys, census.hits, census.misses, census.expired), std::tuple(0, 1, 1, 1));
}

TEST(Keyspace, NeverSeesAnEarlierTimeThanAPartitionHas) {
  ScratchStore store(1);
  Attachment behind(store.segment());
  store.advance_clock(10);
  store.set("key", "value");
  behind.transaction->run([&] { item(behind.keyspace, "key"); });
  EXPECT_EQ(behind.keyspace.now_ms(), store.now_ms());
}

TEST(Keyspace, NotesStayThroughAFlushAndAreOutsideTheBudget) {
  ScratchStore store;
  Keyspace& keyspace = store.keyspace();
  const auto notes = [&] { return keyspace.notes(store.database(), keyspace.key("key")); };
  store.set("key", "value");
  store.run([&] {
    notes().assign(Type::string, "watched", kNoDeadline);
    keyspace.flush(store.database());
    EXPECT_EQ(notes().value(), "watched");
  });
  EXPECT_EQ(store.used_pages(), 0U);
  EXPECT_TRUE(store.audit());
  store.run([&] {
    keyspace.lock(store.database());
    for (const Partition& partition : store.database()) keyspace.clear_notes(partition);
    EXPECT_FALSE(notes());
  });
  EXPECT_TRUE(store.audit());
  EXPECT_THROW(keyspace.database(5), UnopenedDatabase);
}

TEST(Scan, MeetsEachLiveKeyOnceWhileTablesGrow) {
  ScratchStore store(5);
  std::multiset<std::string> expected;
  for (int index = 0; index < 3000; ++index) {
    store.set(*expected.insert(fmt::format("stays:{}", index)), "v");
    store.set(fmt::format("expired:{}", index), "v", store.now_ms() - 1);
  }
  std::multiset<std::string> seen;
  uint64_t cursor = 0;
  int added = 0;
  do {
    store.run([&] {
      cursor = scan(store.keyspace(), store.database(), cursor, 25, [&](const Entry& entry) {
        if (!entry.key().starts_with("new")) seen.emplace(entry.key());
      });
    });
    ASSERT_LT(cursor, uint64_t{1} << 53);
    for (int each = 0; each < 20; ++each) store.set(fmt::format("new:{}", added++), "v");
  } while (cursor != 0);
  EXPECT_TRUE(seen == expected);
  store.run([&] {
    EXPECT_EQ(scan(store.keyspace(), store.database(), UINT64_MAX, 1 << 30, [](const Entry&) {}), 0U);
    for (int draw = 0; draw < 100; ++draw) {
      EXPECT_FALSE(random_entry(store.keyspace(), store.database())->key().starts_with("expired"));
    }
  });
}

class AuditTest : public testing::Test {
 protected:
  AuditTest() {
    for (int index = 0; index < 1500; ++index) {
      store_.set(std::to_string(index), std::string(index % 300 == 0 ? 20'000 : index % 9 * 5, 'v'),
                 index % 2 == 0 ? kNoDeadline : store_.now_ms() + index);
    }
    for (int index = 0; index < 1500; index += 7) store_.remove(std::to_string(index));
    store_.transaction().tidy_pool();
  }

  ScratchStore store_{1};
  const Space& space_ = store_.database().partitions->data;
  const shm::Arena nodes_{store_.transaction(), {&space_.nodes, &store_.catalog().main.budget}};
};

TEST_F(AuditTest, FindsALeakedBlock) {
  store_.run([&] { std::ignore = nodes_.allocate(100); });
  EXPECT_TRUE(mentions(store_.audit().message(), "1 blocks have leaked"));
}

TEST_F(AuditTest, FindsLeakedPages) {
  store_.run([&] { store_.transaction().take_pages(store_.catalog().main.budget, 3); });
  EXPECT_TRUE(mentions(store_.audit().message(), "3 pages have leaked"));
}

TEST_F(AuditTest, FindsAValueThatWasFreed) {
  store_.run([&] { nodes_.free(store_.transaction().offset_of(store_.item("300").value().data())); });
  EXPECT_TRUE(mentions(store_.audit().message(), "is free"));
}

// Some bits mean nothing, such as those of unused fields, so not every flip can be noticed.
TEST_F(AuditTest, NoticesFlippedBitsAndNeverCrashes) {
  const char* base = store_.segment().base();
  const shm::Control& control = store_.segment().control();
  const size_t pages = control.pool.frontier - shm::page_of(control.header.data_start);
  std::vector<std::string_view> regions = {
      bytes_of(space_.table),
      bytes_of(space_.entries).substr(0, 128),
      {reinterpret_cast<const char*>(&control.pool.frontier), 64},
      {base + shm::kPageInfosStart, pages * sizeof(shm::PageInfo)},
  };
  space_.table.for_each_own_block(base, [&](shm::Offset block) { regions.emplace_back(base + block, 64); });
  store_.run([&] {
    for (const char* name : {"1", "2", "300"}) regions.emplace_back(store_.item(name).entry().bytes() + 4, 20);
  });
  Random random(1);
  int noticed = 0;
  constexpr int kFlips = 1000;
  for (int flip = 0; flip < kFlips; ++flip) {
    const std::string_view region = random.pick(regions);
    const char& byte = region[random.below(region.size())];
    const char sound = byte;
    shm::poke(byte, static_cast<char>(sound ^ 1 << random.below(8)));
    noticed += store_.audit() ? 0 : 1;
    shm::poke(byte, sound);
  }
  EXPECT_GT(noticed, kFlips / 3);
  EXPECT_TRUE(store_.audit());
}

}  // namespace
}  // namespace shmdis::test

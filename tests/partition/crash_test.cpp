#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "partition/housekeeper.h"
#include "partition/reclaim.h"
#include "partition/values/hash_value.h"
#include "tests/support/eventually.h"
#include "tests/support/random.h"
#include "tests/support/store.h"

namespace shmdis::test {
namespace {

using namespace partition;

constexpr int64_t kLaterMs = ScratchStore::kStartMs + 1000;

void assign(Keyspace& keyspace, std::string_view name, size_t size, int64_t deadline_ms = kNoDeadline) {
  item(keyspace, name).assign(Type::string, std::string(size, 'n'), deadline_ms);
}

void splice(Keyspace& keyspace, std::string_view name, size_t offset, size_t removed, size_t inserted) {
  std::memset(item(keyspace, name).splice(offset, removed, inserted), 's', inserted);
}

void move_to_other_database(Keyspace& keyspace, std::string_view name) {
  Item source = item(keyspace, name);
  keyspace.write(keyspace.database(1), keyspace.key("other")).move_from(source);
}

struct Write {
  const char* name;
  void (*run)(Keyspace&);
};

constexpr Write kWrites[] = {
    {"Insert", [](Keyspace& keys) { assign(keys, "new", 10, kLaterMs); }},
    {"InsertLarge", [](Keyspace& keys) { assign(keys, "new", 300'000); }},
    {"OverwriteInPlace", [](Keyspace& keys) { assign(keys, "small", 20); }},
    {"OverwriteElsewhere", [](Keyspace& keys) { assign(keys, "small", 900); }},
    {"OverwriteLarge", [](Keyspace& keys) { assign(keys, "large", 70'000); }},
    {"AppendInPlace", [](Keyspace& keys) { splice(keys, "small", 20, 0, 2); }},
    {"AppendOutOfTheEntry", [](Keyspace& keys) { splice(keys, "small", 20, 0, 30'000); }},
    {"SpliceBeyondTheJournal", [](Keyspace& keys) { splice(keys, "large", 5, 0, 3); }},
    {"AddDeadline", [](Keyspace& keys) { item(keys, "small").set_deadline(kLaterMs); }},
    {"AdvanceDeadline", [](Keyspace& keys) { item(keys, "volatile").set_deadline(kLaterMs - 1); }},
    {"Delete", [](Keyspace& keys) { item(keys, "volatile").remove(); }},
    {"DeleteLarge", [](Keyspace& keys) { item(keys, "large").remove(); }},
    {"Rename", [](Keyspace& keys) { move_to_other_database(keys, "small"); }},
    {"RenameLarge", [](Keyspace& keys) { move_to_other_database(keys, "large"); }},
    {"Copy", [](Keyspace& keys) { item(keys, "small").copy_from(item(keys, "large")); }},
    {"Flush", [](Keyspace& keys) { keys.flush(keys.database(0)); }},
    {"Swap", [](Keyspace& keys) { keys.swap(keys.database(0), keys.database(1)); }},
    {"WriteManyPartitions",
     [](Keyspace& keys) {
       for (const char* name : {"a", "b", "c", "d"}) assign(keys, name, 10);
     }},
    {"ReuseAFreedBlock",
     [](Keyspace& keys) {
       item(keys, "small").remove();
       keys.transaction().settle();
       assign(keys, "{small}", 18);
     }},
};

class EachWrite : public testing::TestWithParam<Write> {};

TEST_P(EachWrite, IsAtomic) {
  ScratchStore store;
  store.set("small", std::string(20, 'o'));
  store.set("volatile", "old", kLaterMs);
  store.set("large", std::string(20'000, 'o') + std::string(20'000, 'p'));
  const Database& other = store.database(1);
  store.run(
      [&] { store.keyspace().write(other, store.keyspace().key("other")).assign(Type::string, "old", kLaterMs); });
  store.expect_atomic(GetParam().run);
}

INSTANTIATE_TEST_SUITE_P(Crash, EachWrite, testing::ValuesIn(kWrites),
                         [](const auto& info) { return info.param.name; });

class Crash : public testing::Test {
 protected:
  size_t table_blocks() const {
    size_t count = 0;
    partition_.data.table.for_each_own_block(store_.segment().base(), [&](shm::Offset) { ++count; });
    return count;
  }
  // Returns the first number for which `change` would alter the count of the table's blocks, having done those before.
  int change_until_reshaped(int number, FunctionRef<void(int)> change) {
    for (const size_t blocks = table_blocks();; ++number) {
      change(number);
      if (table_blocks() != blocks) break;
      store_.transaction().commit();
    }
    store_.transaction().abort();
    return number;
  }
  void fill(int count, size_t size, int64_t deadline_ms = kNoDeadline) {
    for (int index = 0; index < count; ++index) store_.set(std::to_string(index), std::string(size, 'o'), deadline_ms);
  }

  ScratchStore store_{1};
  const Database& database_ = store_.database();
  const Partition& partition_ = *database_.partitions;
};

TEST_F(Crash, TablesGrowSplitAndMergeAtomically) {
  fill(9, 1);
  store_.expect_atomic([](Keyspace& keys) { assign(keys, "9", 1); });
  const int splits =
      change_until_reshaped(0, [&](int number) { assign(store_.keyspace(), std::to_string(number), 1); });
  store_.expect_atomic([&](Keyspace& keys) { assign(keys, std::to_string(splits), 1); });
  EXPECT_EQ(table_blocks(), 3U);
  const int merges = change_until_reshaped(0, [&](int number) { store_.item(std::to_string(number)).remove(); });
  store_.expect_atomic([&](Keyspace& keys) { item(keys, std::to_string(merges)).remove(); });
  EXPECT_EQ(table_blocks(), 1U);
}

TEST_F(Crash, ASweepIsAtomic) {
  fill(60, 10);
  fill(40, 10, kLaterMs);
  store_.advance_clock(2000);
  store_.kill_at_each_step([&](Keyspace& keys) { sweep_step(keys, database_, partition_); },
                           [&](Keyspace&) {
                             EXPECT_TRUE(store_.audit());
                             EXPECT_TRUE(partition_.expired == 0 || partition_.expired == 40);
                             EXPECT_EQ(partition_.data.table.size(), 60 - partition_.expired);
                           });
  EXPECT_EQ(partition_.expired, 40U);
}

TEST_F(Crash, CompactionLosesNothing) {
  fill(60, 200, kLaterMs);
  for (int index = 0; index < 60; index += 2) store_.remove(std::to_string(index));
  const auto described = [&] {
    std::string keys;
    store_.run([&] { keys = describe_keys(store_.keyspace()); });
    return keys;
  };
  const std::string before = described();
  const uint64_t pages = store_.used_pages();
  store_.kill_at_each_step([&](Keyspace& keys) { compact_step(keys, database_, partition_, 1); },
                           [&](Keyspace&) {
                             EXPECT_TRUE(store_.audit());
                             EXPECT_EQ(described(), before);
                           });
  EXPECT_LT(store_.used_pages(), pages);
}

TEST_F(Crash, MovingBodiesLosesNothing) {
  for (int index = 0; index < 40; ++index) {
    store_.run([&] {
      const std::string name = std::to_string(index);
      Item hash = store_.item(name);
      HashValue(hash).set({"field", std::string(900, 'v')});
    });
  }
  for (int index = 0; index < 40; ++index) {
    if (index % 4 != 0) store_.remove(std::to_string(index));
  }
  std::string before;
  store_.run([&] { before = describe_keys(store_.keyspace()); });
  const uint64_t pages = store_.used_pages();
  store_.kill_at_each_step(
      [&](Keyspace& keys) {
        BodyCompactor compactor(keys);
        compactor.start(database_, partition_, 32);
        compactor.step();
      },
      [&](Keyspace&) {
        EXPECT_TRUE(store_.audit());
        store_.run([&] { EXPECT_EQ(describe_keys(store_.keyspace()), before); });
      });
  EXPECT_LT(store_.used_pages(), pages);
}

TEST_F(Crash, EvictionRemovesWholeKeysAndCountsThem) {
  fill(100, 300);
  set_limits(*database_.account, {1 << 20, Policy::allkeys_lru});
  const uint64_t goal_pages = store_.used_pages() - 2;
  store_.kill_at_each_step([&](Keyspace& keys) { Evictor(keys).shrink(*database_.account, goal_pages); },
                           [&](Keyspace&) {
                             EXPECT_TRUE(store_.audit());
                             EXPECT_EQ(partition_.data.table.size() + partition_.evicted, 100U);
                           });
  EXPECT_LE(store_.used_pages(), goal_pages);
}

TEST_F(Crash, ADatabaseIsMadeOnceOrNotAtAll) {
  store_.kill_at_each_step(
      [](Keyspace& keys) { keys.open(9); },
      [&](Keyspace& keys) {
        EXPECT_TRUE(store_.audit());
        const Database& made = keys.open(9);
        keys.transact([&] { keys.write(made, keys.key("k")).assign(Type::string, "v", kLaterMs); });
        EXPECT_TRUE(store_.audit());
      });
}

// A small body shares its partition's heap and is copied when it moves. A large one has a heap that goes with it.
TEST_F(Crash, BodiesMoveCopyAndGoAtomically) {
  store_.database(1);
  for (const int fields : {3, 40}) {
    store_.run([&] {
      Item hash = store_.item("body");
      for (int index = 0; index < fields; ++index) HashValue(hash).set({std::to_string(index), std::string(9000, 'v')});
    });
    store_.expect_atomic([](Keyspace& keys) { item(keys, "copy").copy_from(item(keys, "body")); }, 60);
    store_.expect_atomic([](Keyspace& keys) { move_to_other_database(keys, "body"); }, 60);
    store_.expect_atomic([](Keyspace& keys) { item(keys, "copy").remove(); }, 60);
    store_.expect_atomic([](Keyspace& keys) { keys.flush(keys.database(1)); }, 60);
  }
}

// Moves money between accounts whose values keep changing size, in any order of partitions, among expiring litter.
[[noreturn]] void trade_for_ever(const shm::Segment& segment, int accounts, uint64_t seed, uint64_t& acknowledged) {
  Attachment attachment(segment);
  Keyspace& keyspace = attachment.keyspace;
  keyspace.open(0);
  Evictor evictor(keyspace);
  Housekeeper housekeeper(keyspace, evictor, 0, 1);
  Random random(seed);
  const auto add = [&](const std::string& name, int64_t amount) {
    Item account = item(keyspace, name);
    const int64_t balance = account ? load<int64_t>(account.value().data()) : 0;
    const size_t size = sizeof balance + random.below(random.percent(90) ? 200 : 50'000);
    store(account.assign_uninitialised(Type::string, size, kNoDeadline), balance + amount);
    if (size > 45'000) account.splice(sizeof balance, 1, 0);
    keyspace.transaction().settle();
  };
  while (true) {
    keyspace.transact([&] {
      add(std::to_string(random.below(accounts)), 1);
      add(fmt::format("trades:{}", seed), 1);
      add(std::to_string(random.below(accounts)), -1);
      assign(keyspace, fmt::format("litter:{}", random.next()), random.below(40), keyspace.now_ms() - 1);
    });
    shm::poke(acknowledged, acknowledged + 1);
    if (random.below(2000) == 0) housekeeper.work(std::chrono::milliseconds(1));
  }
}

TEST(RandomKills, LoseNothingAcknowledgedAndTearNothing) {
  constexpr int kAccounts = 30;
  constexpr size_t kTraders = 3;
  constexpr size_t kLives = 300;
  ScratchStore store(8);
  auto* acknowledged = static_cast<uint64_t*>(
      mmap(nullptr, kLives * sizeof(uint64_t), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  std::vector<pid_t> traders;
  Random random(1);
  const auto kill_one = [&] {
    std::swap(traders[random.below(traders.size())], traders.back());
    int status = 0;
    kill(traders.back(), SIGKILL);
    waitpid(traders.back(), &status, 0);
    EXPECT_EQ(status, SIGKILL);
    traders.pop_back();
  };
  for (size_t life = 0; life < kLives && !HasFailure(); ++life) {
    traders.push_back(fork());
    if (traders.back() == 0) {
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      [&]() noexcept { trade_for_ever(store.segment(), kAccounts, life, acknowledged[life]); }();
    }
    if (life % 4 == 0) {
      EXPECT_TRUE(eventually([&] { return shm::peek(acknowledged[life]) > 0; })) << "the living make progress";
    }
    usleep(random.below(2000));
    if (traders.size() == kTraders) kill_one();
  }
  while (!traders.empty()) kill_one();

  ASSERT_TRUE(store.audit());
  const auto balance_of = [&](const std::string& name) {
    return load<int64_t>(store.get(name).value_or(std::string(8, '\0')).data());
  };
  int64_t total = 0;
  for (int account = 0; account < kAccounts; ++account) total += balance_of(std::to_string(account));
  EXPECT_EQ(total, 0);
  for (size_t life = 0; life < kLives; ++life) {
    EXPECT_LE(balance_of(fmt::format("trades:{}", life)) - acknowledged[life], 1U) << "life " << life;
  }
  munmap(acknowledged, kLives * sizeof(uint64_t));
}

}  // namespace
}  // namespace shmdis::test

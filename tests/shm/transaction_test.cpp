#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "shm/decimal.h"
#include "tests/shm/sandbox.h"
#include "tests/support/assertions.h"

namespace shmdis::test {
namespace {

using namespace shm;
using partition::Keyspace;

TEST(Bytes, CopiesAndComparesEverySize) {
  std::string source;
  for (size_t size = 0; size < 140; source += static_cast<char>('0' + size++)) {
    std::string target(size + 2, '!');
    EXPECT_EQ(copy_bytes(&target[1], source), &target[size + 1]);
    ASSERT_EQ(target, "!" + source + "!");
    ASSERT_TRUE(equal_bytes(source, target.substr(1, size)));
    for (size_t index = 0; index < size; ++index) {
      ASSERT_FALSE(equal_bytes(source, std::string(source).replace(index, 1, "!")));
    }
  }
}

TEST(Decimal, ReadsOnlyWhatItWrites) {
  for (const int64_t value : {0L, 9L, 10L, 99L, 100L, -1L, -10L, INT64_MAX, INT64_MIN}) {
    EXPECT_EQ(IntegerText(value).view(), std::to_string(value));
    EXPECT_EQ(parse_integer(std::to_string(value)), value);
  }
  for (const char* text : {"", "-", "-0", "00", "01", "-01", "+1", " 1", "1 ", "1.0", "9223372036854775808",
                           "-9223372036854775809", "18446744073709551617"}) {
    EXPECT_EQ(parse_integer(text), std::nullopt) << text;
  }
}

std::string refusal_to_open(const std::string& directory, Segment::Mode mode = Segment::Mode::create) {
  try {
    const Segment segment(directory, mode);
  } catch (const StoreError& error) {
    return error.what();
  }
  return "";
}

TEST(Segment, KeepsItsDataAndIsNotDestroyedInUse) {
  ScratchStore store;
  const std::string directory = store.segment().directory();
  store.set("key", "value");
  const Segment second(directory, Segment::Mode::open);
  Attachment other(second);
  other.keyspace.open(0);
  other.transaction->run([&] { EXPECT_EQ(item(other.keyspace, "key").value(), "value"); });
  EXPECT_TRUE(Segment::in_use(directory));
  EXPECT_THROW(Segment::destroy(directory), StoreError);
}

TEST(Segment, RefusesDamageAndStartsAfreshIfNeverFinished) {
  const ScratchDirectory parent("/dev/shm");
  const std::string directory = parent / "store";
  EXPECT_TRUE(mentions(refusal_to_open(directory, Segment::Mode::open), "cannot open"));
  const auto damaged = [&](const auto& damage) {
    {
      const Segment segment(directory, Segment::Mode::create);
      const Attachment creator(segment);
    }
    damage();
    const uint64_t held_bytes = Segment::held_bytes(directory);
    std::string refusal = refusal_to_open(directory);
    EXPECT_TRUE(refusal.empty() || Segment::held_bytes(directory) == held_bytes);
    Segment::destroy(directory);
    EXPECT_FALSE(exists(directory));
    return refusal;
  };
  const std::string control = directory + "/control";
  const std::string data = directory + "/data";
  const auto zero = [&](off_t offset) {
    EXPECT_EQ(pwrite(Descriptor(open(control.c_str(), O_WRONLY)).get(), "\0\0\0\0\0\0\0", 8, offset), 8);
  };
  EXPECT_TRUE(mentions(damaged([&] { zero(0); }), "magic number"));
  EXPECT_TRUE(mentions(damaged([&] { zero(offsetof(Header, hash_seed)); }), "checksum"));
  EXPECT_TRUE(mentions(damaged([&] { write_file(data, "short"); }), "truncated"));
  EXPECT_TRUE(mentions(damaged([&] { unlink(data.c_str()); }), "missing"));
  EXPECT_EQ(damaged([&] {
              zero(0);
              write_file(data, "");
            }),
            "");
}

TEST(Slots, HaveOneOwnerAtATime) {
  const ScratchStore store;
  auto first = Transaction::claim(store.segment(), 7);
  const uint64_t identity = first->identity();
  EXPECT_EQ(Transaction::claim(store.segment(), 7), nullptr);
  EXPECT_FALSE(store.transaction().recover(7));
  EXPECT_EQ(Transaction::claim_any(store.segment(), 7)->slot_index(), 8U);
  first.reset();
  EXPECT_GT(Transaction::claim(store.segment(), 7)->identity(), identity);
  const auto last = Transaction::claim_any(store.segment(), kSlots - 1);
  EXPECT_THROW(Transaction::claim_any(store.segment(), kSlots - 1), StoreError);
}

TEST(Locks, ALiveOwnerIsWaitedForButNeverRobbed) {
  ScratchStore store;
  const Attachment owner(store.segment());
  const Lock& lock = store.database().partitions[1].lock;
  owner.transaction->lock(lock);
  store.transaction().set_patience(std::chrono::milliseconds(2));
  try {
    store.run([&] { store.keyspace().lock(store.database()); });
    ADD_FAILURE() << "took a lock that was held";
  } catch (const Busy& busy) {
    EXPECT_EQ(busy.owner_slot, owner.transaction->slot_index());
  }
  EXPECT_TRUE(owner.transaction->holds(lock));
  EXPECT_EQ(store.database().partitions[0].lock.owner, 0U);
  owner.transaction->commit();
}

TEST(Locks, AConflictUndoesTheWorkAndRunsItAgainInOrder) {
  ScratchStore store;
  Transaction& transaction = store.transaction();
  const partition::Partition& low = store.database().partitions[0];
  const partition::Partition& high = store.database().partitions[3];
  const Attachment other(store.segment());
  other.transaction->lock(low.lock);
  int runs = 0;
  transaction.run([&] {
    EXPECT_EQ(transaction.holds(low.lock), ++runs == 2);
    transaction.lock(high.lock);
    ++transaction.edit(high.evicted);
    try {
      transaction.lock(low.lock);
    } catch (const Conflict&) {
      other.transaction->commit();
      throw;
    }
  });
  EXPECT_EQ(runs, 2);
  EXPECT_EQ(high.evicted, 1U);
}

// A block far larger than a slot's journal.
class LargeEdit : public testing::Test {
 protected:
  static constexpr size_t kBytes = 300'000;

  LargeEdit() {
    store_.tidy();
    store_.run([&] { block_ = store_.arena().allocate(kBytes); });
    store_.run([&] { fill(store_.transaction(), 'a'); });
  }

  void fill(Transaction& transaction, char byte) {
    store_.arena(transaction).free(store_.arena(transaction).allocate(40'000));
    std::memset(transaction.edit_bytes(&transaction.at<char>(block_), kBytes), byte, kBytes);
    transaction.settle();
  }
  bool holds(char byte) {
    return std::string_view(&store_.transaction().at<char>(block_), kBytes) == std::string(kBytes, byte);
  }
  testing::AssertionResult audit() {
    return store_.audit_heaps([&](Audit& audit) { audit.claim(store_.shared().heaps[0], block_); });
  }

  Sandbox store_;
  Offset block_ = 0;
};

TEST_F(LargeEdit, RollsBackAcrossJournalChunks) {
  Transaction& transaction = store_.transaction();
  fill(transaction, 'b');
  const Transaction::Savepoint savepoint = transaction.savepoint();
  fill(transaction, 'c');
  transaction.roll_back(savepoint);
  EXPECT_TRUE(holds('b'));
  fill(transaction, 'd');
  transaction.abort();
  EXPECT_TRUE(holds('a'));
  EXPECT_EQ(transaction.slot().journal_overflow, 0U);
  EXPECT_TRUE(audit());
}

TEST_F(LargeEdit, UsesTheReserveInAFullStoreAndThenFailsCleanly) {
  Transaction& transaction = store_.transaction();
  store_.tidy();
  transaction.limit_store(0);
  store_.run([&] { fill(transaction, 'b'); });
  EXPECT_LT(store_.pool().reserve_chunks, 3U);
  EXPECT_THROW(store_.run([&] {
    while (true) fill(transaction, 'c');
  }),
               OutOfMemory);
  EXPECT_TRUE(holds('b'));
  store_.tidy();
  EXPECT_EQ(store_.pool().reserve_chunks, 3U);
  EXPECT_TRUE(audit());
}

TEST_F(LargeEdit, SurvivesADeathAtEachStep) {
  store_.kill_at_each_step([&](Keyspace& keyspace) { keyspace.transact([&] { fill(keyspace.transaction(), 'b'); }); },
                           [&](Keyspace&) {
                             EXPECT_TRUE(audit());
                             EXPECT_TRUE(holds('a') || holds('b'));
                           },
                           400);
  EXPECT_TRUE(holds('b'));
}

TEST_F(LargeEdit, SurvivesADeathDuringRecovery) {
  // The child recovers a grandchild that it has had killed, at some steps with the pool's lock held.
  for (const uint64_t first_death : {12, 45, 90}) {
    store_.kill_at_each_step(
        [&](Keyspace& keyspace) {
          if (fork() == 0) {
            static uint64_t steps_left = first_death;
            keyspace.transaction().disown();
            const auto victim = Transaction::claim_any(store_.segment(), 0);
            victim->set_step_hook([] { std::ignore = --steps_left == 0 && raise(SIGKILL); });
            while (true) fill(*victim, 'b');
          }
          wait(nullptr);
          keyspace.transact([&] { std::ignore = store_.arena(keyspace.transaction()); });
        },
        [&](Keyspace&) {
          EXPECT_TRUE(audit());
          EXPECT_TRUE(holds('a'));
        });
  }
}

}  // namespace
}  // namespace shmdis::test

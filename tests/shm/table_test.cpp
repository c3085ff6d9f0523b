#include <algorithm>
#include <map>
#include <set>

#include "tests/shm/sandbox.h"
#include "tests/support/random.h"

namespace shmdis::test {
namespace {

using namespace shm;

// The table never reads its blocks, so these are only numbers, spread over the whole range of offsets.
class TableTest : public testing::Test {
 protected:
  static uint64_t hash_of(Offset block) { return Random(block).next(); }
  static constexpr auto kHasher = [](Offset block) { return hash_of(block); };

  Offset new_block() { return 4 + random_.next() % (kMaxMappingBytes / 4 - 1) * 4; }
  Offset any_block() {
    const auto found = deadlines_.lower_bound(new_block());
    return (found == deadlines_.end() ? deadlines_.begin() : found)->first;
  }
  bool contains(Offset block) const {
    return table_.find(base_, hash_of(block), [&](Offset other) { return other == block; }) == block;
  }
  void insert(Offset block, int64_t deadline = Table::kNoDeadline) {
    store_.run([&] { table_.insert(store_.arena(), hash_of(block), block, deadline, kHasher); });
    deadlines_[block] = deadline;
  }
  void erase(Offset block) {
    store_.run([&] { table_.erase(store_.arena(), hash_of(block), block, kHasher); });
    deadlines_.erase(block);
  }
  void resize(size_t size) {
    while (deadlines_.size() < size) insert(new_block());
    while (deadlines_.size() > size) erase(any_block());
  }
  // Erases what one step finds due.
  uint64_t sweep(uint64_t position, int64_t now) {
    std::vector<Offset> due;
    const auto deadline_of = [&](Offset block) { return deadlines_.at(block); };
    store_.run(
        [&] { position = table_.sweep(store_.arena().transaction(), position, now, 50, deadline_of, due).position; });
    for (const Offset block : due) {
      EXPECT_LT(deadlines_.at(block), now);
      erase(block);
    }
    return position % Table::kEnd;
  }
  size_t own_blocks() const {
    size_t count = 0;
    table_.for_each_own_block(base_, [&](Offset) { ++count; });
    return count;
  }

  testing::AssertionResult audit() {
    return store_.audit_heaps([&](Audit& audit) {
      table_.audit_own_blocks(audit);
      table_.for_each_own_block(base_, [&](Offset block) { audit.claim(store_.shared().heaps[0], block); });
      table_.audit(audit, kHasher, [&](Offset block) { return deadlines_.at(block); });
      Audit::require(table_.size() == deadlines_.size(), "the table's size differs from the model's");
    });
  }

  Sandbox store_;
  const char* base_ = store_.segment().base();
  const Table& table_ = store_.shared().table;
  Random random_{1};
  std::map<Offset, int64_t> deadlines_;
};

TEST_F(TableTest, AgreesWithAMapAsItGrowsAndShrinks) {
  int64_t now = 1000;
  uint64_t position = 0;
  const auto any_deadline = [&] { return random_.percent(70) ? Table::kNoDeadline : now + random_.below(20'000); };
  for (const size_t goal : {12, 0, 700, 30, 9000, 2000, 5000, 0}) {
    for (; deadlines_.size() != goal; ++now) {
      if (deadlines_.empty() || random_.percent(deadlines_.size() < goal ? 80 : 20)) {
        insert(new_block(), any_deadline());
      } else {
        const Offset block = any_block();
        ASSERT_TRUE(contains(block));
        erase(block);
        ASSERT_FALSE(contains(block));
      }
      if (!deadlines_.empty() && random_.percent(20)) {
        const Offset block = any_block();
        deadlines_[block] = any_deadline();
        store_.run(
            [&] { table_.replace(store_.arena().transaction(), hash_of(block), block, block, deadlines_[block]); });
      }
      if (random_.percent(1)) position = sweep(position, now);
      if (now % 2000 == 0) {
        ASSERT_TRUE(audit());
      }
    }
    ASSERT_TRUE(audit());
  }
  EXPECT_EQ(own_blocks(), 1U);
}

TEST_F(TableTest, SweepsFindAllThatIsDueAndThenRest) {
  for (int index = 0; index < 5000; ++index) insert(new_block(), index % 5 == 0 ? Table::kNoDeadline : index);
  insert(new_block(), -5);
  insert(new_block(), INT64_MAX - 1);
  uint64_t position = 0;
  for (const int64_t now : {1, 100, 101, 3000, 9000}) {
    while (table_.earliest_deadline() < now) position = sweep(position, now);
    EXPECT_TRUE(std::ranges::all_of(deadlines_, [&](const auto& each) { return each.second >= now; }));
    ASSERT_TRUE(audit());
  }
  EXPECT_EQ(table_.size(), 1001U);
}

TEST_F(TableTest, ASweepGoesRoundAlthoughEachStepFindsMoreDue) {
  for (int index = 0; index < 3000; ++index) insert(new_block(), index);
  uint64_t position = 0;
  for (int64_t now = 0; now < 3000; now += 30) position = sweep(position, now);
  EXPECT_LT(table_.size(), 300U);
}

TEST_F(TableTest, AScanMeetsWhatStaysExactlyOnceWhateverHappensBetweenSteps) {
  for (const size_t staying : {1, 40, 1500}) {
    resize(staying);
    const auto stays = deadlines_;
    std::vector<Offset> passing;
    std::multiset<Offset> seen;
    for (uint64_t position = 0, step = 0; position != Table::kEnd; ++step) {
      const uint64_t next =
          table_.scan(base_, position, random_.between(1, 60), kHasher, [&](Offset block) { seen.insert(block); });
      ASSERT_GT(next, position);
      position = next;
      if (step % 16 != 0) continue;
      const size_t goal = passing.size() < 1000 ? 4000 : random_.below(10);
      while (passing.size() < goal) insert(passing.emplace_back(new_block()));
      for (; passing.size() > goal; passing.pop_back()) erase(passing.back());
    }
    for (const auto& [block, deadline] : stays) ASSERT_EQ(seen.count(block), 1U);
  }
}

TEST_F(TableTest, FillingInOrderOfHashWastesLittle) {
  std::vector<Offset> blocks(8000);
  std::ranges::generate(blocks, [&] { return new_block(); });
  std::ranges::sort(blocks, {}, hash_of);
  for (const Offset block : blocks) insert(block);
  EXPECT_TRUE(audit());
  EXPECT_LE(own_blocks(), 34U);
  for (const Offset block : blocks) erase(block);
  EXPECT_TRUE(audit());
  EXPECT_EQ(own_blocks(), 1U);
}

TEST_F(TableTest, ACrowdedBucketSaturatesItsCounterAndLosesNothing) {
  while (deadlines_.size() < 500) {
    const Offset block = new_block();
    if (hash_of(block) >> 58 == 63 && Bucket::overflow_of(hash_of(block)) == 0) insert(block);
  }
  EXPECT_TRUE(audit());
  resize(200);
  EXPECT_TRUE(audit());
  EXPECT_FALSE(contains(new_block()));
}

TEST_F(TableTest, RandomBlocksAreUniform) {
  constexpr int kDrawsEach = 60;
  shm::Random random(7);
  // At 1120, some segments have split and others have not.
  for (const size_t size : {1, 7, 300, 1120, 150}) {
    resize(size);
    std::map<Offset, int> draws;
    for (size_t draw = 0; draw < size * kDrawsEach; ++draw) ++draws[table_.random_block(base_, random)];
    ASSERT_EQ(draws.size(), size);
    double chi_square = 0;
    for (const auto& [block, count] : draws)
      chi_square += (count - kDrawsEach) * (count - kDrawsEach) / double{kDrawsEach};
    EXPECT_LT(chi_square, 1.2 * static_cast<double>(size) + 30) << size << " blocks";
  }
}

TEST_F(TableTest, ASampleHasNoRepeats) {
  for (int index = 0; index < 2000; ++index) insert(new_block(), index % 100 == 0 ? 5 : Table::kNoDeadline);
  for (const bool marked_only : {false, true}) {
    for (const size_t count : {size_t{1}, size_t{15}, SIZE_MAX}) {
      std::vector<Offset> sample;
      table_.sample(base_, random_.next() % Table::kEnd, count, marked_only, sample);
      const size_t expected = std::min<size_t>(count, marked_only ? 20 : 2000);
      EXPECT_GE(sample.size(), expected);
      EXPECT_LT(sample.size(), expected + Bucket::kPlaces);
      EXPECT_EQ(std::set(sample.begin(), sample.end()).size(), sample.size());
      for (const Offset block : sample) ASSERT_TRUE(deadlines_.at(block) == 5 || !marked_only);
    }
  }
}

TEST_F(TableTest, ErasingNeedsNoMemory) {
  resize(3000);
  store_.tidy();
  store_.transaction().limit_store(0);
  EXPECT_THROW(while (true) store_.run([&] { std::ignore = store_.arena(1).allocate(kPageBytes); }), OutOfMemory);
  resize(0);
  store_.run([&] { store_.arena(1).clear(); });
  EXPECT_TRUE(audit());
}

}  // namespace
}  // namespace shmdis::test

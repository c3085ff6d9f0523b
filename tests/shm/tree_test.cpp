#include "shm/tree.h"

#include <algorithm>
#include <tuple>

#include "tests/shm/sandbox.h"
#include "tests/support/random.h"

namespace shmdis::test {
namespace {

using namespace shm;
using Items = std::vector<Tree::Item>;

// Equal keys are kept in order of payload.
bool less(const Tree::Item& first, const Tree::Item& second) {
  return std::tie(first.key, first.payload) < std::tie(second.key, second.payload);
}

class TreeTest : public testing::Test {
 protected:
  TreeTest() {
    store_.run([&] { tree_ = &store_.arena().create<Tree>(); });
  }

  Tree::Cursor seek(const Tree::Item& item) const {
    return tree_->lower_bound(base_, item.key, [&](uint64_t payload) { return payload < item.payload; });
  }
  void insert(const Tree::Item& item) {
    store_.run([&] { tree_->insert(store_.arena(), seek(item), item); });
    model_.insert(std::ranges::lower_bound(model_, item, less), item);
  }
  void erase(size_t rank, size_t count) {
    store_.run([&] { tree_->erase(store_.arena(), tree_->select(base_, rank), count); });
    model_.erase(model_.begin() + rank, model_.begin() + rank + count);
  }
  void fill(size_t size) {
    for (uint64_t index = 0; index < size; ++index) model_.push_back({2 * index + 2, index});
    store_.run([&] { tree_->fill(store_.arena(), model_); });
  }

  Items contents() const {
    Items items;
    for (Tree::Cursor cursor = tree_->select(base_, 0); cursor; cursor.next()) items.push_back(cursor.item());
    return items;
  }
  size_t nodes() const {
    size_t count = 0;
    tree_->for_each_block(base_, [&](Offset) { ++count; });
    return count;
  }
  testing::AssertionResult audit() {
    return store_.audit_heaps([&](Audit& audit) {
      const Heap& heap = store_.shared().heaps[0];
      audit.claim(heap, store_.transaction().offset_of(tree_));
      tree_->for_each_block(base_, [&](Offset block) { audit.claim(heap, block); });
      tree_->audit(audit, [](uint64_t first, uint64_t second) { return first < second; });
    });
  }
  void check_all() {
    ASSERT_TRUE(audit());
    ASSERT_EQ(tree_->size(), model_.size());
    ASSERT_TRUE(contents() == model_);
    Items backwards;
    for (Tree::Cursor cursor = tree_->select(base_, model_.size()); cursor.previous();) {
      backwards.push_back(cursor.item());
    }
    ASSERT_TRUE(std::equal(backwards.rbegin(), backwards.rend(), model_.begin(), model_.end()));
  }
  void check_search(const Tree::Item& sought) {
    const size_t rank = std::ranges::lower_bound(model_, sought, less) - model_.begin();
    for (const Tree::Cursor& cursor : {seek(sought), tree_->select(base_, rank)}) {
      ASSERT_EQ(cursor.rank(), rank);
      ASSERT_EQ(static_cast<bool>(cursor), rank < model_.size());
      ASSERT_TRUE(!cursor || cursor.item() == model_[rank]);
    }
    ASSERT_EQ(tree_->lower_bound(base_, sought.key).rank(),
              std::ranges::lower_bound(model_, sought.key, {}, &Tree::Item::key) - model_.begin());
  }

  // The change must leave the old items or the new, wherever it is killed.
  void expect_atomic(FunctionRef<void(const Arena&)> change) {
    const Items before = contents();
    std::optional<Items> after;
    store_.kill_at_each_step(
        [&](partition::Keyspace& keyspace) {
          keyspace.transact([&] { change(store_.arena(keyspace.transaction())); });
        },
        [&](partition::Keyspace&) {
          ASSERT_TRUE(audit());
          if (!after) after = contents();
          EXPECT_TRUE(contents() == before || contents() == after);
        });
    EXPECT_FALSE(before == after);
  }

  Sandbox store_;
  const char* base_ = store_.segment().base();
  const Tree* tree_ = nullptr;
  Items model_;
  Random random_{1};
};

TEST_F(TreeTest, FollowsAModelAsItGrowsAndShrinks) {
  // Keys count down from the largest, which is also what marks a vacant slot.
  for (const uint64_t distinct_keys : {uint64_t{1}, uint64_t{40}, UINT64_MAX}) {
    const auto draw = [&] { return Tree::Item{~(random_.next() % distinct_keys), random_.next()}; };
    for (const size_t goal : {40, 0, 6000, 500, 2000, 0}) {
      const bool growing = model_.size() < goal;
      for (int step = 0; growing ? model_.size() < goal : model_.size() > goal; ++step) {
        if (model_.empty() || random_.percent(growing ? 85 : 25)) {
          insert(draw());
        } else {
          const size_t rank = random_.percent(10) ? 0 : random_.below(model_.size());
          const size_t most = random_.percent(97) ? 1 : growing ? 40 : 300;
          erase(rank, 1 + random_.below(std::min(most, model_.size() - rank)));
        }
        ASSERT_NO_FATAL_FAILURE(check_search(model_.empty() || step % 2 == 0 ? draw() : random_.pick(model_)));
        if (step % 1000 == 0) check_all();
      }
      ASSERT_NO_FATAL_FAILURE(check_all());
    }
    EXPECT_EQ(nodes(), 0);
  }
}

TEST_F(TreeTest, RisingAndFallingKeysFillNodes) {
  constexpr uint64_t kSize = 6000;
  for (const bool rising : {true, false}) {
    for (uint64_t index = 0; index < kSize; ++index) insert({rising ? index : kSize - index, 0});
    check_all();
    EXPECT_LT(nodes(), kSize / 28);
    erase(0, kSize);
  }
}

TEST_F(TreeTest, ThinningMergesNodes) {
  fill(30'000);
  for (size_t rank = 1; rank < model_.size(); ++rank) erase(rank, 29);
  check_all();
  EXPECT_LT(nodes(), model_.size() / 10);
}

TEST_F(TreeTest, FillsToAnySizeAndSearchesByPayloadAlone) {
  for (const size_t size : {0, 1, 30, 31, 900, 901, 27'001}) {
    fill(size);
    check_all();
    for (const uint64_t rank : {size_t{0}, size / 3, size}) {
      EXPECT_EQ(tree_->partition_point(base_, [&](uint64_t payload) { return payload < rank; }).rank(), rank);
    }
    if (size > 0) erase(size - 1, 1);
    check_all();
    erase(0, model_.size());
  }
}

TEST_F(TreeTest, ReplacingAnItemReachesItsCopies) {
  fill(2000);
  for (const size_t rank : {0, 1, 30, 900, 1999}) {
    model_[rank] = {model_[rank].key - 1, 77};
    store_.run([&] { tree_->replace(store_.arena().transaction(), tree_->select(base_, rank), model_[rank]); });
  }
  check_all();
}

TEST_F(TreeTest, SurvivesADeathAtEveryStep) {
  const auto put = [&](uint64_t key) {
    expect_atomic([&](const Arena& arena) { tree_->insert(arena, seek({key, 0}), {key, 0}); });
  };
  const auto cut = [&](size_t rank, size_t count) {
    expect_atomic([&](const Arena& arena) { tree_->erase(arena, tree_->select(base_, rank), count); });
  };
  put(5);     // makes the root
  cut(0, 1);  // and frees it
  fill(900);
  put(901);  // splits every level
  put(0);
  cut(40, 1);
  cut(100, 95);                            // frees leaves and merges their neighbours
  cut(3, tree_->size() - 6);               // lowers the root
  expect_atomic([&](const Arena& arena) {  // reuses a slot that the same transaction vacated
    tree_->erase(arena, tree_->select(base_, 1), 2);
    tree_->insert(arena, seek({1, 0}), {1, 0});
  });
}

}  // namespace
}  // namespace shmdis::test

#include <map>

#include "tests/shm/sandbox.h"
#include "tests/support/random.h"

namespace shmdis::test {
namespace {

using namespace shm;

TEST(SizeClasses, FitEachRequestClosely) {
  for (size_t size = 1; size <= 2 * kLargestSpanBlockBytes; ++size) {
    ASSERT_GE(block_bytes_for(size), size);
    ASSERT_LE(block_bytes_for(size), size + size / 4 + 7);
    ASSERT_EQ(block_bytes_for(block_bytes_for(size)), block_bytes_for(size));
  }
}

// Random commands in random transactions, against a map of what each block should hold.
class HeapModel : public testing::TestWithParam<int> {
 protected:
  struct Block {
    size_t heap;
    Offset nest;  // the nested heap that it is in, or 0
    size_t size;  // 0 if it is a nested heap
    uint64_t fill;
  };
  using Blocks = std::map<Offset, Block>;

  Arena arena_of(const Block& block) {
    const Arena outer = store_.arena(block.heap);
    return block.nest == 0 ? outer : Arena(transaction_, outer.nested(block.nest));
  }
  static std::string content_of(const Block& block) { return std::string(block.size, static_cast<char>(block.fill)); }
  Blocks::iterator any_block() {
    const Offset start = store_.segment().control().header.data_start;
    const auto found = blocks_.lower_bound(start + random_.below(offset_of_page(store_.pool().frontier) - start));
    return found == blocks_.end() ? blocks_.begin() : found;
  }

  void allocate() {
    const size_t limit = random_.percent(85) ? 80 : random_.percent(80) ? 20'000 : 200'000;
    Block block{static_cast<size_t>(random_.below(2)), 0, 1 + random_.next() % limit, random_.next()};
    if (const auto other = any_block(); other != blocks_.end() && random_.percent(50)) {
      block.heap = other->second.heap;
      block.nest = other->second.size == 0 ? other->first : other->second.nest;
    }
    const Offset offset = arena_of(block).allocate(block.size);
    const size_t usable = block_bytes(transaction_.page_infos(), offset);
    ASSERT_EQ(usable, block_bytes_for(block.size));
    ASSERT_EQ(offset % std::min(kPageBytes, size_t{1} << std::countr_zero(usable)), 0U);
    copy_bytes(transaction_.fresh<char>(offset), content_of(block));
    ASSERT_TRUE(blocks_.emplace(offset, block).second);
  }

  void change(Offset offset, Block block) {
    const int choice = random_.below(1000);
    if (choice < 300) {
      blocks_[offset].fill = block.fill = random_.next();
      copy_bytes(transaction_.edit_bytes(&transaction_.at<char>(offset), block.size), content_of(block));
    } else if (choice < 400 && block.nest == 0 && (block.size == 0 || block.size > kLargestSpanBlockBytes)) {
      store_.arena(1 - block.heap).adopt(arena_of(block), offset);
      for (auto& [each, other] : blocks_) other.heap ^= each == offset || other.nest == offset ? 1 : 0;
    } else if (choice < 440) {
      compact(block);
    } else if (choice < 450) {
      transaction_.settle();
      std::ignore = arena_of(block).release_empty_spans();
    } else if (choice < 451) {
      arena_of(block).clear();
      std::erase_if(blocks_, [&](const auto& each) {
        return block.nest == 0 ? each.second.heap == block.heap : each.second.nest == block.nest;
      });
    } else if (block.size != 0 || random_.percent(10)) {
      arena_of(block).free(offset);
      EXPECT_TRUE(std::string_view(&transaction_.at<char>(offset), block.size) == content_of(block));
      blocks_.erase(offset);
      if (block.size == 0) std::erase_if(blocks_, [&](const auto& each) { return each.second.nest == offset; });
    }
  }

  void compact(const Block& neighbour) {
    transaction_.settle();
    const Arena arena = arena_of(neighbour);
    const uint8_t size_class = sparse_class(*arena.origin().heap, 1);
    if (size_class == 0) return;
    arena.compact(size_class, [&](Offset from, Offset to) {
      blocks_[to] = blocks_.at(from);
      blocks_.erase(from);
    });
  }

  void run_command() {
    for (int steps = random_.between(1, 12); steps > 0; --steps) {
      if (random_.percent(1)) {
        const auto heap = static_cast<size_t>(random_.below(2));
        blocks_[store_.arena(heap).allocate_heap()] = {heap};
      } else if (blocks_.empty() || random_.percent(blocks_.size() < 400 ? 55 : 30)) {
        allocate();
      } else {
        const auto [offset, block] = *any_block();
        change(offset, block);
      }
    }
    transaction_.settle();
  }

  void run_transaction() {
    const Blocks before_transaction = blocks_;
    for (int commands = random_.between(1, 6); commands > 0; --commands) {
      const Transaction::Savepoint savepoint = transaction_.savepoint();
      const Blocks before_command = blocks_;
      bool keep = random_.percent(85);
      try {
        run_command();
      } catch (const OutOfMemory&) {
        keep = false;
      }
      if (keep) continue;
      transaction_.roll_back(savepoint);
      blocks_ = before_command;
    }
    if (random_.percent(80)) return transaction_.commit();
    transaction_.abort();
    blocks_ = before_transaction;
  }

  testing::AssertionResult audit() {
    return store_.audit_heaps([&](Audit& audit) {
      for (const auto& [offset, block] : blocks_) {
        audit.claim(*arena_of(block).origin().heap, offset);
        Audit::require(std::string_view(&transaction_.at<char>(offset), block.size) == content_of(block),
                       "a block's bytes have changed");
      }
    });
  }

  Sandbox store_;
  Transaction& transaction_ = store_.transaction();
  Random random_{static_cast<uint64_t>(GetParam())};
  Blocks blocks_;
};

TEST_P(HeapModel, AgreesWithAMap) {
  // The odd seeds run short of memory: the first in its budget, the next in the whole store.
  if (GetParam() % 4 == 1) poke(store_.shared().budget.limit_pages, 300);
  if (GetParam() % 4 == 3) transaction_.limit_store(700);
  store_.tidy();
  for (int round = 0; round < 1500; ++round) {
    run_transaction();
    if (random_.percent(20)) transaction_.tidy_pool();
    ASSERT_LE(store_.pool().backed_pages, store_.pool().backed_limit_pages);
    if (round % 10 == 0) {
      ASSERT_TRUE(audit()) << "round " << round;
    }
  }
  store_.run([&] {
    store_.arena(0).clear();
    store_.arena(1).clear();
  });
  EXPECT_EQ(store_.shared().budget.used_pages, 0U);
  EXPECT_TRUE(store_.audit_empty_heaps());
}

INSTANTIATE_TEST_SUITE_P(Seeds, HeapModel, testing::Range(0, 4));

TEST(Pool, GivesFreedMemoryBackToTheSystem) {
  Sandbox store;
  store.tidy();
  const uint64_t empty_bytes = store.segment().held_bytes();
  Page frontier = 0;
  for (const size_t size : {4000, 100'000, 3'000'000}) {
    store.run([&] {
      for (size_t total = 0; total < 12'000'000; total += size) std::ignore = store.arena().allocate(size);
    });
    EXPECT_GT(store.segment().held_bytes(), 12'000'000U);
    store.run([&] { store.arena().clear(); });
    store.tidy();
    EXPECT_LT(store.segment().held_bytes(), empty_bytes + 600'000);
    EXPECT_TRUE(store.audit_empty_heaps());
    if (frontier == 0) frontier = store.pool().frontier;
  }
  EXPECT_LT(store.pool().frontier, frontier + 1500) << "the holes are used again";
}

TEST(Pool, TradesScatteredPagesForALongExtentInAFullStore) {
  Sandbox store;
  store.tidy();
  store.transaction().limit_store(store.pool().backed_pages + 400);
  try {
    for (size_t index = 0;; ++index) store.run([&] { std::ignore = store.arena(index % 2).allocate(kPageBytes); });
  } catch (const OutOfMemory& failure) {
    EXPECT_TRUE(failure.physical);
  }
  store.run([&] { store.arena(0).clear(); });
  store.run([&] { std::ignore = store.arena(1).allocate(180 * kPageBytes); });
  EXPECT_LE(store.pool().backed_pages, store.pool().backed_limit_pages);
  store.run([&] { store.arena(1).clear(); });
  EXPECT_TRUE(store.audit_empty_heaps());
}

TEST(Pool, PunchesNothingWhileSomebodyPeeks) {
  Sandbox store;
  store.run([&] { store.arena().free(store.arena().allocate(4'000'000)); });
  {
    const Attachment other(store.segment());
    const Transaction::PeekScope peeking(*other.transaction);
    const uint64_t cold_pages = store.pool().cold.pages;
    store.tidy();
    EXPECT_EQ(store.pool().cold.pages, cold_pages);
  }
  store.tidy();
  EXPECT_GT(store.pool().cold.pages, 700U);
}

TEST(Budget, CountsWhatIsBeingFreedAndAllowsAnOverdraftOnRequest) {
  Sandbox store;
  poke(store.shared().budget.limit_pages, 100);
  Offset block = 0;
  const auto allocate = [&] { block = store.arena().allocate(80 * kPageBytes); };
  store.run(allocate);
  EXPECT_THROW(store.run(allocate), OutOfMemory);
  EXPECT_THROW(store.run([&] { std::ignore = store.arena().allocate(SIZE_MAX / 2); }), OutOfMemory);
  store.run([&] {
    store.arena().free(block);
    allocate();
  });
  store.run([&] {
    const auto too_much = [&] { std::ignore = store.arena().allocate(1000 * kPageBytes); };
    EXPECT_THROW(store.transaction().with_overdraft(too_much), OutOfMemory);
    EXPECT_THROW(allocate(), OutOfMemory);
    store.transaction().with_overdraft(allocate);
  });
  EXPECT_EQ(store.shared().budget.used_pages, 160U);
}

TEST(Pool, SurvivesADeathWhileTidying) {
  Sandbox store;
  store.run([&] {
    const Arena nested(store.transaction(), store.arena().nested(store.arena().allocate_heap()));
    for (size_t index = 0; index < 6; ++index) {
      std::ignore = nested.allocate(index * 60'000);
      std::ignore = store.arena().allocate(index * 9000);
    }
    store.arena().clear();
  });
  store.kill_at_each_step(
      [](partition::Keyspace& keyspace) {
        while (keyspace.transaction().tidy_pool()) {
        }
      },
      [&](partition::Keyspace&) {
        EXPECT_TRUE(store.audit_empty_heaps());
        store.tidy();
        EXPECT_TRUE(store.audit_empty_heaps());
      },
      400);
  EXPECT_GT(store.pool().cold.pages, 0U);
}

}  // namespace
}  // namespace shmdis::test

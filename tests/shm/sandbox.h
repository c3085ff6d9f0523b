#pragma once

#include "tests/support/store.h"

namespace shmdis::test {

// A scratch store with two heaps, a table and a budget of the test's own, all under the root lock.
class Sandbox : public ScratchStore {
 public:
  struct Shared {
    shm::Budget budget;
    shm::Heap heaps[2];
    shm::Table table;
  };

  Sandbox() : ScratchStore(1) {
    run([&] {
      auto& made = shm::root_arena(transaction()).create<Shared>();
      made.budget.limit_pages = 1 << 20;
      shared_ = &made;
    });
  }

  const Shared& shared() const { return *shared_; }
  const shm::PoolState& pool() const { return segment().control().pool; }

  shm::Arena arena(shm::Transaction& transaction, size_t heap = 0) const {
    transaction.lock(transaction.control().root_lock);
    return {transaction, {&shared_->heaps[heap], &shared_->budget}};
  }
  shm::Arena arena(size_t heap = 0) const { return arena(transaction(), heap); }

  void tidy() const {
    while (transaction().tidy_pool()) {
    }
  }

  testing::AssertionResult audit_heaps(FunctionRef<void(shm::Audit&)> claim_blocks) {
    return audit([&](shm::Audit& audit) {
      audit.claim(segment().control().root_heap, transaction().offset_of(shared_));
      for (const shm::Heap& heap : shared_->heaps) audit.add_heap(heap, shared_->budget);
      claim_blocks(audit);
    });
  }
  testing::AssertionResult audit_empty_heaps() {
    return audit_heaps([](shm::Audit&) {});
  }

 private:
  const Shared* shared_ = nullptr;
};

}  // namespace shmdis::test

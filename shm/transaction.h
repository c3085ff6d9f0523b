#pragma once

#include <chrono>
#include <memory>
#include <span>
#include <vector>

#include "shm/journal.h"
#include "shm/segment.h"

namespace shmdis::shm {

class Pool;

// Thrown when a budget, or with `physical` the whole store, lacks the pages that a transaction needs.
struct OutOfMemory {
  const Budget* budget;
  uint64_t needed_pages;  // counting those that the transaction had already taken
  bool physical;
};

// Thrown when a lock that is out of order is not free. Call Transaction::restart and run the work again.
struct Conflict {
  const Lock* lock;
};

// Thrown when a live owner keeps a lock for longer than the transaction's patience.
struct Busy {
  uint32_t owner_slot;
};

// Where a block or an extent came from and is counted.
struct Origin {
  const Heap* heap;
  const Budget* budget;
  const ExtentList* outer;  // the list of the extent that `heap` lives in, if it is nested
};

// A thread's attachment to a store, and the transactions that it runs one after another. A transaction begins with its
// first lock and ends with commit or abort. If the thread dies, the next one to want its locks undoes its work.
//
// Journal only bytes whose lock this transaction holds.
class Transaction final : public Journal {
 public:
  struct Savepoint {
    Position position;
    size_t released;
    uint64_t taken_pages;
  };

  // Claims a slot, recovering it first if its last owner died. Null if a live thread has it.
  static std::unique_ptr<Transaction> claim(const Segment& segment, uint32_t slot_index);
  // Claims any slot from `first_index` on. Throws StoreError if all are taken.
  static std::unique_ptr<Transaction> claim_any(const Segment& segment, uint32_t first_index);
  ~Transaction();

  [[nodiscard]] const Segment& segment() const { return segment_; }
  [[nodiscard]] uint32_t slot_index() const { return identity_ % kSlots; }
  [[nodiscard]] uint64_t identity() const { return identity_; }
  [[nodiscard]] const PageInfo* page_infos() const { return page_infos_; }
  // Undoes the work of a dead owner and vacates its slot. False if the owner lives.
  bool recover(uint32_t slot_index);
  // Lets a forked child shed the parent's claim without touching the store. The object is unusable afterwards.
  void disown() { own_lock_file_.reset(); }

  // Holds the lock until the transaction ends. Throws Conflict or Busy.
  [[gnu::always_inline]] void lock(const Lock& lock) {
    uint64_t owner = lock.owner.load(std::memory_order_relaxed);
    if (owner == identity_) return;
    if (held_end_ == held_.data() + held_.size()) [[unlikely]] {
      grow_held();
    }
    owner = 0;
    if (!lock.owner.compare_exchange_strong(owner, identity_, std::memory_order_acquire)) [[unlikely]] {
      contend(lock);
    }
    *held_end_++ = &lock;
  }
  // Takes several locks in order of rank.
  void lock_all(std::span<const Lock*> locks);
  [[nodiscard]] bool holds(const Lock& lock) const { return lock.owner.load(std::memory_order_relaxed) == identity_; }
  void set_patience(std::chrono::microseconds patience) { patience_ = patience; }

  // Ends a command: the blocks that it freed become reusable. Until then, views of them stay valid.
  void settle() {
    if (!freed_.empty()) apply_frees();
  }
  // Take savepoints only between commands, after settle.
  [[nodiscard]] Savepoint savepoint() const { return {position(), released_.size(), taken_pages_}; }
  void roll_back(const Savepoint& savepoint);

  // Between transactions: runs `look`, which only reads, under the lock. Does nothing if the lock is not free.
  template <class Look>
  [[gnu::always_inline]] void glance(const Lock& lock, const Look& look) const {
    uint64_t owner = 0;
    if (!lock.owner.compare_exchange_strong(owner, identity_, std::memory_order_acquire)) return;
    look();
    lock.owner.store(0, std::memory_order_release);
  }
  // May throw OutOfMemory, before anything is committed.
  [[gnu::always_inline]] void commit() {
    settle();
    if (used_pool_) [[unlikely]] {
      return commit_with_pool();
    }
    truncate(start());
    end();
  }
  void abort();
  // Aborts, then takes the locks that were held and the one in conflict, in order. Throws Busy.
  void restart(const Conflict& conflict);
  // Runs `work` as a whole transaction, again after each conflict, and aborts it if it throws.
  void run(FunctionRef<void()> work);

  // Lets the rest of this transaction take some pages beyond a budget's limit.
  void allow_overdraft(bool allowed = true) { overdraft_ = allowed; }
  // The same, for one step that will free more than it takes.
  void with_overdraft(FunctionRef<void()> step);
  // Returns an extent for the caller to link into a list. Throws OutOfMemory.
  Page take_pages(const Budget& budget, uint64_t pages);
  // Returns the extents that are linked from `list.first` to the pool, at the commit.
  void release_pages(const Budget& budget, ExtentList list);
  // Counts pages against another budget from the commit on, whatever its limit.
  void transfer_pages(const Budget& from, const Budget& to, uint32_t pages);
  void free_later(const Origin& origin, Offset block) { freed_.push_back({origin, block}); }
  [[nodiscard]] bool has_pending_frees() const { return !freed_.empty(); }
  // Counts pages that free_later will release, so that a value can be replaced in a budget with no room for both.
  void expect_release(uint64_t pages) { expected_pages_ += pages; }
  // Whether a block that is allocated now may hold bytes that an abort needs.
  [[nodiscard]] bool has_reusable_blocks() const { return reusable_blocks_; }

  // Between transactions: caps the pages that the store may hold, whatever the budgets allow.
  void limit_store(uint64_t pages);
  // Between transactions: does a little of the work of returning free memory to the system. False when none is left.
  bool tidy_pool();

  // While it lives, no memory is punched, so structures may be read without their locks, as hints.
  class PeekScope {
   public:
    explicit PeekScope(const Transaction& transaction) : peeks_(transaction.slot().peeks) {
      __atomic_fetch_add(const_cast<uint32_t*>(&peeks_), 1, __ATOMIC_SEQ_CST);
    }
    PeekScope(const PeekScope&) = delete;
    PeekScope& operator=(const PeekScope&) = delete;
    ~PeekScope() { poke(peeks_, peeks_ + 1); }

   private:
    const uint32_t& peeks_;
  };

 private:
  class PoolScope;
  struct Freed {
    Origin origin;
    Offset block;
  };
  struct Released {
    const Budget* budget;
    Page first;     // 0 if the pages only change budgets
    int64_t pages;  // negative for the budget that takes them over
  };

  Transaction(const Segment& segment, uint32_t slot_index, const Descriptor* lock_file);
  static std::unique_ptr<Transaction> occupy(const Segment& segment, uint32_t slot_index, Descriptor& lock_file);
  void vacate();

  void grow_held();
  void contend(const Lock& lock);
  void wait_for(const Lock& lock, bool in_order, std::chrono::microseconds patience);
  void end() {
    for (const Lock** lock = held_.data(); lock != held_end_; ++lock)
      (*lock)->owner.store(0, std::memory_order_release);
    held_end_ = held_.data();
    reusable_blocks_ = overdraft_ = false;
  }

  void apply_frees();
  void grow() override;
  [[nodiscard]] bool admits(const Budget& budget, uint64_t pages) const;
  Page obtain(PoolScope& scope, uint32_t pages, uint64_t spare_pages);
  void commit_with_pool();
  void end_with_pool();
  void undo_to(Position position);

  const Lock** held_end_;
  uint64_t identity_;
  std::vector<const Lock*> held_;
  std::vector<Freed> freed_;
  bool used_pool_ = false;
  bool reusable_blocks_ = false;
  bool overdraft_ = false;
  const PageInfo* page_infos_;
  std::vector<Released> released_;
  uint64_t taken_pages_ = 0;
  uint64_t expected_pages_ = 0;
  std::chrono::microseconds patience_ = std::chrono::microseconds::max();
  const Segment& segment_;
  Descriptor own_lock_file_;
  const Descriptor* lock_file_;  // another transaction's, while that one recovers this slot
};

}  // namespace shmdis::shm

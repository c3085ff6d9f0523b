// How a transaction takes and releases pages, commits and aborts.
//
// The pool is shared by every partition, so its lock cannot be held for a whole transaction. Each visit to it is a
// small transaction nested at the top of the journal, committed by truncating the journal to where the visit began.
// Taking pages first pushes a Taken record and fills it in as part of the visit, so that at every instant either the
// pool has the pages or the journal says that they must go back. Releases wait for the commit, and are part of it.
#include <algorithm>
#include <functional>
#include <utility>

#include "shm/heap.h"
#include "shm/pool.h"
#include "shm/transaction.h"

namespace shmdis::shm {
namespace {

constexpr uint32_t kJournalChunkPages = 32;
constexpr uint32_t kReserveChunks = 3;
constexpr uint64_t kLeastSparePages = 64;
constexpr uint64_t kMostSparePages = 4096;
constexpr uint32_t kPunchStepPages = 512;
constexpr int kSortStepExtents = 256;
constexpr uint64_t kLeastOverdraftPages = 256;

// Warm pages that are kept however idle the store is. Without them, replacing large values would have the kernel free
// and clear as much memory again and again.
uint64_t spare_pages_of(const PoolState& state) {
  const uint64_t backed_pages = peek(state.backed_pages);
  const uint64_t used_pages = backed_pages - std::min(backed_pages, peek(state.warm.pages));
  return std::clamp(used_pages / 32, kLeastSparePages, kMostSparePages);
}

}  // namespace

class Transaction::PoolScope {
 public:
  explicit PoolScope(Transaction& transaction)
      : transaction_(transaction), pool_(transaction, transaction.segment_), start_(transaction.position()) {
    // A recovered slot may hold the lock already.
    if (!transaction.holds(state().lock)) transaction.wait_for(state().lock, true, std::chrono::microseconds::max());
    transaction.use_reserve(true);
  }
  PoolScope(const PoolScope&) = delete;
  PoolScope& operator=(const PoolScope&) = delete;
  ~PoolScope() {
    commit();
    transaction_.use_reserve(false);
    state().lock.owner.store(0, std::memory_order_release);
  }

  Pool* operator->() { return &pool_; }
  [[nodiscard]] const PoolState& state() const { return transaction_.control().pool; }

  void commit() {
    transaction_.step();
    transaction_.truncate(start_);
    transaction_.step();
  }
  // Makes the next commit that of the enclosing transaction too.
  void include_enclosing() { start_ = transaction_.start(); }

  bool sort_garbage() {
    const bool sorted = pool_.sort_garbage();
    commit();
    return sorted;
  }

  // Returns how many pages went back to the system.
  uint64_t punch(uint64_t pages) {
    uint64_t punched = 0;
    if (pages == 0 || !pool_.await_peekers()) return 0;
    while (punched < pages && state().warm.pages > 0) {
      const Pool::Range range = pool_.cool_down(static_cast<uint32_t>(pages - punched));
      commit();
      transaction_.segment_.punch(offset_of_page(range.first), range.pages * kPageBytes);
      punched += range.pages;
    }
    return punched;
  }

 private:
  Transaction& transaction_;
  Pool pool_;
  Position start_;
};

bool Transaction::admits(const Budget& budget, uint64_t pages) const {
  if (budget.used_pages + pages <= budget.limit_pages) return true;
  auto balance = static_cast<int64_t>(expected_pages_);
  for (const Released& released : released_) balance += released.budget == &budget ? released.pages : 0;
  const auto leaving = static_cast<uint64_t>(std::max<int64_t>(balance, 0));
  if (budget.used_pages + pages <= budget.limit_pages + leaving) return true;
  return overdraft_ && taken_pages_ + pages <= leaving + std::max(budget.limit_pages / 4, kLeastOverdraftPages);
}

void Transaction::with_overdraft(FunctionRef<void()> step) {
  const bool before = std::exchange(overdraft_, true);
  try {
    step();
  } catch (...) {
    overdraft_ = before;
    throw;
  }
  overdraft_ = before;
}

Page Transaction::obtain(PoolScope& scope, uint32_t pages, uint64_t spare_pages) {
  do {
    if (const Page first = scope->take_warm(pages)) return first;
  } while (scope.sort_garbage());
  // The warm extents are all too short. Trade some of them for a long one, so that the store holds no more than before.
  const uint64_t warm_pages = scope.state().warm.pages;
  scope.punch(std::min<uint64_t>(pages, warm_pages - std::min(warm_pages, spare_pages)));
  while (!scope->warm_up(pages)) {
    if (scope.punch(pages) == 0) return 0;
  }
  scope.commit();
  return scope->take_warm(pages);
}

Page Transaction::take_pages(const Budget& budget, uint64_t pages) {
  used_pool_ = true;
  const Taken& taken = note_taken(budget);
  PoolScope scope(*this);
  if (pages > page_of(kMaxMappingBytes) || !admits(budget, pages)) {
    throw OutOfMemory{&budget, taken_pages_ + pages, false};
  }
  const uint64_t room_pages = budget.limit_pages - std::min(budget.limit_pages, budget.used_pages + pages);
  const Page first = obtain(scope, static_cast<uint32_t>(pages), std::min(room_pages, budget.used_pages / 8));
  if (first == 0) throw OutOfMemory{&budget, taken_pages_ + pages, true};
  edit(budget.used_pages) += pages;
  set(taken.first, first);
  taken_pages_ += pages;
  return first;
}

void Transaction::release_pages(const Budget& budget, ExtentList list) {
  if (list.first == 0) return;
  used_pool_ = true;
  released_.push_back({&budget, list.first, list.pages});
}

void Transaction::transfer_pages(const Budget& from, const Budget& to, uint32_t pages) {
  used_pool_ = true;
  released_.push_back({&from, 0, pages});
  released_.push_back({&to, 0, -int64_t{pages}});
}

void Transaction::grow() {
  used_pool_ = true;
  Page chunk = 0;
  {
    PoolScope scope(*this);
    chunk = obtain(scope, kJournalChunkPages, kLeastSparePages);
    if (chunk == 0) {
      chunk = scope.state().reserve;
      if (chunk == 0) throw OutOfMemory{nullptr, taken_pages_ + kJournalChunkPages, true};
      set(scope.state().reserve, page_infos_[chunk].links.next);
      --edit(scope.state().reserve_chunks);
    }
    set(page_infos_[chunk].links.next, slot().journal_overflow);
    set(slot().journal_overflow, chunk);
  }
  continue_in(offset_of_page(chunk), kJournalChunkPages * kPageBytes);
}

void Transaction::apply_frees() {
  reusable_blocks_ = true;
  for (const Freed& freed : freed_) Arena(*this, freed.origin).free_now(freed.block);
  freed_.clear();
  expected_pages_ = 0;
}

void Transaction::commit_with_pool() {
  struct Chain {
    const Budget* budget;
    Page first;
    Page last;
    int64_t pages;
  };
  // One chain for each budget, so that the pool is held for only a few records.
  std::vector<Chain> chains;
  for (const auto& [budget, first, pages] : released_) {
    auto chain = std::find_if(chains.begin(), chains.end(), [b = budget](auto& c) { return c.budget == b; });
    if (chain == chains.end()) chain = chains.insert(chain, {budget});
    chain->pages += pages;
    if (first == 0) continue;
    if (chain->first == 0) {
      chain->first = chain->last = first;
    } else {
      set(page_infos_[first].partial.next, std::exchange(chain->first, first));
    }
  }
  if (!chains.empty()) {
    make_room(chains.size() * 3 * record_bytes(sizeof(uint64_t)));
    PoolScope scope(*this);
    for (const Chain& chain : chains) {
      if (chain.first != 0) scope->discard(chain.first, chain.last);
      edit(chain.budget->used_pages) -= static_cast<uint64_t>(chain.pages);
    }
    scope.include_enclosing();
  }
  truncate(start());
  end_with_pool();
}

void Transaction::end_with_pool() {
  end();
  released_.clear();
  taken_pages_ = 0;
  used_pool_ = false;
  if (const Page chunks = slot().journal_overflow; chunks != 0) {
    PoolScope scope(*this);
    scope->discard(chunks, chunks);
    set(slot().journal_overflow, 0);
  }
}

void Transaction::undo_to(Position position) {
  freed_.clear();
  expected_pages_ = 0;
  undo(position, [&](const Taken& taken, const Budget& budget) {
    PoolScope scope(*this);
    const PageInfo& info = page_infos_[taken.first];
    set(info, {.pages = info.pages});
    scope->discard(taken.first, taken.first);
    edit(budget.used_pages) -= info.pages;
    set(taken.first, 0);
  });
}

void Transaction::roll_back(const Savepoint& savepoint) {
  undo_to(savepoint.position);
  released_.resize(savepoint.released);
  taken_pages_ = savepoint.taken_pages;
}

void Transaction::abort() {
  undo_to(start());
  end_with_pool();
}

void Transaction::limit_store(uint64_t pages) {
  PoolScope scope(*this);
  set(scope.state().backed_limit_pages, pages);
}

bool Transaction::tidy_pool() {
  const PoolState& state = control().pool;
  if (peek(state.garbage) == 0 && peek(state.warm.pages) <= spare_pages_of(state) &&
      peek(state.reserve_chunks) == kReserveChunks) {
    return false;
  }
  PoolScope scope(*this);
  while (state.reserve_chunks < kReserveChunks) {
    const Page chunk = obtain(scope, kJournalChunkPages, kLeastSparePages);
    if (chunk == 0) break;
    set(page_infos_[chunk].links.next, state.reserve);
    set(state.reserve, chunk);
    ++edit(state.reserve_chunks);
    scope.commit();
  }
  int sorted = 0;
  while (sorted < kSortStepExtents && scope.sort_garbage()) ++sorted;
  if (sorted > 0) return true;
  const uint64_t surplus_pages = state.warm.pages - std::min(state.warm.pages, spare_pages_of(state));
  // A punch costs about as much for one page as for a dozen, and scattered pages need one each.
  const bool scattered = std::all_of(state.warm.bins + 16, std::end(state.warm.bins), std::logical_not());
  return scope.punch(std::min<uint64_t>(surplus_pages, scattered ? kPunchStepPages / 16 : kPunchStepPages)) > 0;
}

}  // namespace shmdis::shm

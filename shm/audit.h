#pragma once

#include <map>
#include <stdexcept>
#include <string_view>
#include <vector>

#include "shm/heap.h"

namespace shmdis::shm {

class Damage : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Accounts for every page and block of a store. Show it each heap, then each block that something refers to, then call
// finish. The first fault throws Damage. The transaction must hold every lock, the pool's included.
class Audit {
 public:
  explicit Audit(const Transaction& transaction);

  [[nodiscard]] const char* base() const { return transaction_.base(); }
  [[nodiscard]] uint64_t blocks() const { return blocks_; }
  static void require(bool condition, std::string_view fault);

  // Covers the heaps nested in it too.
  void add_heap(const Heap& heap, const Budget& budget);
  // That a block is allocated, at least this large and not yet claimed, and so safe to read.
  void require_block(Offset block, size_t size_bytes = 0) const;
  // Each allocated block must be claimed exactly once, for the heap that it came from. Returns its usable size.
  size_t claim(const Heap& heap, Offset block);
  void finish();

 private:
  void add_heap_pages(const Heap& heap);
  void add_span(Page span);
  void add_free_extents(const PoolState::FreeExtents& extents, PageInfo::State state);
  void add_unowned_list(Page first);
  const PageInfo& add_extent(Page first, PageInfo::State state, const void* owner);
  [[nodiscard]] size_t bit_of(Offset block) const { return (block - offset_of_page(first_page_)) / 4; }

  const Transaction& transaction_;
  const PageInfo* infos_;
  Page first_page_;
  std::vector<const void*> page_owners_;
  std::vector<bool> unclaimed_;  // a bit for every four bytes, set at the start of each allocated block
  std::map<const Budget*, uint64_t> budget_pages_;
  uint64_t blocks_ = 0;
  uint64_t claimed_blocks_ = 0;
};

}  // namespace shmdis::shm

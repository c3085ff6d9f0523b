#pragma once

#include "shm/size_class.h"
#include "shm/transaction.h"

namespace shmdis::shm {

// A class whose free blocks add up to `spans` whole spans or more, or 0. Without the lock, only a hint.
uint8_t sparse_class(const Heap& heap, uint32_t spans);
// The pages that would be free if each class's blocks were packed tightly. Without the lock, only a hint.
uint64_t spare_pages(const Heap& heap);

// A heap, as one transaction uses it. The transaction must hold the heap's lock. Cheap to copy.
class Arena {
 public:
  // `tally_bytes`, if given, is a shared word that follows the size of the blocks allocated and freed through here.
  Arena(Transaction& transaction, const Origin& origin, const uint64_t* tally_bytes = nullptr)
      : transaction_(&transaction), origin_(origin), tally_bytes_(tally_bytes) {}

  [[nodiscard]] Transaction& transaction() const { return *transaction_; }
  [[nodiscard]] const Origin& origin() const { return origin_; }

  // An uninitialised block, writable through Journal::fresh for the rest of the command. Throws OutOfMemory.
  [[nodiscard]] Offset allocate(size_t size_bytes) const;
  template <class T>
  [[nodiscard]] T& create() const {
    return *new (transaction_->fresh<T>(allocate(sizeof(T)))) T{};
  }
  // The block stays readable until the command ends.
  void free(Offset block) const;
  // Frees everything in constant time.
  void clear() const;

  // Makes a block that holds a heap of its own. Freeing the block frees that heap in constant time.
  [[nodiscard]] Offset allocate_heap() const;
  [[nodiscard]] Origin nested(Offset heap) const {
    return {&transaction_->at<Heap>(heap), origin_.budget, &origin_.heap->extents};
  }
  // Takes over a nested heap, or a block larger than kLargestSpanBlockBytes, from a heap on the same budget.
  void adopt(const Arena& from, Offset block) const;

  // Moves the blocks out of one span of a sparse class and releases it. `moved` must repoint whatever refers to each.
  void compact(uint8_t size_class, FunctionRef<void(Offset from, Offset to)> moved) const;
  // Returns, in order, spans whose blocks would fit in the other spans' gaps, and has those gaps used first.
  [[nodiscard]] std::vector<Page> shun_sparsest_spans() const;
  // Releases the empty spans that are kept for the next allocation. False if there were none.
  [[nodiscard]] bool release_empty_spans() const;

  void free_now(Offset block) const;

 private:
  [[nodiscard]] const PageInfo& info(Page page) const { return transaction_->page_infos()[page]; }
  [[nodiscard]] uint32_t total_pages(Page first) const;
  [[nodiscard]] Page take_extent(uint64_t pages) const;
  [[nodiscard]] Page add_span(uint8_t size_class) const;
  void attach(Page first) const;
  void detach(Page first) const;
  void release(Page first) const;
  void release_span(Page span) const;
  void count_pages(int64_t change) const;

  Transaction* transaction_;
  Origin origin_;
  const uint64_t* tally_bytes_;
};

// The heap for structures that last as long as the store. Takes its lock, which comes first in order.
inline Arena root_arena(Transaction& transaction) {
  const Control& control = transaction.control();
  transaction.lock(control.root_lock);
  return {transaction, {&control.root_heap, &control.root_budget}};
}

// The first page of the extent that holds a block.
inline Page extent_of(const PageInfo* infos, Offset block) {
  return page_of(block) - infos[page_of(block)].pages_from_first;
}

// The usable size of a block.
inline size_t block_bytes(const PageInfo* infos, Offset block) {
  const PageInfo& info = infos[extent_of(infos, block)];
  return info.size_class != 0 ? kSizeClasses[info.size_class].block_bytes : info.pages * kPageBytes;
}

}  // namespace shmdis::shm

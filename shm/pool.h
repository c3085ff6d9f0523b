#pragma once

#include "shm/journal.h"
#include "shm/segment.h"

namespace shmdis::shm {

// The pages that all heaps share. Each method is a bounded edit, made with the pool's lock held; Transaction decides
// when it commits.
//
// Released extents first go onto the garbage, a whole list at a time, which is why dropping a heap of any size is
// instant. They are later sorted one by one into bins of warm extents, merging with their neighbours. Warm extents that
// nobody wants are punched out of the file and become cold.
class Pool {
 public:
  Pool(Journal& journal, const Segment& segment)
      : journal_(journal), segment_(segment), state_(segment.control().pool), infos_(segment.page_infos()) {}

  // Returns an extent of warm pages, or 0.
  Page take_warm(uint32_t pages);
  // Backs at least this many adjacent pages and makes them warm. False if the system or the store's cap refuses.
  bool warm_up(uint32_t pages);
  // Adds lists to the garbage. They run from `first_list` to `last_list` through PageInfo::partial.next.
  void discard(Page first_list, Page last_list);
  // Sorts one extent of the garbage. False if there is none.
  bool sort_garbage();

  struct Range {
    Page first;
    uint32_t pages;
  };
  // Makes up to this many warm pages cold. The caller commits, then punches them while it still holds the lock.
  Range cool_down(uint32_t most_pages);
  // Waits briefly until nobody can still be peeking at memory that is free now. False if somebody may be.
  [[nodiscard]] bool await_peekers() const;

  static size_t bin_of(uint32_t pages);

 private:
  [[nodiscard]] const PoolState::FreeExtents& extents(PageInfo::State state) const;
  [[nodiscard]] Page find(PageInfo::State state, uint32_t pages) const;
  void mark(Range range, PageInfo::State state);
  void insert(Range range, PageInfo::State state);
  void merge_and_insert(Range range, PageInfo::State state);
  void remove(Page first);
  // Takes the front of a free extent and leaves the rest free.
  void cut(Range range);

  Journal& journal_;
  const Segment& segment_;
  const PoolState& state_;
  const PageInfo* infos_;
};

}  // namespace shmdis::shm

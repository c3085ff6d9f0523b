#include "shm/huge_pages.h"

#include <algorithm>

namespace shmdis::shm {

// A pass follows the pool's frontier. Another starts once a good share of the store is holes that were filled again.
bool HugePageMover::step() {
  const Control& control = transaction_.control();
  const uint64_t cold_pages = peek(control.pool.cold.pages);
  most_cold_pages_ = std::max(most_cold_pages_, cold_pages);
  if (next_ == 0 || most_cold_pages_ - cold_pages > peek(control.pool.backed_pages) / 8 + pages_for(kHugePageBytes)) {
    next_ = control.header.data_start;
    most_cold_pages_ = cold_pages;
  }
  if (next_ + kHugePageBytes > offset_of_page(peek(control.pool.frontier))) return false;
  const Transaction::PeekScope no_punching(transaction_);
  transaction_.segment().make_huge(next_);
  next_ += kHugePageBytes;
  return true;
}

}  // namespace shmdis::shm

#pragma once

#include "shm/transaction.h"

namespace shmdis::shm {

// Moves the parts of a store that have no holes onto huge pages, which spares nearly every lookup a walk of the page
// tables. It takes no lock and no more memory. A step may wait for the kernel to compact memory, so workers do not run
// it.
class HugePageMover {
 public:
  explicit HugePageMover(const Transaction& transaction) : transaction_(transaction) {}

  // Returns whether there is more to do now.
  bool step();

 private:
  const Transaction& transaction_;
  Offset next_ = 0;
  uint64_t most_cold_pages_ = 0;  // since this pass began
};

}  // namespace shmdis::shm

#pragma once

#include "shm/segment.h"

namespace shmdis::compat {

struct CheckReport {
  uint64_t keys;
  uint64_t blocks;
};

// Undoes the work of dead processes, then audits every structure and block of the store, holding all its locks
// meanwhile. Throws shm::Damage, or shm::Busy if a live process keeps a lock for many seconds.
CheckReport check_store(const shm::Segment& segment);

}  // namespace shmdis::compat

#pragma once

#include <chrono>

#include "partition/keyspace.h"
#include "redis-compat/config/settings.h"

namespace shmdis::rdb {

struct SnapshotOrder {
  int file;                                                               // empty, and able to seek
  uint64_t sequence;                                                      // tells this snapshot from the store's others
  std::chrono::milliseconds patience = std::chrono::milliseconds::max();  // for any one lock
};

struct WrittenSnapshot {
  uint64_t keys;
  uint64_t changes;  // count_changes at its instant
};

// Writes the whole store as it is at one instant. Runs its own transactions, and holds no lock while it writes.
// Throws std::system_error, shm::Busy, shm::OutOfMemory or partition::Snapshot::Cancelled.
WrittenSnapshot write_snapshot(partition::Keyspace& keyspace, const compat::Settings& settings,
                               const SnapshotOrder& order);

// A number that rises with each change to what a snapshot holds. Takes no lock.
uint64_t count_changes(partition::Keyspace& keyspace);

}  // namespace shmdis::rdb

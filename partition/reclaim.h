// Small steps that give memory back without losing anything. Each runs its own transaction, and may throw shm::Busy.
#pragma once

#include "partition/keyspace.h"

namespace shmdis::partition {

// Without the lock, only a hint.
inline bool has_due_keys(const Partition& partition, const Keyspace& keyspace, uint32_t kept_ms = 0) {
  return partition.data.table.earliest_deadline() < keyspace.now_ms() - kept_ms &&
         keyspace.deadlines() == Deadlines::enforced;
}

struct SweepResult {
  size_t examined;
  size_t expired;
};
// Removes the expired keys of the next table segment that may have any, but for those that expired in the last
// `kept_ms`.
SweepResult sweep_step(Keyspace& keyspace, const Database& database, const Partition& partition, uint32_t kept_ms = 0);
// The same, as part of a transaction that holds the partition.
SweepResult sweep_segment(Keyspace& keyspace, const Database& database, const Partition& partition, size_t most_keys,
                          uint32_t kept_ms = 0);

// Frees a span of entries, if some size has at least this many spans' worth of free blocks. False if none has.
bool compact_step(Keyspace& keyspace, const Database& database, const Partition& partition, uint32_t free_spans);

// Frees the spans, and the table, that are kept although they are empty. False if there were none.
bool release_empty_memory(Keyspace& keyspace, const Database& database, const Partition& partition);

}  // namespace shmdis::partition

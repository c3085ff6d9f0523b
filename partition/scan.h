// Walks over the keys of a database. Each locks the partitions that it reads, and passes over expired keys.
#pragma once

#include <optional>

#include "partition/keyspace.h"

namespace shmdis::partition {

// The visitor must not change the database.
using EntryVisitor = FunctionRef<void(const Entry&)>;

// Visits about `count` keys and returns the cursor to go on from, or 0 at the end. Starting from 0, every key that
// stays in the database is visited once, or twice if a repartitioning begins meanwhile. A cursor is below 2^53, and any
// number is a harmless one.
uint64_t scan(Keyspace& keyspace, const Database& database, uint64_t cursor, size_t count, EntryVisitor visit);
// The same for the keys that belong in one partition, which must be locked, with the view up to date.
uint64_t scan_partition(Keyspace& keyspace, const Database& database, uint32_t index, uint64_t cursor, size_t count,
                        EntryVisitor visit);

// Removes the expired keys that it meets. Null if the database is empty.
const Entry* random_entry(Keyspace& keyspace, const Database& database);

// Counts expired keys that are still held, as Redis does.
uint64_t count_keys(Keyspace& keyspace, const Database& database);

// Figures that are read without locks, so they need not be of one instant.
struct Census {
  uint64_t keys;
  uint64_t keys_with_deadline;
  uint64_t keys_with_part_deadline;
  uint64_t hits;
  uint64_t misses;
  uint64_t changes;
  uint64_t expired;
  uint64_t expired_parts;
  uint64_t evicted;
};
Census take_census(const Database& database);

// The mean time to live of a sample of the keys that have one, or 0.
int64_t sample_mean_ttl_ms(Keyspace& keyspace, const Database& database);

}  // namespace shmdis::partition

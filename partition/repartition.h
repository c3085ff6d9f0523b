// Changing where a database's keys belong, while it is in use.
//
// A change takes constant time: the old routing joins the layout's earlier ones, and lookups try them all. Small steps
// then walk each partition and move the keys, with their notes, that belong elsewhere. Each step is a transaction, and
// anyone can take the next. The last one forgets the earlier routings.
#pragma once

#include "partition/keyspace.h"

namespace shmdis::partition {

// Takes the locks that changing a Dictionary needs. Throws UnopenedDatabase if it lacks room for this many partitions.
void lock_for_change(Keyspace& keyspace, const Database& database, uint32_t partition_count = 0);
// After changing a Dictionary: has every thread look at it again, and brings this one's view up to date.
void publish_change(Keyspace& keyspace, const Database& database);

// Runs `work` as a whole transaction, and again each time that a database has had to be opened or enlarged for it.
void transact_opening(Keyspace& keyspace, FunctionRef<void()> work);

// As many as its budget can make use of.
uint64_t most_partitions(const Database& database);
// Throws Refused.
void require_room_for_partitions(const Database& database, uint32_t partition_count);

// Inside a transaction. Another change may still be under way. Throws Refused or UnopenedDatabase.
void start_repartitioning(Keyspace& keyspace, const Database& database, const Routing& goal);
// Runs its own transactions. False if there is nothing to do, or it is being held still. Throws Busy or OutOfMemory.
bool repartition_step(Keyspace& keyspace, const Database& database);

// From the next time that this thread has held a partition's lock until it lets go or its slot is recovered, no key
// moves into or out of that partition, so walking Partition::data of each partition meets every key once. Walk by
// index, since a database may still move to another array, or gain partitions. There is one holder at a time.
void hold_repartitioning(Keyspace& keyspace, bool held);

// For Keyspace::swap, once two databases have each other's keys.
void exchange_layouts(Keyspace& keyspace, const Database& first, const Database& second);

// Removes the keys that belong in one partition, which must be locked, with the view up to date. Takes constant time
// unless the database is being repartitioned.
void flush_partition(Keyspace& keyspace, const Database& database, uint32_t index);

}  // namespace shmdis::partition

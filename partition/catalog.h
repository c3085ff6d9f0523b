// The shared structures that hold keys.
#pragma once

#include "partition/key.h"
#include "partition/policy.h"
#include "shm/table.h"

namespace shmdis::partition {

inline constexpr uint32_t kMostDatabases = 16384;
inline constexpr uint32_t kMostPartitions = 1024;
// A database that no client can select. It holds the server's own state, outside maxmemory.
inline constexpr uint32_t kSystemDatabase = kMostDatabases;

// A budget and what to do when it is spent. The settings are hints: they are poked, and read without a lock.
struct Account {
  alignas(shm::kCacheLineBytes) shm::Budget budget;
  Policy policy;
  uint32_t samples;
  uint32_t lfu_log_factor;
  uint32_t lfu_decay_minutes;
  uint64_t crowded_pages;  // past this, a write makes room before it starts
};

// Keys and their values. All zeros is an empty space.
struct Space {
  shm::Table table;
  uint64_t part_deadline_keys;       // keys with a deadline on a part of their value
  uint64_t only_part_deadline_keys;  // those of them that have none of their own
  shm::Heap entries;                 // every small block here is an Entry, so compaction can move it
  shm::Heap nodes;                   // the table's blocks, and bodies
};

struct alignas(shm::kCacheLineBytes) Partition {
  shm::Lock lock;
  int64_t last_time_ms;  // no transaction here sees an earlier time
  // Not journalled.
  uint64_t hits;
  uint64_t misses;
  uint64_t changes;
  uint64_t has_notes;  // whether `notes` may hold anything; a copy that saves writers a cache line

  alignas(shm::kCacheLineBytes) Space data;
  // Who watches, waits for or caches each key. They stay in place when the data is flushed or swapped.
  Space notes;
  uint64_t expired;
  uint64_t expired_parts;
  uint64_t evicted;
  uint64_t sweep_position;
  uint64_t tracked_keys;  // those with a note from a client that caches them
  uint64_t tracking_notes;
};

// The partitions follow it in the same block.
struct alignas(shm::kCacheLineBytes) Dictionary {
  shm::Offset account;
  uint32_t partition_count;
};

// The store's root, under Control::root_lock.
struct Catalog {
  // A database's Dictionary is made on first use and never moves. Its page is shifted left by one, and the low bit is
  // set once the transaction that made it has committed, so that it can be read without the lock.
  static constexpr uint32_t kPublished = 1;

  Account main;
  Account system;
  shm::Offset server;  // the first structure of the layer above
  uint32_t partition_count;
  uint32_t database_end;  // no database from here up to the system's has been used
  uint32_t dictionaries[kMostDatabases + 1];
};

// A thread's view of a dictionary.
struct Database {
  const Partition* partitions;
  const Account* account;
  uint64_t reciprocal;  // of partition_count, to divide by multiplying
  uint32_t partition_count;
  uint32_t index;

  [[nodiscard]] const Partition* begin() const { return partitions; }
  [[nodiscard]] const Partition* end() const { return partitions + partition_count; }
  [[nodiscard]] uint32_t partition_index(const Key& key) const {
    return key.slot() - static_cast<uint32_t>(key.slot() * reciprocal >> 32) * partition_count;
  }
  [[nodiscard]] const Partition& route(const Key& key) const { return partitions[partition_index(key)]; }
};

// Enough partitions that workers seldom meet, and few enough that their half-filled pages cost little of the budget.
uint32_t partitions_for_budget(uint64_t budget_bytes);

// The store's catalog, or null in a new store. Takes the root lock.
const Catalog* find_catalog(shm::Transaction& transaction);
// The same, made if need be with this many partitions in each database. Runs its own transaction.
const Catalog& open_catalog(shm::Transaction& transaction, uint32_t partition_count);
// Makes a database's dictionary if it has none. Runs its own transaction.
void create_dictionary(shm::Transaction& transaction, const Catalog& catalog, uint32_t index);

struct Limits {
  uint64_t limit_bytes;
  Policy policy = Policy::noeviction;
  uint32_t samples = 5;
  uint32_t lfu_log_factor = 10;
  uint32_t lfu_decay_minutes = 1;
};
uint64_t crowded_pages_for(uint64_t limit_pages, Policy policy);
void set_limits(const Account& account, const Limits& limits);

}  // namespace shmdis::partition

// The shared structures that hold keys.
#pragma once

#include "partition/policy.h"
#include "partition/routing.h"
#include "shm/table.h"

namespace shmdis::partition {

inline constexpr uint32_t kMostDatabases = 16384;
// A database that no client can select. It holds the server's own state, outside maxmemory.
inline constexpr uint32_t kSystemDatabase = kMostDatabases;
inline constexpr size_t kMostNameBytes = 128;
// A database's locks rank after those of the databases before it, and every partition's is below kRankEnd.
inline constexpr uint64_t kRanksPerDatabase = uint64_t{2} * kMostPartitions;
inline constexpr uint64_t kRankEnd = (kSystemDatabase + 2) * kRanksPerDatabase;

// A budget and what to do when it is spent. The settings are hints: they are poked, and read without a lock.
struct Account {
  alignas(shm::kCacheLineBytes) shm::Budget budget;
  Policy policy;
  uint32_t samples;
  uint32_t lfu_log_factor;
  uint32_t lfu_decay_minutes;
  uint64_t crowded_pages;    // past this, a write makes room before it starts
  uint32_t kept_expired_ms;  // for this long, an expired key is left for whoever meets it or needs its memory
};

// Keys and their values. All zeros is an empty space.
struct Space {
  shm::Table table;
  uint64_t part_deadline_keys;       // keys with a deadline on a part of their value
  uint64_t only_part_deadline_keys;  // those of them that have none of their own
  shm::Heap entries;                 // every small block here is an Entry, so compaction can move it
  shm::Heap nodes;                   // the table's blocks, and bodies

  [[nodiscard]] uint32_t pages() const { return shm::peek(entries.extents.pages) + shm::peek(nodes.extents.pages); }
  // The mean size of its entries, or 0 while it has too few to tell. Without the lock, only a hint.
  [[nodiscard]] size_t typical_entry_bytes() const {
    const uint64_t count = table.size();
    return count < 128 ? 0 : shm::peek(entries.extents.pages) * shm::kPageBytes / count;
  }
  // What it held before is the caller's to dispose of.
  void assign(shm::Transaction& transaction, const Space& other) const;
};

// The store's last snapshot; see snapshot.h. The first three change under all the locks.
struct SnapshotState {
  uint64_t walker;  // the identity of its transaction
  int64_t time_ms;
  uint64_t most_preserved_bytes;  // in each partition
  // Not journalled.
  mutable std::atomic<uint64_t> calls;  // rises when a partition needs the walker
  uint64_t cancelled;
  uint64_t has_marks;
};

struct alignas(shm::kCacheLineBytes) Partition {
  static constexpr uint64_t kRetired = UINT64_MAX;
  struct Saving {
    uint64_t unsaved_positions;  // from the walker's cursor to the end of the table
    uint64_t read_digest;        // of the key that the walker is reading, with its low bit set
    uint64_t wanted_digest;      // of a key that a writer waits for; not journalled
    uint64_t preserved_bytes;
    Space preserved;

    [[nodiscard]] bool is_ahead(uint64_t digest) const {
      return shm::Table::kEnd - (digest >> 32) <= unsaved_positions;
    }
    [[nodiscard]] bool is_being_read(uint64_t digest) const { return read_digest == (digest | 1); }
    [[nodiscard]] bool is_crowded(const SnapshotState& state) const {
      return shm::peek(preserved_bytes) > state.most_preserved_bytes / 4;
    }
  };

  shm::Lock lock;
  uint64_t version;      // a copy of Dictionary::version, or kRetired once its array has a successor
  int64_t last_time_ms;  // no transaction here sees an earlier time
  // Not journalled.
  uint64_t hits;
  uint64_t misses;
  uint64_t changes;
  // Journalled copies that save writers a cache line.
  uint32_t has_notes;  // whether `notes` may hold anything
  uint32_t in_snapshot;

  alignas(shm::kCacheLineBytes) Space data;
  // Who watches, waits for or caches each key. They stay in place when the data is flushed or swapped.
  Space notes;
  uint64_t expired;
  uint64_t expired_parts;
  uint64_t evicted;
  uint64_t sweep_position;
  uint64_t tracked_keys;  // those with a note from a client that caches them
  uint64_t tracking_notes;
  uint64_t move_position;  // while repartitioning, the keys and notes before this position all belong here
  Saving saving;
};
static_assert(offsetof(Partition, data) == shm::kCacheLineBytes);

// The partitions follow it in the same block. A database that outgrows an array moves to a larger one. The old one is
// left empty but never freed, since a thread may yet lock one of its partitions.
struct alignas(shm::kCacheLineBytes) PartitionArray {
  shm::Offset successor;
  uint32_t capacity;  // a power of two

  [[nodiscard]] const Partition* begin() const { return reinterpret_cast<const Partition*>(this + 1); }
  [[nodiscard]] const Partition* end() const { return begin() + capacity; }
};

// What a database has counted since it was made.
struct Tally {
  uint64_t hits;
  uint64_t misses;
  uint64_t expired;
  uint64_t evicted;
};

// A database. It changes only under the root lock and all its partitions' locks, so any one of them is enough to read
// it.
struct alignas(shm::kCacheLineBytes) Dictionary {
  Account own_account;  // in use while it has a name
  shm::Offset account;
  uint64_t version;          // tells threads that their views are out of date
  uint64_t last_version;     // not journalled, so that the version of a change that was undone is never used again
  shm::Offset known_array;   // not journalled: the current array or an earlier one, safe to read without a lock
  uint32_t partition_count;  // in use
  shm::Offset layout;        // serialized, in the root heap; 0 while all keys are simply hashed
  uint64_t layout_bytes;
  Tally tally_when_named;
  uint8_t name_size;
  char name[kMostNameBytes];
  PartitionArray first_array;
};

// The store's root, under Control::root_lock.
struct Catalog {
  // A database's Dictionary is made on first use and never moves. Its page is shifted left by one, and the low bit is
  // set once the transaction that made it has committed, so that it can be read without the lock.
  static constexpr uint32_t kPublished = 1;

  Account main;
  Account system;
  SnapshotState snapshot;
  shm::Offset server;        // the first structure of the layer above
  uint64_t named_pages;      // the limits of all named dictionaries together
  uint64_t movers_held_by;   // the identity of the transaction that holds repartitioning still, or 0
  uint32_t partition_count;  // for a database that is first used
  uint32_t database_end;     // no database from here up to the system's has been used
  uint32_t dictionaries[kMostDatabases + 1];
  // Not journalled, and under no lock.
  alignas(shm::kCacheLineBytes) mutable std::atomic<uint64_t> last_lock_token;
  mutable std::atomic<uint64_t> unkeyed_changes;  // to what a snapshot carries besides keys
};

// A thread's view of a dictionary. It may be out of date until Keyspace has locked one of its partitions for it, which
// brings it up to date in place. It then holds until the transaction ends.
struct Database {
  const Partition* partitions;
  const Account* account;
  uint64_t reciprocal;  // of partition_count, to divide by multiplying
  uint32_t partition_count;
  uint32_t index;
  uint64_t version;
  bool plain;  // every key is in the partition that its slot gives
  const Layout* layout;
  const Dictionary* dictionary;
  std::string_view name;  // empty for a database that shares the main account

  // Every key and note is in one of these, also while it is being repartitioned.
  [[nodiscard]] const Partition* begin() const { return partitions; }
  [[nodiscard]] const Partition* end() const { return partitions + partition_count; }
  // Includes the partitions that are not in use.
  [[nodiscard]] const PartitionArray& array() const { return reinterpret_cast<const PartitionArray*>(partitions)[-1]; }
  // Of its keys, not its notes.
  [[nodiscard]] uint32_t pages() const;
  [[nodiscard]] bool moving() const { return !plain && layout->moving(); }

  // Where a key belongs. Keyspace::locate says where it is.
  [[nodiscard]] uint32_t partition_index(const Key& key) const {
    if (!plain) [[unlikely]] {
      return layout->routing.partition_of(key);
    }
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
// Gives a database room for this many partitions. Runs its own transaction.
void reserve_partitions(shm::Transaction& transaction, const Dictionary& dictionary, uint32_t partition_count);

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

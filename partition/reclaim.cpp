#include "partition/reclaim.h"

namespace shmdis::partition {
namespace {

// Few enough that a step fits in the journal that each slot always has.
constexpr size_t kMostSweptKeys = 96;
constexpr size_t kMostSweptParts = 64;

}  // namespace

SweepResult sweep_segment(Keyspace& keyspace, const Database& database, const Partition& partition, size_t most_keys,
                          uint32_t kept_ms) {
  shm::Transaction& transaction = keyspace.transaction();
  const shm::Table& table = partition.data.table;
  std::vector<shm::Offset> due;
  const auto deadline_of = [&](shm::Offset entry) { return keyspace.entry_at(entry).first_deadline_ms(); };
  const shm::Table::Sweep sweep =
      table.sweep(transaction, partition.sweep_position, keyspace.now_ms() - kept_ms, most_keys, deadline_of, due);
  transaction.set(partition.sweep_position, sweep.position % shm::Table::kEnd);
  SweepResult result{sweep.examined, due.size()};
  for (const shm::Offset offset : due) {
    const Item item = keyspace.item_at(database, partition, partition.data, offset);
    if (const Entry* left = keyspace.expire(item, kMostSweptParts)) {
      const shm::Offset block = transaction.offset_of(left);
      table.replace(transaction, item.key().digest, block, block, left->first_deadline_ms());
      if (left->first_deadline_ms() < keyspace.now_ms()) result.expired += kMostSweptKeys;
    }
  }
  return result;
}

SweepResult sweep_step(Keyspace& keyspace, const Database& database, const Partition& partition, uint32_t kept_ms) {
  SweepResult result{};
  keyspace.transact([&] {
    keyspace.lock(database, partition);
    result = sweep_segment(keyspace, database, partition, kMostSweptKeys, kept_ms);
  });
  return result;
}

bool compact_step(Keyspace& keyspace, const Database& database, const Partition& partition, uint32_t free_spans) {
  const Space& space = partition.data;
  if (shm::sparse_class(space.entries, free_spans) == 0) return false;
  shm::Transaction& transaction = keyspace.transaction();
  transaction.run([&] {
    keyspace.lock(database, partition);
    const uint8_t size_class = shm::sparse_class(space.entries, free_spans);
    if (size_class == 0) return;
    const auto repoint = [&](shm::Offset from, shm::Offset to) {
      space.table.replace(transaction, keyspace.hasher()(to), from, to, keyspace.entry_at(to).first_deadline_ms());
    };
    shm::Arena(transaction, {&space.entries, &database.account->budget}).compact(size_class, repoint);
  });
  return true;
}

bool release_empty_memory(Keyspace& keyspace, const Database& database, const Partition& partition) {
  const Space& space = partition.data;
  const bool emptied = space.table.size() == 0 && shm::peek(space.nodes.extents.pages) != 0;
  if (!emptied && shm::sparse_class(space.entries, 1) == 0 && shm::sparse_class(space.nodes, 1) == 0) return false;
  shm::Transaction& transaction = keyspace.transaction();
  bool released = false;
  transaction.run([&] {
    keyspace.lock(database, partition);
    released = space.table.size() == 0;
    if (released) return keyspace.clear(space, database.account->budget);
    for (const shm::Heap* heap : {&space.entries, &space.nodes}) {
      released |= shm::Arena(transaction, {heap, &database.account->budget}).release_empty_spans();
    }
  });
  return released;
}

}  // namespace shmdis::partition

// What writers do for a snapshot.
#include "partition/snapshot.h"

namespace shmdis::partition {
namespace {

constexpr size_t kMostPreservedValueBytes = 64 * 1024;

bool is_ahead_of_walker(const Item& item) {
  return item && item.is_data() && item.entry().saved == 0 && item.partition().saving.is_ahead(item.key().digest);
}

bool is_vacated(const shm::Journal& journal, uint64_t identity) {
  return shm::peek(journal.control().slots[identity % shm::kSlots].identity) != identity;
}

bool copy_aside(const Item& item) {
  Keyspace& keyspace = item.keyspace();
  const SnapshotState& state = keyspace.catalog().snapshot;
  const Partition& partition = item.partition();
  const Partition::Saving& saving = partition.saving;
  const size_t size_bytes = item.memory_bytes();
  if (saving.is_being_read(item.key().digest) || size_bytes > kMostPreservedValueBytes ||
      saving.preserved_bytes >= state.most_preserved_bytes) {
    return false;
  }
  Item copy(keyspace, item.database(), partition, saving.preserved, item.key(), nullptr);
  copy.copy_from(item);
  copy.set_access(item.entry().access);
  const bool was_crowded = saving.is_crowded(state);
  keyspace.transaction().edit(saving.preserved_bytes) += size_bytes;
  if (!was_crowded && saving.is_crowded(state)) ++state.calls;
  return true;
}

}  // namespace

void preserve_for_snapshot(const Item& item) {
  if (!is_ahead_of_walker(item)) return;
  Keyspace& keyspace = item.keyspace();
  const SnapshotState& state = keyspace.catalog().snapshot;
  if (is_vacated(keyspace.transaction(), state.walker))
    return wait_for_snapshot(keyspace.transaction(), item.partition());
  const auto call_walker = [&] {
    shm::poke(item.partition().saving.wanted_digest, item.key().digest);
    ++state.calls;
    wait_for_snapshot(keyspace.transaction(), item.partition());
  };
  try {
    copy_aside(item) ? mark_for_snapshot(item) : call_walker();
  } catch (const shm::OutOfMemory&) {
    call_walker();
    throw;  // the half-made copy must still be undone
  }
}

void mark_for_snapshot(const Item& item) {
  if (is_ahead_of_walker(item)) item.keyspace().transaction().edit(item.entry()).saved = 1;
}

// If the walker is dead, this ends the partition's part in its snapshot.
void wait_for_snapshot(shm::Transaction& transaction, const Partition& partition) {
  if (partition.in_snapshot == 0) return;
  const uint64_t walker = transaction.at<Catalog>(transaction.control().root).snapshot.walker;
  const auto slot = static_cast<uint32_t>(walker % shm::kSlots);
  if (!is_vacated(transaction, walker) && !transaction.recover(slot)) throw shm::Busy{slot};
  transaction.set(partition.in_snapshot, 0);
  transaction.set(partition.saving.unsaved_positions, 0);
}

void cancel_snapshot(const Catalog& catalog) { shm::poke(catalog.snapshot.cancelled, 1); }

}  // namespace shmdis::partition

#include "partition/slot_walk.h"

namespace shmdis::partition {

std::vector<uint32_t> partitions_holding(const Database& database, const SlotSet& slots) {
  std::vector<uint32_t> indexes;
  for (uint32_t index = 0; index < database.partition_count; ++index) {
    bool holds = !database.plain;
    for (uint32_t slot = index; !holds && slot < kSlotCount; slot += database.partition_count) holds = slots[slot];
    if (holds) indexes.push_back(index);
  }
  return indexes;
}

bool SlotWalk::step(Keyspace& keyspace, const Database& database, size_t count, EntryVisitor visit) {
  if (!version_) {
    keyspace.refresh(database);
    version_ = database.version;
    partitions_ = partitions_holding(database, *slots_);
  }
  if (partitions_.empty()) return false;
  if (!everywhere_) {
    everywhere_ = !database.plain || database.version != version_ ||
                  !keyspace.lock(database, database.partitions[partitions_.back()]);
    if (everywhere_) cursor_ = 0;
  }
  const auto visit_if_wanted = [&](const Entry& entry) {
    if ((*slots_)[slot_of(entry.key())]) visit(entry);
  };
  if (everywhere_) {
    cursor_ = scan(keyspace, database, cursor_, count, visit_if_wanted);
    if (cursor_ == 0) partitions_.clear();
  } else {
    cursor_ = scan_partition(keyspace, database, partitions_.back(), cursor_, count, visit_if_wanted);
    if (cursor_ == 0) partitions_.pop_back();
  }
  return !partitions_.empty();
}

}  // namespace shmdis::partition

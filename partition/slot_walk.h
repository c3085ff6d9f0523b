#pragma once

#include <bitset>

#include "partition/scan.h"

namespace shmdis::partition {

using SlotSet = std::bitset<kSlotCount>;

// The indexes of the partitions that may have keys of these slots. The view must be up to date.
std::vector<uint32_t> partitions_holding(const Database& database, const SlotSet& slots);

// Visits the keys of some slots, reading each partition that has any of them once. It may span transactions, and then
// meets every key that stays, a second time only if a repartitioning begins. Copy it to take a step that may be undone.
class SlotWalk {
 public:
  // The slots are borrowed.
  explicit SlotWalk(const SlotSet& slots) : slots_(&slots) {}

  // Reads about `count` keys, of any slot. False at the end.
  bool step(Keyspace& keyspace, const Database& database, size_t count, EntryVisitor visit);

 private:
  const SlotSet* slots_;
  std::optional<uint64_t> version_;  // of the layout for which `partitions_` was made
  std::vector<uint32_t> partitions_;
  bool everywhere_ = false;
  uint64_t cursor_ = 0;
};

}  // namespace shmdis::partition

#pragma once

#include <unordered_map>
#include <vector>

#include "partition/keyspace.h"

namespace shmdis::partition {

// Turns the gaps among small bodies into whole pages. Nothing leads from a block to its key, so a pass picks the spans
// to empty, then walks the partition's keys and copies each body that has a block in one of them.
//
// Each call runs its own transaction, and may throw shm::Busy.
class BodyCompactor {
 public:
  explicit BodyCompactor(Keyspace& keyspace) : keyspace_(keyspace) {}

  // Begins a pass, dropping any other, if it could free one page in `share` of the partition's.
  bool start(const Database& database, const Partition& partition, uint32_t share);
  // False once the pass is over.
  bool step();

 private:
  void move_bodies();

  Keyspace& keyspace_;
  const Database* database_ = nullptr;
  const Partition* partition_ = nullptr;
  std::vector<shm::Page> doomed_spans_;
  uint64_t position_ = shm::Table::kEnd;
  std::unordered_map<const Partition*, uint64_t> stuck_pages_;  // what the last pass failed to free
};

}  // namespace shmdis::partition

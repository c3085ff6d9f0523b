#pragma once

#include <chrono>

#include "partition/evictor.h"

namespace shmdis::partition {

// The work that nobody asks for: expiring keys, compacting, repartitioning, meeting a lowered limit and returning
// memory to the system. Several housekeepers share it, each taking every `shares`-th partition.
class Housekeeper {
 public:
  Housekeeper(Keyspace& keyspace, Evictor& evictor, uint32_t share, uint32_t shares)
      : keyspace_(keyspace), evictor_(evictor), compactor_(keyspace), share_(share), shares_(shares) {}

  // Works for about this long at most. Returns whether there is more that is worth doing soon.
  bool work(std::chrono::microseconds slice);

 private:
  using Deadline = std::chrono::steady_clock::time_point;

  bool meet_limit(const Account& account);
  bool repartition(const Database& database);
  bool tend_partitions(Deadline deadline);

  Keyspace& keyspace_;
  Evictor& evictor_;
  BodyCompactor compactor_;
  uint32_t share_;
  uint32_t shares_;
  size_t next_ = 0;
};

}  // namespace shmdis::partition

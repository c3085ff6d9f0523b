#pragma once

#include <vector>

#include "partition/keyspace.h"

namespace shmdis::partition {

// Makes room in an account: by removing expired keys, by compacting, and then by evicting as its policy allows. What a
// transaction frees is of no use until it commits, so this runs between transactions.
//
// Victims are chosen a few dozen at a time, as the worst of a sample drawn from all the account's databases and
// partitions in proportion to their keys. That ranks better than picking the worst of each few samples, and the
// sample's cache misses overlap.
class Evictor {
 public:
  explicit Evictor(Keyspace& keyspace) : keyspace_(keyspace) {}

  // Works until the account uses no more than this, or it has evicted `most_keys`. False if nothing more can be freed.
  // Throws shm::Busy.
  bool shrink(const Account& account, uint64_t goal_pages, size_t most_keys = SIZE_MAX);

 private:
  struct Place {
    const Database* database;
    const Partition* partition;
  };
  struct Victim {
    Place place;
    uint64_t hash;
    shm::Offset entry;
    uint64_t score;  // the highest goes first
    uint32_t access;
  };

  void list_places(const Account& account);
  bool reclaim(const Account& account, uint64_t goal_pages, bool thorough);
  bool choose_victims(const Account& account);
  void sample(const Account& account, Place place, size_t count);
  void evict(const Account& account, const Victim& victim);

  Keyspace& keyspace_;
  std::vector<Place> places_;
  std::vector<Victim> victims_;
  std::vector<shm::Offset> sampled_;
  const Account* victims_account_ = nullptr;
  Policy victims_policy_ = Policy::noeviction;
};

}  // namespace shmdis::partition

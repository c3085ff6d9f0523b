#pragma once

#include <vector>

#include "partition/body_compactor.h"

namespace shmdis::partition {

// Makes room in an account: by removing expired keys, by compacting, and then by evicting as its policy allows. What a
// transaction frees is of no use until it commits, so this runs between transactions.
//
// Victims are chosen a few dozen at a time, as the worst of a sample drawn from all the account's databases and
// partitions in proportion to their keys. That ranks better than picking the worst of each few samples, and the
// sample's cache misses overlap.
//
// Budgets count pages, and the blocks of small bodies share pages. Evicting such keys leaves gaps that new bodies can
// fill, and that are worth compacting only once there are many. So only `shrink` insists on pages. The other two also
// stop once they have made enough gaps. All three throw shm::Busy.
class Evictor {
 public:
  explicit Evictor(Keyspace& keyspace) : keyspace_(keyspace), compactor_(keyspace) {}

  // Works until the account uses no more than this, or it has evicted `most_keys`. False if nothing more can be freed.
  bool shrink(const Account& account, uint64_t goal_pages, size_t most_keys = SIZE_MAX);
  // For a write that ran out of memory, and would fit in an account of this size. Returns whether to try it again. Each
  // earlier attempt doubles the gaps that count as enough.
  bool make_room(const Account& account, uint64_t goal_pages, unsigned earlier_attempts);
  // For a write that finds the account past Account::crowded_pages. Meets the limit if that can be done.
  void make_room_ahead(const Account& account);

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

  bool work(const Account& account, uint64_t goal_pages, size_t most_keys, uint64_t enough_gap_bytes);
  void list_places(const Account& account);
  bool reclaim(const Account& account, uint64_t goal_pages, bool thorough);
  void compact_bodies(Place place);
  bool choose_victims(const Account& account);
  void sample(const Account& account, Place place, size_t count);
  void evict(const Account& account, const Victim& victim);

  Keyspace& keyspace_;
  BodyCompactor compactor_;
  std::vector<Place> places_;
  std::vector<Victim> victims_;
  std::vector<shm::Offset> sampled_;
  uint64_t gap_bytes_ = 0;  // of the bodies that the current call has evicted
  const Account* victims_account_ = nullptr;
  Policy victims_policy_ = Policy::noeviction;
};

}  // namespace shmdis::partition

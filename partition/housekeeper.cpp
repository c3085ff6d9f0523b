#include "partition/housekeeper.h"

#include "partition/reclaim.h"
#include "partition/repartition.h"

namespace shmdis::partition {
namespace {

constexpr size_t kEvictionStepKeys = 256;
// Gaps up to this size are left for new keys to fill.
constexpr uint32_t kToleratedFreeSpans = 4;
constexpr uint32_t kToleratedGapShare = 8;
// A sweep that finds fewer expired keys than one in this many is not worth hurrying.
constexpr size_t kWorthwhileSweepShare = 16;

}  // namespace

bool Housekeeper::work(std::chrono::microseconds slice) {
  const Deadline deadline = std::chrono::steady_clock::now() + slice;
  const auto in_time = [&] { return std::chrono::steady_clock::now() < deadline; };
  keyspace_.read_clock();
  try {
    bool more = false;
    if (share_ == 0) {
      const std::vector<const Database*> databases = keyspace_.databases();
      do {
        more = meet_limit(keyspace_.catalog().main);
        for (const Database* database : databases) {
          if (database->account != &keyspace_.catalog().main) more |= meet_limit(*database->account);
          more |= repartition(*database);
        }
        more |= keyspace_.transaction().tidy_pool();
      } while (more && in_time());
    }
    return tend_partitions(deadline) || more;
  } catch (const shm::Busy&) {
    return false;
  } catch (const shm::OutOfMemory&) {
    return false;
  }
}

bool Housekeeper::meet_limit(const Account& account) {
  return account.policy != Policy::noeviction && shm::peek(account.budget.used_pages) > account.budget.limit_pages &&
         evictor_.shrink(account, account.crowded_pages, kEvictionStepKeys);
}

// In a full store it must not keep the rest from running, since that is what frees memory.
bool Housekeeper::repartition(const Database& database) {
  try {
    return repartition_step(keyspace_, database);
  } catch (const shm::OutOfMemory&) {
    return false;
  }
}

// Takes one step in each partition in turn, so that none is held for long, until a whole round finds nothing to do.
bool Housekeeper::tend_partitions(Deadline deadline) {
  std::vector<std::pair<const Database*, const Partition*>> places;
  for (const Database* database : keyspace_.databases()) {
    for (uint32_t index = 0; index < database->partition_count; ++index) {
      if ((database->index + index) % shares_ == share_) places.emplace_back(database, database->partitions + index);
    }
  }
  size_t examined = 0;
  size_t gained = 0;
  for (size_t idle = 0; idle < places.size(); ++idle) {
    const auto [database, partition] = places[++next_ % places.size()];
    const uint32_t kept_ms = shm::peek(database->account->kept_expired_ms);
    if (has_due_keys(*partition, keyspace_, kept_ms)) {
      const SweepResult swept = sweep_step(keyspace_, *database, *partition, kept_ms);
      examined += swept.examined;
      gained += swept.expired;
    } else if (compact_step(keyspace_, *database, *partition, kToleratedFreeSpans) ||
               release_empty_memory(keyspace_, *database, *partition) || compactor_.step() ||
               compactor_.start(*database, *partition, kToleratedGapShare)) {
      gained += kEvictionStepKeys;
    } else {
      continue;
    }
    idle = SIZE_MAX;
    if (std::chrono::steady_clock::now() >= deadline) return gained * kWorthwhileSweepShare >= examined;
  }
  return false;
}

}  // namespace shmdis::partition

#include "partition/evictor.h"

#include <algorithm>

#include "partition/reclaim.h"

namespace shmdis::partition {
namespace {

constexpr size_t kVictimsAtOnce = 48;
constexpr size_t kSampleRunKeys = 32;
// A few large keys are worth a closer look than the sample count asks for.
constexpr uint64_t kLeastSampleShare = 32;
constexpr uint32_t kGapShareWhenFull = 32;
constexpr unsigned kMostDoublings = 22;
// After this many samples with no victim in them, the keys are taken to be all locks.
constexpr unsigned kMostBarrenSamples = 64;

bool volatile_only(Policy policy) {
  return policy == Policy::volatile_lru || policy == Policy::volatile_lfu || policy == Policy::volatile_random ||
         policy == Policy::volatile_ttl || policy == Policy::volatile_lrm;
}

bool is_random(Policy policy) { return policy == Policy::allkeys_random || policy == Policy::volatile_random; }

uint64_t evictable_keys(const Partition& partition, Policy policy) {
  const Space& data = partition.data;
  if (!volatile_only(policy)) return data.table.size();
  const uint64_t marked = data.table.marked_size();
  return marked - std::min(marked, shm::peek(data.only_part_deadline_keys));
}

bool is_held_lock(const Entry& entry, int64_t now_ms) {
  return entry.type == Type::lock && entry.deadline_ms() >= now_ms;
}

uint64_t score_of(const Account& account, const Entry& entry, int64_t now_ms, shm::Random& random) {
  if (entry.deadline_ms() < now_ms) return UINT64_MAX;
  if (is_random(account.policy)) return random.next() / 2;
  if (account.policy == Policy::volatile_ttl) return static_cast<uint64_t>(INT64_MAX - entry.deadline_ms());
  if (counts_uses(account.policy)) return UINT8_MAX - use_count(account, entry.access, now_ms);
  return static_cast<uint64_t>(idle_ms(entry.access, now_ms));
}

bool fits(const Account& account, uint64_t goal_pages) { return shm::peek(account.budget.used_pages) <= goal_pages; }

// Gives way to set_limits, if that has been called since `from` was read.
void move_crowding(const Account& account, uint64_t from_pages, uint64_t to_pages) {
  if (from_pages == to_pages) return;
  std::atomic_ref(const_cast<uint64_t&>(account.crowded_pages)).compare_exchange_strong(from_pages, to_pages);
}

}  // namespace

bool Evictor::shrink(const Account& account, uint64_t goal_pages, size_t most_keys) {
  return work(account, goal_pages, most_keys, UINT64_MAX);
}

bool Evictor::make_room(const Account& account, uint64_t goal_pages, unsigned earlier_attempts) {
  const uint64_t crowded_pages = shm::peek(account.crowded_pages);
  const uint64_t used_pages = std::max(shm::peek(account.budget.used_pages), goal_pages);
  const uint64_t excess_bytes = (used_pages - goal_pages + 1) * shm::kPageBytes;
  const bool freed = work(account, goal_pages, SIZE_MAX, excess_bytes << std::min(earlier_attempts, kMostDoublings));
  // While evicting yields no pages, doing it ahead of need would never end.
  const uint64_t limit_pages = shm::peek(account.budget.limit_pages);
  if (!fits(account, goal_pages)) {
    move_crowding(account, crowded_pages, limit_pages);
  } else if (gap_bytes_ == 0) {
    move_crowding(account, crowded_pages, crowded_pages_for(limit_pages, account.policy));
  }
  return freed;
}

void Evictor::make_room_ahead(const Account& account) {
  const uint64_t limit_pages = shm::peek(account.budget.limit_pages);
  if (!fits(account, limit_pages) && !shrink(account, limit_pages)) return;
  // Going some way further means that the next few writes need not come here.
  const uint64_t crowded_pages = std::min(shm::peek(account.crowded_pages), limit_pages);
  make_room(account, crowded_pages - (limit_pages - crowded_pages) / 2, 1);
}

bool Evictor::work(const Account& account, uint64_t goal_pages, size_t most_keys, uint64_t enough_gap_bytes) {
  gap_bytes_ = 0;
  list_places(account);
  const Policy policy = keyspace_.deadlines() == Deadlines::enforced ? account.policy : Policy::noeviction;
  if (policy == Policy::noeviction) return reclaim(account, goal_pages, true);
  if (reclaim(account, goal_pages, false)) return true;
  if (victims_account_ != &account || victims_policy_ != policy) victims_.clear();
  victims_account_ = &account;
  victims_policy_ = policy;
  for (; most_keys > 0 && gap_bytes_ < enough_gap_bytes && !fits(account, goal_pages); --most_keys) {
    if (victims_.empty() && !choose_victims(account)) return reclaim(account, goal_pages, true);
    const Victim victim = victims_.back();
    victims_.pop_back();
    evict(account, victim);
  }
  return true;
}

void Evictor::list_places(const Account& account) {
  places_.clear();
  for (const Database* database : keyspace_.databases()) {
    if (database->account != &account) continue;
    for (const Partition& partition : *database) {
      if (shm::peek(partition.data.nodes.extents.pages) != 0) places_.push_back({database, &partition});
    }
  }
}

// When keys can be evicted instead, this does only what is cheap for what it yields.
bool Evictor::reclaim(const Account& account, uint64_t goal_pages, bool thorough) {
  const size_t first = keyspace_.random().below(places_.size());
  const size_t count = thorough ? places_.size() : std::min<size_t>(places_.size(), 4);
  for (size_t index = 0; index < count && !fits(account, goal_pages); ++index) {
    const auto [database, partition] = places_[(first + index) % places_.size()];
    while (has_due_keys(*partition, keyspace_) && !fits(account, goal_pages)) {
      const SweepResult swept = sweep_step(keyspace_, *database, *partition);
      if (!thorough && swept.expired * 32 < swept.examined) break;
    }
    while (!fits(account, goal_pages) && compact_step(keyspace_, *database, *partition, 1)) {
    }
    if (!thorough) continue;
    compact_bodies({database, partition});
    release_empty_memory(keyspace_, *database, *partition);
  }
  return fits(account, goal_pages);
}

void Evictor::compact_bodies(Place place) {
  if (!compactor_.start(*place.database, *place.partition, kGapShareWhenFull)) return;
  while (compactor_.step()) {
  }
}

bool Evictor::choose_victims(const Account& account) {
  const size_t samples = is_random(account.policy) ? 1 : std::max(account.samples, 1U);
  for (unsigned barren = 0; victims_.empty(); ++barren) {
    list_places(account);  // repartitioning may have moved the keys to others
    uint64_t total = 0;
    for (const Place& place : places_) total += evictable_keys(*place.partition, account.policy);
    if (total == 0 || barren == kMostBarrenSamples) return false;

    // Runs are drawn at evenly spaced ranks. With few keys, they all are looked at.
    const size_t wanted = kVictimsAtOnce * samples;
    const bool take_all = total <= 2 * wanted;
    const uint64_t stride = total / (wanted / kSampleRunKeys) + 1;
    uint64_t next_rank = keyspace_.random().below(stride);
    uint64_t rank = 0;
    for (const Place& place : places_) {
      const uint64_t keys = evictable_keys(*place.partition, account.policy);
      size_t runs = 0;
      for (rank += keys; next_rank < rank; next_rank += stride) ++runs;
      if (keys > 0 && (take_all || runs > 0)) sample(account, place, take_all ? SIZE_MAX : runs * kSampleRunKeys);
    }
    if (victims_.empty()) continue;
    const size_t kept = (victims_.size() - 1) / (take_all ? std::max<size_t>(samples, kLeastSampleShare) : samples) + 1;
    const auto lower = [](const Victim& a, const Victim& b) { return a.score < b.score; };
    const auto first_kept = victims_.end() - static_cast<ptrdiff_t>(kept);
    std::nth_element(victims_.begin(), first_kept, victims_.end(), lower);
    victims_.erase(victims_.begin(), first_kept);
    std::sort(victims_.begin(), victims_.end(), lower);
  }
  return true;
}

void Evictor::sample(const Account& account, Place place, size_t count) {
  keyspace_.transaction().run([&] {
    keyspace_.lock(*place.partition);
    const bool with_deadline = volatile_only(account.policy);
    sampled_.clear();
    place.partition->data.table.sample(keyspace_.base(), keyspace_.random().below(shm::Table::kEnd), count,
                                       with_deadline, sampled_);
    for (const shm::Offset offset : sampled_) {
      const Entry& entry = keyspace_.entry_at(offset);
      if (with_deadline && entry.deadline_ms() == kNoDeadline) continue;
      if (is_held_lock(entry, keyspace_.now_ms())) continue;
      victims_.push_back({place, keyspace_.hasher()(offset), offset,
                          score_of(account, entry, keyspace_.now_ms(), keyspace_.random()), entry.access});
    }
  });
}

// The key may have been used, changed, moved or deleted since it was sampled.
void Evictor::evict(const Account& account, const Victim& victim) {
  const Database& database = *victim.place.database;
  const Partition& partition = *victim.place.partition;
  bool frees_span = false;
  keyspace_.transact([&] {
    keyspace_.lock(database, partition);
    if (database.account != &account) return;
    const auto is_victim = [&](shm::Offset offset) { return offset == victim.entry; };
    if (partition.data.table.find(keyspace_.base(), victim.hash, is_victim) == 0) return;
    Item item = keyspace_.item_at(database, partition, partition.data, victim.entry);
    if (item.entry().access != victim.access || is_held_lock(item.entry(), keyspace_.now_ms())) return;
    if (volatile_only(account.policy) && item.deadline_ms() == kNoDeadline) return;
    const uint8_t size_class = shm::size_class_of(item.entry().size());
    frees_span =
        partition.data.entries.classes[size_class].free_blocks + 1 >= shm::kSizeClasses[size_class].span_blocks;
    if (item.has_body()) gap_bytes_ += item.memory_bytes();
    if (item.deadline_ms() < keyspace_.now_ms()) {
      keyspace_.expire(item, 0);
    } else {
      keyspace_.evict(item);
    }
  });
  if (frees_span) compact_step(keyspace_, database, partition, 1);
  if (gap_bytes_ != 0) compact_bodies(victim.place);
}

}  // namespace shmdis::partition

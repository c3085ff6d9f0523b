#include "partition/catalog.h"

#include <algorithm>

#include "partition/snapshot.h"

namespace shmdis::partition {
namespace {

constexpr uint32_t kSystemPartitions = 8;

shm::Offset allocate_partitions(const shm::Arena& arena, size_t header_bytes, uint32_t capacity) {
  return arena.allocate(shm::pages_for(header_bytes + capacity * sizeof(Partition)) * shm::kPageBytes);
}

// Each array of a database has ranks of its own, since a thread may hold a lock in an old one and in the current one.
void format_array(PartitionArray& array, uint32_t capacity, uint64_t first_rank, uint64_t version) {
  array = {.capacity = capacity};
  for (uint32_t index = 0; index < capacity; ++index) {
    new (const_cast<Partition*>(array.begin() + index))
        Partition{.lock = {.rank = first_rank + capacity + index}, .version = version};
  }
}

}  // namespace

void Space::assign(shm::Transaction& transaction, const Space& other) const {
  table.assign(transaction, other.table);
  transaction.set(part_deadline_keys, other.part_deadline_keys);
  transaction.set(only_part_deadline_keys, other.only_part_deadline_keys);
  transaction.set(entries, other.entries);
  transaction.set(nodes, other.nodes);
}

uint32_t Database::pages() const {
  uint32_t pages = 0;
  for (const Partition& partition : *this) pages += partition.data.pages();
  return pages;
}

uint32_t partitions_for_budget(uint64_t budget_bytes) {
  return static_cast<uint32_t>(std::bit_floor(std::clamp<uint64_t>(budget_bytes >> 23, 1, 64)));
}

const Catalog* find_catalog(shm::Transaction& transaction) {
  transaction.lock(transaction.control().root_lock);
  const shm::Offset root = transaction.control().root;
  return root == 0 ? nullptr : &transaction.at<Catalog>(root);
}

const Catalog& open_catalog(shm::Transaction& transaction, uint32_t partition_count) {
  const Catalog* catalog = nullptr;
  transaction.run([&] {
    catalog = find_catalog(transaction);
    if (catalog != nullptr) return;
    auto& made = shm::root_arena(transaction).create<Catalog>();
    made.partition_count = partition_count;
    set_limits(made.main, {shm::kMaxMappingBytes});
    set_limits(made.system, {shm::kMaxMappingBytes});
    transaction.set(transaction.control().root, transaction.offset_of(&made));
    catalog = &made;
  });
  create_dictionary(transaction, *catalog, kSystemDatabase);
  create_dictionary(transaction, *catalog, 0);
  return *catalog;
}

void create_dictionary(shm::Transaction& transaction, const Catalog& catalog, uint32_t index) {
  const uint32_t& word = catalog.dictionaries[index];
  transaction.run([&] {
    const shm::Arena arena = shm::root_arena(transaction);
    if (word != 0) return;
    const bool system = index == kSystemDatabase;
    const uint32_t count = system ? kSystemPartitions : catalog.partition_count;
    const shm::Offset block = allocate_partitions(arena, sizeof(Dictionary), std::bit_ceil(count));
    auto* made = new (transaction.fresh<Dictionary>(block))
        Dictionary{.account = transaction.offset_of(system ? &catalog.system : &catalog.main),
                   .version = 1,
                   .last_version = 1,
                   .known_array = block + offsetof(Dictionary, first_array),
                   .partition_count = count};
    format_array(made->first_array, std::bit_ceil(count), (index + 1) * kRanksPerDatabase, made->version);
    transaction.set(word, shm::page_of(block) << 1);
    if (!system) transaction.set(catalog.database_end, std::max(catalog.database_end, index + 1));
  });
  shm::poke(word, word | Catalog::kPublished);
}

void reserve_partitions(shm::Transaction& transaction, const Dictionary& dictionary, uint32_t partition_count) {
  const uint32_t capacity = std::bit_ceil(partition_count);
  transaction.run([&] {
    const shm::Arena arena = shm::root_arena(transaction);
    const PartitionArray* old = &dictionary.first_array;
    while (old->successor != 0) old = &transaction.at<PartitionArray>(old->successor);
    if (old->capacity >= capacity) return;
    for (const Partition& partition : *old) {
      transaction.lock(partition.lock);
      wait_for_snapshot(transaction, partition);
    }

    // Nobody can reach the new array before the commit, so its locks need not be taken.
    const shm::Offset block = allocate_partitions(arena, sizeof(PartitionArray), capacity);
    PartitionArray& made = *transaction.fresh<PartitionArray>(block);
    shm::poke(dictionary.last_version, dictionary.last_version + 1);
    transaction.set(dictionary.version, dictionary.last_version);
    format_array(made, capacity, old->begin()->lock.rank - old->capacity, dictionary.version);
    const Partition* next = made.begin();
    for (const Partition& partition : *old) {
      constexpr size_t kStart = offsetof(Partition, last_time_ms);
      const std::string_view contents = bytes_of(partition).substr(kStart);
      copy_bytes(transaction.fresh<char>(transaction.offset_of(next++) + kStart), contents);
      transaction.set(partition.version, Partition::kRetired);
      transaction.set(partition.has_notes, 0);
      partition.data.assign(transaction, {});
      partition.notes.assign(transaction, {});
      partition.saving.preserved.assign(transaction, {});
    }
    transaction.set(old->successor, block);
  });
}

// Evicting a little ahead of need spares most writes a failed first attempt.
uint64_t crowded_pages_for(uint64_t limit_pages, Policy policy) {
  return limit_pages - (policy == Policy::noeviction ? 0 : std::min<uint64_t>(limit_pages / 64, 32));
}

void set_limits(const Account& account, const Limits& limits) {
  const uint64_t pages = limits.limit_bytes / shm::kPageBytes;
  shm::poke(account.budget.limit_pages, pages);
  shm::poke(account.crowded_pages, crowded_pages_for(pages, limits.policy));
  std::atomic_ref(const_cast<Policy&>(account.policy)).store(limits.policy, std::memory_order_release);
  shm::poke(account.samples, limits.samples);
  shm::poke(account.lfu_log_factor, limits.lfu_log_factor);
  shm::poke(account.lfu_decay_minutes, limits.lfu_decay_minutes);
}

}  // namespace shmdis::partition

#include "partition/catalog.h"

#include <algorithm>

namespace shmdis::partition {
namespace {

constexpr uint32_t kSystemPartitions = 8;

}  // namespace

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
    const size_t size_bytes = shm::pages_for(sizeof(Dictionary) + count * sizeof(Partition)) * shm::kPageBytes;
    const shm::Offset block = arena.allocate(size_bytes);
    new (transaction.fresh<Dictionary>(block))
        Dictionary{transaction.offset_of(system ? &catalog.system : &catalog.main), count};
    auto* partitions = transaction.fresh<Partition>(block + sizeof(Dictionary));
    for (uint32_t each = 0; each < count; ++each) {
      new (partitions + each) Partition{.lock = {.rank = uint64_t{index + 1} * kMostPartitions + each}};
    }
    transaction.set(word, shm::page_of(block) << 1);
    if (!system) transaction.set(catalog.database_end, std::max(catalog.database_end, index + 1));
  });
  shm::poke(word, word | Catalog::kPublished);
}

// Evicting a little ahead of need spares most writes a failed first attempt.
uint64_t crowded_pages_for(uint64_t limit_pages, Policy policy) {
  return limit_pages - (policy == Policy::noeviction ? 0 : std::min<uint64_t>(limit_pages / 64, 32));
}

void set_limits(const Account& account, const Limits& limits) {
  const uint64_t pages = limits.limit_bytes / shm::kPageBytes;
  shm::poke(account.budget.limit_pages, pages);
  shm::poke(account.crowded_pages, crowded_pages_for(pages, limits.policy));
  __atomic_store(const_cast<Policy*>(&account.policy), &limits.policy, __ATOMIC_RELEASE);
  shm::poke(account.samples, limits.samples);
  shm::poke(account.lfu_log_factor, limits.lfu_log_factor);
  shm::poke(account.lfu_decay_minutes, limits.lfu_decay_minutes);
}

}  // namespace shmdis::partition

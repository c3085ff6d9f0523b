#include "partition/body_compactor.h"

#include <algorithm>

namespace shmdis::partition {
namespace {

constexpr uint64_t kLeastGainPages = 3;
constexpr size_t kKeysAtOnce = 32;

}  // namespace

bool BodyCompactor::start(const Database& database, const Partition& partition, uint32_t share) {
  const Space& space = partition.data;
  const uint64_t spare_pages = shm::spare_pages(space.nodes);
  uint64_t& stuck_pages = stuck_pages_[&partition];
  stuck_pages = std::min(stuck_pages, spare_pages);
  const uint64_t pages = shm::peek(space.nodes.extents.pages) + shm::peek(space.entries.extents.pages);
  if (spare_pages < stuck_pages + kLeastGainPages + pages / share || shm::peek(partition.in_snapshot) != 0)
    return false;

  shm::Transaction& transaction = keyspace_.transaction();
  position_ = shm::Table::kEnd;
  transaction.run([&] {
    keyspace_.lock(database, partition);
    doomed_spans_ = shm::Arena(transaction, {&space.nodes, &database.account->budget}).shun_sparsest_spans();
  });
  database_ = &database;
  partition_ = &partition;
  position_ = 0;
  return true;
}

bool BodyCompactor::step() {
  if (position_ == shm::Table::kEnd) return false;
  try {
    move_bodies();
  } catch (const shm::OutOfMemory&) {
    position_ = shm::Table::kEnd;
  }
  if (position_ == shm::Table::kEnd) stuck_pages_[partition_] = shm::spare_pages(partition_->data.nodes);
  return true;
}

void BodyCompactor::move_bodies() {
  shm::Transaction& transaction = keyspace_.transaction();
  const Space& space = partition_->data;
  uint64_t next = shm::Table::kEnd;
  transaction.run([&] {
    keyspace_.lock(*database_, *partition_);
    if (partition_->in_snapshot != 0) return;
    std::vector<shm::Offset> entries;
    next = space.table.scan(keyspace_.base(), position_, kKeysAtOnce, keyspace_.hasher(),
                            [&](shm::Offset entry) { entries.push_back(entry); });
    for (const shm::Offset entry : entries) {
      if (keyspace_.entry_at(entry).form != Form::body) continue;
      Item item = keyspace_.item_at(*database_, *partition_, space, entry);
      bool doomed = false;
      item.for_each_shared_block([&](shm::Offset block) {
        doomed = doomed || std::ranges::binary_search(doomed_spans_, shm::extent_of(transaction.page_infos(), block));
      });
      if (!doomed) continue;
      item.move_body();
      transaction.settle();
    }
  });
  position_ = next;
}

}  // namespace shmdis::partition

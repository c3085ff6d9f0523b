#include "partition/keyspace.h"

#include <fmt/core.h>

#include <chrono>

#include "partition/repartition.h"
#include "partition/snapshot.h"
#include "partition/value_type.h"
#include "partition/values/hash_value.h"

namespace shmdis::partition {
namespace {

void exchange_pages(shm::Transaction& transaction, const Database& first, const Database& second) {
  const bool first_is_larger = first.pages() > second.pages();
  const Database& larger = first_is_larger ? first : second;
  const Database& smaller = first_is_larger ? second : first;
  const uint32_t pages = larger.pages() - smaller.pages();
  const shm::Budget& budget = smaller.account->budget;
  if (pages > 0 && shm::peek(budget.used_pages) + pages > budget.limit_pages) {
    throw Refused(
        fmt::format("the keys of database {} do not fit in the memory of database {}", larger.index, smaller.index));
  }
  transaction.transfer_pages(larger.account->budget, budget, pages);
}

}  // namespace

int64_t Keyspace::system_time_ms() {
  using namespace std::chrono;
  return duration_cast<milliseconds>(system_clock::now().time_since_epoch()).count();
}

Keyspace::Keyspace(shm::Transaction& transaction, const Catalog& catalog, Clock clock)
    : transaction_(transaction),
      base_(transaction.base()),
      hash_seed_(transaction.control().header.hash_seed),
      now_ms_(clock()),
      catalog_(catalog),
      clock_(clock),
      random_(shm::random_seed()),
      views_(kMostDatabases + 1),
      system_(&open(kSystemDatabase)) {}

void Keyspace::agree_on_time(const Partition& partition) {
  if (partition.last_time_ms > now_ms_) {
    if (time_frozen_) return;
    read_clock();  // if that is still earlier, the system's clock was set back, and we follow it
  }
  shm::poke(partition.last_time_ms, now_ms_);
}

Item Keyspace::notes(const Database& database, const Key& key) {
  const Partition& partition = locate(database, key);
  return {*this, database, partition, partition.notes, key, search(partition.notes, key)};
}

Item Keyspace::item_at(const Database& database, const Partition& partition, const Space& space, shm::Offset entry) {
  if (partition.version != database.version) catch_up(database, partition);
  return {*this, database, partition, space, key(entry_at(entry).key()), &entry_at(entry)};
}

const Entry* Keyspace::expire(Item item, size_t most_parts) {
  const Partition& partition = item.partition();
  if (item.deadline_ms() < now_ms_) {
    item.remove();
    ++transaction_.edit(partition.expired);
    announce(item, Observer::Event::expired);
    return nullptr;
  }
  preserve_for_snapshot(item);  // looking for the parts already changes the value
  size_t parts = 0;
  std::vector<std::string> names;
  const auto keep_name = [&](std::string_view name) {
    if (observing_events_) names.emplace_back(name);
  };
  transaction_.with_overdraft([&] { parts = value_type(item.type()).expire_parts(item, most_parts, keep_name); });
  transaction_.edit(partition.expired_parts) += parts;
  if (!names.empty()) observer_->parts_expired(item, std::vector<std::string_view>(names.begin(), names.end()));
  return item.entry_;
}

const Entry* Keyspace::meet_expired(Item item) {
  if (deadlines_ >= Deadlines::hidden && &item.database() != system_) {
    const auto is_gone = [&] {
      return item.deadline_ms() < now_ms_ || (item.type() == Type::hash && HashValue(item).hides_all());
    };
    return deadlines_ == Deadlines::hidden && is_gone() ? nullptr : item.entry_;
  }
  return keeping_expired_ && item.deadline_ms() < now_ms_ ? nullptr : expire(item, SIZE_MAX);
}

void Keyspace::evict(Item& item) {
  item.remove();
  ++transaction_.edit(item.partition().evicted);
  ++evictions_;
  announce(item, Observer::Event::evicted);
}

void Keyspace::clear(const Space& space, const shm::Budget& budget) {
  if (space.nodes.extents.first == 0 && space.entries.extents.first == 0) return;
  shm::Arena(transaction_, {&space.entries, &budget}).clear();
  shm::Arena(transaction_, {&space.nodes, &budget}).clear();
  space.table.assign(transaction_, {});
  if (space.part_deadline_keys == 0) return;
  transaction_.set(space.part_deadline_keys, 0);
  transaction_.set(space.only_part_deadline_keys, 0);
}

void Keyspace::relocate(Item item, const Partition& partition) {
  const Partition& source = item.partition();
  const bool notes = item.space_ == &source.notes;
  if (notes && observer_ != nullptr) observer_->moving_notes(item, partition);
  const std::pair changes(source.changes, partition.changes);
  Observer* const observer = std::exchange(observer_, nullptr);
  const bool observing_events = std::exchange(observing_events_, false);
  const auto restore = [&] {
    observer_ = observer;
    observing_events_ = observing_events;
    shm::poke(source.changes, changes.first);
    shm::poke(partition.changes, changes.second);
  };
  try {
    Item target(*this, item.database(), partition, notes ? partition.notes : partition.data, item.key(), nullptr);
    transaction_.with_overdraft([&] { target.move_from(item); });
  } catch (...) {
    restore();
    throw;
  }
  restore();
}

void Keyspace::flush(const Database& database) {
  lock(database);
  flush(database, {database.begin(), database.end()});
}

void Keyspace::flush(const Database& database, std::span<const Partition> partitions) {
  if (observer_ != nullptr) observer_->replacing_database();
  for (const Partition& partition : partitions) {
    wait_for_snapshot(transaction_, partition);
    if (partition.has_notes != 0 && observer_ != nullptr) observer_->replacing(database, partition, nullptr);
    shm::poke(partition.changes, partition.changes + partition.data.table.size());
    clear(partition.data, database.account->budget);
  }
}

void Keyspace::clear_notes(const Partition& partition) {
  transaction_.settle();  // pending frees name the heaps by address
  clear(partition.notes, catalog_.system.budget);
  transaction_.set(partition.has_notes, 0);
  transaction_.set(partition.tracked_keys, 0);
  transaction_.set(partition.tracking_notes, 0);
}

void Keyspace::swap(const Database& first, const Database& second) {
  if (&first == &second) return;
  lock(first.index < second.index ? first : second);
  lock(first.index < second.index ? second : first);
  if (observer_ != nullptr) observer_->replacing_database();
  const bool alike = !first.moving() && !second.moving() && first.layout->routing == second.layout->routing;
  const uint32_t count = std::max(first.partition_count, second.partition_count);
  for (const Database* database : {&first, &second}) {
    if (!alike) lock_for_change(*this, *database, count);
    const Database& other = database == &first ? second : first;
    for (const Partition& partition : *database) {
      wait_for_snapshot(transaction_, partition);
      if (partition.has_notes != 0 && observer_ != nullptr) observer_->replacing(*database, partition, &other);
    }
  }
  transaction_.settle();  // pending frees name the heaps by address
  if (first.account != second.account) exchange_pages(transaction_, first, second);
  for (uint32_t index = 0; index < count; ++index) {
    const Space saved = first.partitions[index].data;
    first.partitions[index].data.assign(transaction_, second.partitions[index].data);
    second.partitions[index].data.assign(transaction_, saved);
  }
  if (!alike) exchange_layouts(*this, first, second);
  shm::poke(first.partitions->changes, first.partitions->changes + 1);
}

void Keyspace::transact(FunctionRef<void()> work) {
  if (observer_ == nullptr) return transaction_.run(work);
  try {
    transaction_.run([&] {
      observer_->aborted();  // forgets an attempt that met a conflict
      work();
      observer_->committing();
    });
  } catch (...) {
    observer_->aborted();
    throw;
  }
  observer_->committed();
}

}  // namespace shmdis::partition

#include "partition/keyspace.h"

#include <chrono>

#include "partition/value_type.h"

namespace shmdis::partition {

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

const Database* Keyspace::view(uint32_t index) {
  std::unique_ptr<Database>& view = views_[index];
  if (view) return view.get();
  const uint32_t word = shm::peek(catalog_.dictionaries[index]);
  const bool committed = (word & Catalog::kPublished) != 0 || transaction_.holds(transaction_.control().root_lock);
  if (word == 0 || !committed) return nullptr;
  const auto& dictionary = transaction_.at<Dictionary>(shm::offset_of_page(word >> 1));
  view = std::make_unique<Database>(Database{.partitions = reinterpret_cast<const Partition*>(&dictionary + 1),
                                             .account = &transaction_.at<Account>(dictionary.account),
                                             .reciprocal = (uint64_t{1} << 32) / dictionary.partition_count + 1,
                                             .partition_count = dictionary.partition_count,
                                             .index = index});
  return view.get();
}

const Database& Keyspace::open(uint32_t index) {
  if (view(index) == nullptr) create_dictionary(transaction_, catalog_, index);
  return *view(index);
}

const Database& Keyspace::database(uint32_t index) {
  const Database* found = view(index);
  if (found == nullptr) throw UnopenedDatabase{index};
  return *found;
}

std::vector<const Database*> Keyspace::databases() {
  std::vector<const Database*> found;
  for (uint32_t index = 0; index < shm::peek(catalog_.database_end); ++index) {
    if (const Database* database = view(index)) found.push_back(database);
  }
  return found;
}

void Keyspace::agree_on_time(const Partition& partition) {
  if (partition.last_time_ms > now_ms_) {
    if (time_frozen_) return;
    read_clock();  // if that is still earlier, the system's clock was set back, and we follow it
  }
  shm::poke(partition.last_time_ms, now_ms_);
}

void Keyspace::lock(const Database& database) {
  for (const Partition& partition : database) lock(partition);
}

Item Keyspace::notes(const Database& database, const Key& key) {
  const Partition& partition = database.route(key);
  lock(partition);
  return {*this, database, partition, partition.notes, key, search(partition.notes, key)};
}

Item Keyspace::item_at(const Database& database, const Partition& partition, const Space& space, shm::Offset entry) {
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
  return keeping_expired_ && item.deadline_ms() < now_ms_ ? nullptr : expire(item, SIZE_MAX);
}

void Keyspace::evict(Item& item) {
  item.remove();
  ++transaction_.edit(item.partition().evicted);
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

void Keyspace::flush(const Database& database) {
  lock(database);
  if (observer_ != nullptr) observer_->replacing_database();
  for (const Partition& partition : database) {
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
  const auto overwrite = [&](const Space& space, const Space& with) {
    space.table.assign(transaction_, with.table);
    transaction_.set(space.part_deadline_keys, with.part_deadline_keys);
    transaction_.set(space.only_part_deadline_keys, with.only_part_deadline_keys);
    transaction_.set(space.entries, with.entries);
    transaction_.set(space.nodes, with.nodes);
  };
  for (uint32_t index = 0; index < first.partition_count; ++index) {
    const Partition& one = first.partitions[index];
    const Partition& other = second.partitions[index];
    if (one.has_notes != 0 && observer_ != nullptr) observer_->replacing(first, one, &other);
    if (other.has_notes != 0 && observer_ != nullptr) observer_->replacing(second, other, &one);
    transaction_.settle();  // pending frees name the heaps by address
    const Space saved = one.data;
    overwrite(one.data, other.data);
    overwrite(other.data, saved);
  }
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

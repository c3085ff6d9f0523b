#include "partition/repartition.h"

#include <fmt/core.h>

#include "partition/reclaim.h"
#include "partition/scan.h"
#include "partition/snapshot.h"

namespace shmdis::partition {
namespace {

constexpr size_t kStepKeys = 64;
// Values that are copied rather than handed over end a step early.
constexpr size_t kStepBytes = 256 * 1024;
// Each makes the lookup of a missing key longer.
constexpr size_t kMostEarlierRoutings = 8;
// A partition's half-filled pages take about this much.
constexpr uint64_t kLeastPartitionBytes = 32 * 1024;
constexpr uint32_t kFreeSpansWhileMoving = 2;

void set_layout(Keyspace& keyspace, const Database& database, const Layout& layout) {
  shm::Transaction& transaction = keyspace.transaction();
  const shm::Arena arena = shm::root_arena(transaction);
  const Dictionary& dictionary = *database.dictionary;
  if (dictionary.layout != 0) arena.free(dictionary.layout);
  const std::string text = layout.moving() || layout.routing.has_table() ? layout.serialize() : "";
  transaction.set(dictionary.layout, text.empty() ? 0 : arena.allocate(text.size()));
  transaction.set(dictionary.layout_bytes, text.size());
  if (!text.empty()) copy_bytes(transaction.fresh<char>(dictionary.layout), text);
  transaction.set(dictionary.partition_count, layout.partitions_in_use());
  for (const Partition& partition : database.array()) {
    transaction.set(partition.move_position, 0);
    if (&partition < database.begin() + dictionary.partition_count || partition.has_notes != 0) continue;
    wait_for_snapshot(transaction, partition);
    keyspace.clear(partition.data, database.account->budget);
    keyspace.clear(partition.notes, keyspace.catalog().system.budget);
  }
  publish_change(keyspace, database);
}

bool is_held(const Keyspace& keyspace) {
  const uint64_t holder = shm::peek(keyspace.catalog().movers_held_by);
  return holder != 0 && shm::peek(keyspace.transaction().control().slots[holder % shm::kSlots].identity) == holder;
}

// Returns the bytes that it moved.
size_t move_entry(Keyspace& keyspace, const Database& database, const Key& key, const Partition& from,
                  const Space& space, const Partition& to) {
  const Entry* entry = keyspace.search(space, key);
  if (entry == nullptr) return 0;
  const Item item(keyspace, database, from, space, key, entry);
  const size_t size_bytes = item.memory_bytes();
  keyspace.relocate(item, to);
  return size_bytes;
}

// Keys and notes are walked side by side, because a key that has only notes may get a value at any time.
void move_some(Keyspace& keyspace, const Database& database, const Partition& partition) {
  struct Stray {
    std::string name;
    uint64_t digest;
    const Partition* goal;
  };
  std::vector<Stray> strays;
  const auto consider = [&](shm::Offset offset) {
    const Key key = keyspace.key(keyspace.entry_at(offset).key());
    const Partition& goal = database.route(key);
    if (&goal != &partition) strays.push_back({std::string(key.name), key.digest, &goal});
  };
  uint64_t end = shm::Table::kEnd;
  for (const Space* space : {&partition.data, &partition.notes}) {
    end = std::min(end,
                   space->table.scan(keyspace.base(), partition.move_position, kStepKeys, keyspace.hasher(), consider));
  }
  std::sort(strays.begin(), strays.end(), [](const Stray& a, const Stray& b) { return a.goal < b.goal; });
  size_t moved_bytes = 0;
  for (const auto& [name, digest, goal] : strays) {
    if (moved_bytes > kStepBytes) return;
    keyspace.lock(*goal);
    for (const Space* space : {&partition.data, &partition.notes}) {
      moved_bytes += move_entry(keyspace, database, {name, digest}, partition, *space, *goal);
    }
  }
  keyspace.transaction().set(partition.move_position, end);
}

const Partition* next_to_walk(const Database& database) {
  return std::find_if(database.begin(), database.end(), [](const Partition& partition) {
    return shm::peek(partition.move_position) != shm::Table::kEnd;
  });
}

// Puts each key's notes where its value is, or would go.
void reunite_notes(Keyspace& keyspace, const Database& database) {
  for (const Partition& partition : database.array()) {
    std::vector<std::string> names;
    partition.notes.table.for_each(keyspace.base(),
                                   [&](shm::Offset offset) { names.emplace_back(keyspace.entry_at(offset).key()); });
    for (const std::string& name : names) {
      const Key key = keyspace.key(name);
      const Partition* home = &database.route(key);
      for (const Routing& routing : database.layout->earlier) {
        const Partition& other = database.partitions[routing.partition_of(key)];
        if (keyspace.search(other.data, key) != nullptr) home = &other;
      }
      if (home != &partition) move_entry(keyspace, database, key, partition, partition.notes, *home);
    }
    if (&partition >= database.end()) keyspace.clear(partition.notes, keyspace.catalog().system.budget);
  }
}

}  // namespace

void lock_for_change(Keyspace& keyspace, const Database& database, uint32_t partition_count) {
  keyspace.transaction().lock(keyspace.transaction().control().root_lock);
  keyspace.lock(database);
  if (database.array().capacity < partition_count) throw UnopenedDatabase{database.index, partition_count};
  for (const Partition& partition : database.array()) keyspace.lock(partition);
}

void publish_change(Keyspace& keyspace, const Database& database) {
  shm::Transaction& transaction = keyspace.transaction();
  const Dictionary& dictionary = *database.dictionary;
  shm::poke(dictionary.last_version, dictionary.last_version + 1);
  transaction.set(dictionary.version, dictionary.last_version);
  for (const Partition& partition : database.array()) transaction.set(partition.version, dictionary.version);
  keyspace.refresh(database);
}

void transact_opening(Keyspace& keyspace, FunctionRef<void()> work) {
  while (true) {
    try {
      return keyspace.transact(work);
    } catch (const UnopenedDatabase& database) {
      keyspace.open(database.index, database.partition_count);
    }
  }
}

uint64_t most_partitions(const Database& database) {
  return database.account->budget.limit_pages * shm::kPageBytes / kLeastPartitionBytes;
}

void require_room_for_partitions(const Database& database, uint32_t partition_count) {
  if (partition_count <= most_partitions(database)) return;
  throw Refused(fmt::format("the memory of database {} is too little for {} partitions, which need {} KB each",
                            database.index, partition_count, kLeastPartitionBytes / 1024));
}

void start_repartitioning(Keyspace& keyspace, const Database& database, const Routing& goal) {
  lock_for_change(keyspace, database);
  if (database.layout->routing == goal) return;
  // A plain database may always have as many as a new one would.
  const uint32_t usual = database.name.empty() ? keyspace.catalog().partition_count : 1;
  if (goal.partition_count() > std::max(usual, database.layout->routing.partition_count())) {
    require_room_for_partitions(database, goal.partition_count());
  }
  lock_for_change(keyspace, database, goal.partition_count());
  const auto is_empty = [](const Partition& each) { return each.data.table.size() == 0 && each.has_notes == 0; };
  const bool empty = std::all_of(database.begin(), database.end(), is_empty);
  const Layout layout = empty ? Layout{goal} : database.layout->heading_for(goal);
  if (layout.earlier.size() > kMostEarlierRoutings) {
    throw Refused(fmt::format("database {} has too many unfinished repartitionings; try again later", database.index));
  }
  set_layout(keyspace, database, layout);
}

bool repartition_step(Keyspace& keyspace, const Database& database) {
  if (shm::peek(database.dictionary->layout) == 0 || is_held(keyspace)) return false;
  const Partition* walked = nullptr;
  keyspace.transact([&] {
    walked = nullptr;
    keyspace.refresh(database);
    if (!database.moving()) return;
    if (const Partition* partition = next_to_walk(database); partition != database.end()) {
      walked = partition;
      if (keyspace.lock(database, *partition) && partition->move_position != shm::Table::kEnd && !is_held(keyspace)) {
        move_some(keyspace, database, *partition);
      }
      return;
    }
    lock_for_change(keyspace, database);
    if (database.moving() && next_to_walk(database) == database.end()) {
      set_layout(keyspace, database, {database.layout->routing});
    }
  });
  // The keys that left were scattered over the partition's pages, so the database would otherwise grow as it moves.
  while (walked != nullptr && compact_step(keyspace, database, *walked, kFreeSpansWhileMoving)) {
  }
  return database.moving();
}

void hold_repartitioning(Keyspace& keyspace, bool held) {
  shm::poke(keyspace.catalog().movers_held_by, held ? keyspace.transaction().identity() : 0);
}

void exchange_layouts(Keyspace& keyspace, const Database& first, const Database& second) {
  const Layout for_first = second.layout->heading_for(first.layout->routing);
  const Layout for_second = first.layout->heading_for(second.layout->routing);
  set_layout(keyspace, first, for_first);
  set_layout(keyspace, second, for_second);
  reunite_notes(keyspace, first);
  reunite_notes(keyspace, second);
}

void flush_partition(Keyspace& keyspace, const Database& database, uint32_t index) {
  if (!database.moving()) return keyspace.flush(database, {database.partitions + index, 1});
  std::vector<std::string> names;
  scan_partition(keyspace, database, index, 0, SIZE_MAX, [&](const Entry& entry) { names.emplace_back(entry.key()); });
  for (const std::string& name : names) keyspace.find(database, keyspace.key(name)).remove();
}

}  // namespace shmdis::partition

#include "partition/scan.h"

namespace shmdis::partition {
namespace {

// A cursor is a position in a table, under a partition's index, under a tag. The tag names the version of the layout,
// since a walk that takes one partition after another would miss keys that move between them. A cursor whose layout has
// gone starts again as a joint one, which walks all the partitions side by side in order of position. That is slower,
// but a key has the same position wherever it is.
constexpr int kPartitionShift = 32;
constexpr int kTagShift = 42;
constexpr uint64_t kJointTag = (1 << (53 - kTagShift)) - 1;
constexpr uint64_t kEnd = shm::Table::kEnd;
static_assert(kEnd == uint64_t{1} << kPartitionShift && kMostPartitions == 1 << (kTagShift - kPartitionShift));

void visit_if_alive(const Keyspace& keyspace, shm::Offset offset, EntryVisitor visit) {
  const Entry& entry = keyspace.entry_at(offset);
  if (entry.deadline_ms() >= keyspace.now_ms()) visit(entry);
}

// Both return the position to go on from.
uint64_t walk_one(Keyspace& keyspace, const Partition& partition, uint64_t position, size_t& count,
                  EntryVisitor visit) {
  while (position != kEnd && count > 0) {
    position = partition.data.table.scan(keyspace.base(), position, count, keyspace.hasher(), [&](shm::Offset offset) {
      count -= count > 0 ? 1 : 0;
      visit_if_alive(keyspace, offset, visit);
    });
  }
  return position;
}

uint64_t walk_jointly(Keyspace& keyspace, const Database& database, uint64_t position, size_t count,
                      EntryVisitor visit) {
  const uint64_t keys = count_keys(keyspace, database);
  const uint64_t width = count >= keys ? kEnd : static_cast<uint64_t>(__uint128_t{kEnd} * count / keys) + 1;
  const uint64_t end = std::min(kEnd, position + width);
  for (const Partition& partition : database) {
    const shm::Table& table = partition.data.table;
    for (uint64_t next = position; next < end;) {
      const size_t expected = static_cast<size_t>(__uint128_t{table.size()} * (end - next) / kEnd) + 1;
      next = table.scan(keyspace.base(), next, expected, keyspace.hasher(), [&](shm::Offset offset) {
        if (keyspace.hasher()(offset) >> 32 < end) visit_if_alive(keyspace, offset, visit);
      });
    }
  }
  return end;
}

}  // namespace

uint64_t scan(Keyspace& keyspace, const Database& database, uint64_t cursor, size_t count, EntryVisitor visit) {
  uint64_t index = (cursor >> kPartitionShift) % kMostPartitions;
  uint64_t position = cursor % kEnd;
  while (!keyspace.lock(database, database.partitions[std::min<uint64_t>(index, database.partition_count - 1)])) {
  }
  const uint64_t tag = database.version % kJointTag;
  if (database.moving() || (cursor != 0 && cursor >> kTagShift != tag)) {
    position = walk_jointly(keyspace, database, cursor >> kTagShift == kJointTag ? position : 0, count, visit);
    return position == kEnd ? 0 : kJointTag << kTagShift | position;
  }
  for (; index < database.partition_count; ++index, position = 0) {
    keyspace.lock(database.partitions[index]);
    position = walk_one(keyspace, database.partitions[index], position, count, visit);
    if (position != kEnd) return tag << kTagShift | index << kPartitionShift | position;
  }
  return 0;
}

uint64_t scan_partition(Keyspace& keyspace, const Database& database, uint32_t index, uint64_t cursor, size_t count,
                        EntryVisitor visit) {
  if (!database.moving()) return walk_one(keyspace, database.partitions[index], cursor % kEnd, count, visit) % kEnd;
  const auto visit_own = [&](const Entry& entry) {
    if (database.partition_index(keyspace.key(entry.key())) == index) visit(entry);
  };
  return walk_jointly(keyspace, database, cursor % kEnd, count, visit_own) % kEnd;
}

uint64_t count_keys(Keyspace& keyspace, const Database& database) {
  keyspace.lock(database);
  uint64_t keys = 0;
  for (const Partition& partition : database) keys += partition.data.table.size();
  return keys;
}

const Entry* random_entry(Keyspace& keyspace, const Database& database) {
  for (uint64_t keys = count_keys(keyspace, database); keys > 0; --keys) {
    const Partition* partition = database.partitions;
    for (uint64_t rank = keyspace.random().below(keys); rank >= partition->data.table.size(); ++partition) {
      rank -= partition->data.table.size();
    }
    const shm::Offset offset = partition->data.table.random_block(keyspace.base(), keyspace.random());
    const Entry* entry = &keyspace.entry_at(offset);
    if (entry->first_deadline_ms() < keyspace.now_ms()) {
      entry = keyspace.meet_expired(keyspace.item_at(database, *partition, partition->data, offset));
    }
    if (entry != nullptr) return entry;
  }
  return nullptr;
}

Census take_census(const Database& database) {
  using shm::peek;
  Census census{};
  for (const Partition& partition : database.array()) {
    const Space& data = partition.data;
    const uint64_t marked = data.table.marked_size();
    census.keys += data.table.size();
    census.keys_with_deadline += marked - std::min(marked, peek(data.only_part_deadline_keys));
    census.keys_with_part_deadline += peek(data.part_deadline_keys);
    census.hits += peek(partition.hits);
    census.misses += peek(partition.misses);
    census.changes += peek(partition.changes);
    census.expired += peek(partition.expired);
    census.expired_parts += peek(partition.expired_parts);
    census.evicted += peek(partition.evicted);
  }
  return census;
}

int64_t sample_mean_ttl_ms(Keyspace& keyspace, const Database& database) {
  constexpr size_t kSampledKeys = 64;
  std::vector<shm::Offset> sample;
  for (const Partition& partition : database) {
    if (sample.size() >= kSampledKeys) break;
    if (partition.data.table.marked_size() == 0) continue;
    keyspace.lock(partition);
    partition.data.table.sample(keyspace.base(), keyspace.random().below(shm::Table::kEnd), kSampledKeys, true, sample);
  }
  __int128 total_ms = 0;
  int64_t counted = 0;
  for (const shm::Offset offset : sample) {
    const int64_t deadline_ms = keyspace.entry_at(offset).deadline_ms();
    if (deadline_ms == kNoDeadline || deadline_ms < keyspace.now_ms()) continue;
    total_ms += deadline_ms - keyspace.now_ms();
    ++counted;
  }
  return counted == 0 ? 0 : static_cast<int64_t>(total_ms / counted);
}

}  // namespace shmdis::partition

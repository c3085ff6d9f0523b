#include "partition/scan.h"

namespace shmdis::partition {

// A cursor is a partition's index above a position in its table.
uint64_t scan(Keyspace& keyspace, const Database& database, uint64_t cursor, size_t count, EntryVisitor visit) {
  static_assert(shm::Table::kEnd == uint64_t{1} << 32);
  size_t seen = 0;
  while (cursor >> 32 < database.partition_count) {
    if (seen >= count) return cursor;
    const Partition& partition = database.partitions[cursor >> 32];
    keyspace.lock(partition);
    const uint64_t position = cursor % shm::Table::kEnd;
    const auto each = [&](shm::Offset offset) {
      ++seen;
      const Entry& entry = keyspace.entry_at(offset);
      if (entry.deadline_ms() >= keyspace.now_ms()) visit(entry);
    };
    cursor += partition.data.table.scan(keyspace.base(), position, count - seen, keyspace.hasher(), each) - position;
  }
  return 0;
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
      entry = keyspace.expire(keyspace.item_at(database, *partition, partition->data, offset), SIZE_MAX);
    }
    if (entry != nullptr) return entry;
  }
  return nullptr;
}

Census take_census(const Database& database) {
  using shm::peek;
  Census census{};
  for (const Partition& partition : database) {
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

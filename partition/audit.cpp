#include "partition/audit.h"

#include "partition/value_type.h"

namespace shmdis::partition {
namespace {

using shm::Audit;
using shm::Offset;

void audit_body(Audit& audit, const shm::Transaction& transaction, const Space& space, const Entry& entry) {
  const ValueType& type = value_type(entry.type);
  Audit::require(entry.stored_size == sizeof(Offset) && type.for_each_block != nullptr, "an entry's body is malformed");
  const auto root = load<Offset>(entry.stored().data());
  audit.require_block(root, sizeof(BodyHeader) + type.root_bytes);
  const auto& header = transaction.at<BodyHeader>(root);
  if (header.own_heap != 0) audit.claim(space.nodes, header.own_heap);
  const shm::Heap& heap = header.own_heap != 0 ? transaction.at<shm::Heap>(header.own_heap) : space.nodes;
  uint64_t size_bytes = audit.claim(heap, root);
  type.for_each_block(audit.base(), &header + 1, [&](Offset block) { size_bytes += audit.claim(heap, block); });
  Audit::require(size_bytes == header.size_bytes, "a value's count of bytes is wrong");
}

void audit_place(Keyspace& keyspace, const Item& item) {
  const Database& database = item.database();
  Audit::require(&keyspace.locate(database, item.key()) == &item.partition(), "a key is in the wrong partition");
  Audit::require(
      &database.route(item.key()) == &item.partition() || item.key().digest >> 32 >= item.partition().move_position,
      "repartitioning has left a key behind");
}

void audit_dictionary(Audit& audit, const shm::Transaction& transaction, const Database& database) {
  const shm::Heap& heap = transaction.control().root_heap;
  const Dictionary& dictionary = *database.dictionary;
  audit.claim(heap, transaction.offset_of(&dictionary));
  if (dictionary.layout != 0) {
    Audit::require(audit.claim(heap, dictionary.layout) >= dictionary.layout_bytes,
                   "a layout is larger than its block");
  }
  for (const PartitionArray* array = &dictionary.first_array; array->successor != 0;) {
    for (const Partition& partition : *array) {
      Audit::require(partition.version == Partition::kRetired && partition.data.pages() + partition.notes.pages() == 0,
                     "a partition that was replaced is still in use");
    }
    audit.claim(heap, array->successor);
    array = &transaction.at<PartitionArray>(array->successor);
  }
  Audit::require(database.layout->partitions_in_use() == database.partition_count &&
                     database.partition_count <= database.array().capacity,
                 "a database's count of partitions is wrong");
  for (const Partition& partition : database.array()) {
    Audit::require(partition.version == dictionary.version, "a partition has another version than its database");
    Audit::require(&partition < database.end() || partition.data.pages() + partition.notes.pages() == 0,
                   "a partition that is not in use holds memory");
  }
  Audit::require(database.name.empty() == (database.account != &dictionary.own_account),
                 "a dictionary is counted against the wrong budget");
}

void audit_space(Audit& audit, Keyspace& keyspace, const Database& database, const Partition& partition,
                 const Space& space, const shm::Budget& budget) {
  audit.add_heap(space.entries, budget);
  audit.add_heap(space.nodes, budget);
  space.table.audit_own_blocks(audit);
  space.table.for_each_own_block(audit.base(), [&](Offset block) { audit.claim(space.nodes, block); });
  uint64_t part_deadline_keys = 0;
  uint64_t only_part_deadline_keys = 0;
  space.table.for_each(audit.base(), [&](Offset offset) {
    const size_t block_bytes = audit.claim(space.entries, offset);
    const Entry& entry = keyspace.entry_at(offset);
    Audit::require(entry.prefix <= Entry::Prefix::full && entry.form <= Form::body &&
                       shm::block_bytes_for(entry.size()) == block_bytes,
                   "an entry's header does not fit its block");
    const Item item = keyspace.item_at(database, partition, space, offset);
    if (&space != &partition.saving.preserved) audit_place(keyspace, item);
    Audit::require(keyspace.search(space, item.key()) == &entry, "a key is missing from its table, or there twice");
    if (entry.form == Form::outside) {
      const auto outside = load<Outside>(entry.stored().data());
      Audit::require(audit.claim(space.nodes, outside.bytes) >= outside.size, "a value is larger than its block");
    }
    if (entry.form == Form::body) audit_body(audit, keyspace.transaction(), space, entry);
    if (const auto audit_value = value_type(entry.type).audit) audit_value(audit, item);
    if (entry.part_deadline_ms() == kNoDeadline) return;
    ++part_deadline_keys;
    only_part_deadline_keys += entry.deadline_ms() == kNoDeadline ? 1 : 0;
  });
  space.table.audit(audit, keyspace.hasher(),
                    [&](Offset entry) { return keyspace.entry_at(entry).first_deadline_ms(); });
  Audit::require(
      part_deadline_keys == space.part_deadline_keys && only_part_deadline_keys == space.only_part_deadline_keys,
      "a count of keys with expiring fields is wrong");
}

std::vector<const Database*> all_databases(Keyspace& keyspace) {
  std::vector<const Database*> databases = keyspace.databases();
  databases.push_back(&keyspace.system());
  return databases;
}

}  // namespace

void lock_everything(Keyspace& keyspace) {
  keyspace.transaction().lock(keyspace.transaction().control().root_lock);
  for (const Database* database : all_databases(keyspace)) keyspace.lock(*database);
}

uint64_t audit_keyspace(Audit& audit, Keyspace& keyspace) {
  const shm::Transaction& transaction = keyspace.transaction();
  const shm::Control& control = transaction.control();
  audit.add_heap(control.root_heap, control.root_budget);
  audit.claim(control.root_heap, control.root);
  uint64_t keys = 0;
  uint64_t named_pages = 0;
  for (const Database* database : all_databases(keyspace)) {
    audit_dictionary(audit, transaction, *database);
    if (!database->name.empty()) named_pages += database->account->budget.limit_pages;
    for (const Partition& partition : database->array()) {
      audit_space(audit, keyspace, *database, partition, partition.saving.preserved, keyspace.catalog().system.budget);
    }
    for (const Partition& partition : *database) {
      audit_space(audit, keyspace, *database, partition, partition.data, database->account->budget);
      audit_space(audit, keyspace, *database, partition, partition.notes, keyspace.catalog().system.budget);
      Audit::require((partition.has_notes != 0) == (partition.notes.table.size() != 0), "a partition hides its notes");
      keys += database->index == kSystemDatabase ? 0 : partition.data.table.size();
    }
  }
  Audit::require(named_pages == keyspace.catalog().named_pages, "the total of the dictionaries' sizes is wrong");
  return keys;
}

}  // namespace shmdis::partition

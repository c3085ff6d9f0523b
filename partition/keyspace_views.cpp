// How a thread keeps its views of the databases up to date.
//
// A database's layout changes only under the locks of all its partitions, each of which then gets the new version. So a
// thread routes a key by its view, locks that partition and compares versions. If they differ, the lock that it now
// holds lets it read the dictionary, and keeps that from changing again. Nothing need be undone: this can only happen
// at a transaction's first look into the database.
#include "partition/keyspace.h"

namespace shmdis::partition {
namespace {

// Fills in what is safe to read without a lock.
void glance(const shm::Journal& journal, const PartitionArray& array, Database& database) {
  const Dictionary& dictionary = *database.dictionary;
  database.partitions = array.begin();
  database.account = &journal.at<Account>(shm::peek(dictionary.account));
  database.partition_count = std::min(shm::peek(dictionary.partition_count), array.capacity);
  database.reciprocal = (uint64_t{1} << 32) / database.partition_count + 1;
  database.version = 0;
  database.plain = true;
}

}  // namespace

const Database* Keyspace::view(uint32_t index) {
  std::unique_ptr<View>& view = views_[index];
  if (!view) {
    const uint32_t word = shm::peek(catalog_.dictionaries[index]);
    const bool committed = (word & Catalog::kPublished) != 0 || transaction_.holds(transaction_.control().root_lock);
    if (word == 0 || !committed) return nullptr;
    view = std::make_unique<View>();
    view->database = {.index = index,
                      .layout = &view->layout,
                      .dictionary = &transaction_.at<Dictionary>(shm::offset_of_page(word >> 1))};
  }
  Database& database = view->database;
  if (database.version != shm::peek(database.dictionary->version)) {
    glance(transaction_, transaction_.at<PartitionArray>(shm::peek(database.dictionary->known_array)), database);
  }
  return &database;
}

void Keyspace::catch_up(const Database& database, const Partition& held) {
  View& view = *views_[database.index];
  const Dictionary& dictionary = *database.dictionary;
  const PartitionArray* array = &database.array();
  while (true) {
    if (held.version == Partition::kRetired) lock(*array->begin());
    if (array->successor == 0) break;
    array = &transaction_.at<PartitionArray>(array->successor);
  }
  if (database.version == dictionary.version) return;
  shm::poke(dictionary.known_array, transaction_.offset_of(array));
  glance(transaction_, *array, view.database);
  view.layout = dictionary.layout == 0 ? Layout{Routing(dictionary.partition_count)}
                                       : Layout::parse({base_ + dictionary.layout, dictionary.layout_bytes});
  view.name.assign(dictionary.name, dictionary.name_size);
  view.database.name = view.name;
  view.database.plain = dictionary.layout == 0;
  view.database.version = dictionary.version;
}

const Database& Keyspace::open(uint32_t index, uint32_t partition_count) {
  if (view(index) == nullptr) create_dictionary(transaction_, catalog_, index);
  if (const Database& database = *view(index); database.array().capacity < partition_count) {
    reserve_partitions(transaction_, *database.dictionary, partition_count);
    transaction_.run([&] { refresh(database); });
  }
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

const Account* Keyspace::account_with(const shm::Budget* budget) {
  for (const Database* database : databases()) {
    if (&database->account->budget == budget) return database->account;
  }
  return nullptr;
}

void Keyspace::lock(const Database& database) {
  lock(database, *database.begin());
  for (const Partition& partition : database) lock(partition);
}

void Keyspace::refresh(const Database& database) {
  if (database.version != shm::peek(database.dictionary->version)) lock(database, *database.begin());
}

const Partition& Keyspace::locate_slowly(const Database& database, Key key) {
  const Partition* goal = &database.route(key);
  while (!lock(database, *goal)) goal = &database.route(key);
  if (!database.moving()) return *goal;
  const auto has_it = [&](const Partition& partition) {
    return search(partition.data, key) != nullptr || search(partition.notes, key) != nullptr;
  };
  if (has_it(*goal)) return *goal;
  for (const Routing& routing : database.layout->earlier) {
    const Partition& partition = database.partitions[routing.partition_of(key)];
    lock(partition);
    if (has_it(partition)) return partition;
  }
  return *goal;
}

}  // namespace shmdis::partition

// Named dictionaries: databases with an account of their own. Everything here runs inside a transaction, and a change
// may throw Refused or UnopenedDatabase.
#pragma once

#include "partition/keyspace.h"

namespace shmdis::partition {

inline constexpr uint64_t kLeastDictionaryBytes = 64 * 1024;

// In order of their numbers. These two take no lock unless a dictionary has changed since this thread last looked.
std::vector<const Database*> named_dictionaries(Keyspace& keyspace);
const Database* find_dictionary(Keyspace& keyspace, std::string_view name);

// Gives a database a name and an account of its own, or changes those that it has. It keeps its keys: if they do not
// fit they are evicted by and by, or under `noeviction` the change is refused.
void define_dictionary(Keyspace& keyspace, const Database& database, std::string_view name, uint64_t size_bytes,
                       Policy policy);
// Removes its keys, and makes it a plain database again.
void drop_dictionary(Keyspace& keyspace, const Database& database);
// Has them sample, and count uses, as the main account does. Takes no lock.
void tune_dictionaries(Keyspace& keyspace);

// Removes up to this many expired keys, and returns how many.
uint64_t sweep_expired(Keyspace& keyspace, const Database& database, uint64_t most_keys);

// Figures are read without locks, so they need not be of one instant.
struct PartitionFigures {
  uint64_t keys;
  uint64_t size_bytes;
};
struct DictionaryFigures {
  std::string name;  // empty for a plain database, whose capacity, free bytes and policy are shared with the others
  uint32_t index;
  uint64_t capacity_bytes;
  uint64_t used_bytes;
  uint64_t free_bytes;
  Policy policy;
  uint64_t keys;
  Tally tally;  // since it was named
  bool repartitioning;
  std::vector<PartitionFigures> partitions;
};
// For any database, named or not.
DictionaryFigures figures_of(Keyspace& keyspace, const Database& database);

}  // namespace shmdis::partition

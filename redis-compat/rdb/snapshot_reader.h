#pragma once

#include <map>

#include "partition/keyspace.h"
#include "redis-compat/config/settings.h"
#include "redis-compat/rdb/format.h"

namespace shmdis::rdb {

// A whole snapshot from Redis, Valkey or shmdis, in untrusted bytes. It borrows them, and the settings.
class SnapshotReader {
 public:
  struct Loaded {
    uint64_t keys = 0;
    uint64_t expired_keys = 0;                 // that were left out
    std::map<std::string, std::string> aux;    // the AUX fields that no Extra took, such as "repl-id"
    std::vector<std::string> skipped_modules;  // whose own state, outside any key, was left out
  };

  // Checks the version, the end and the checksum, so that a caller can refuse the snapshot before making room for it.
  // Throws FormatError.
  SnapshotReader(std::string_view bytes, const compat::Settings& settings);

  // Into a store that has been emptied, in many short transactions that wait for their locks. Throws FormatError,
  // which names the place, or shm::OutOfMemory; the caller must then empty the store again.
  Loaded load(partition::Keyspace& keyspace) const;

 private:
  std::string_view records_;
  uint16_t version_;
  const compat::Settings& settings_;
};

// Removes every key and function library. Runs its own transactions.
void empty_store(partition::Keyspace& keyspace);

}  // namespace shmdis::rdb

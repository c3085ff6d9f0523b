// State other than keys that a snapshot carries. Each kind is one AUX field, which Redis and Valkey pass over.
// To add a kind, write its two functions and add a row to the table in extras.cpp.
#pragma once

#include <span>

#include "partition/keyspace.h"
#include "redis-compat/rdb/reader.h"
#include "redis-compat/rdb/writer.h"

namespace shmdis::rdb {

struct Extra {
  std::string_view name;  // never changes its meaning: a new layout takes a new name
  // Runs at the snapshot's instant with every partition locked, so it must be quick. It may write nothing.
  void (*save)(partition::Keyspace& keyspace, Writer& writer);
  // Runs in a transaction, before any key is loaded. It may be run again. Throws FormatError.
  void (*load)(partition::Keyspace& keyspace, Reader& reader);
};

std::span<const Extra> all_extras();

// The records of every extra and every function library.
void write_server_records(partition::Keyspace& keyspace, Writer& writer);
void write_aux(Writer& writer, std::string_view name, std::string_view value);

}  // namespace shmdis::rdb

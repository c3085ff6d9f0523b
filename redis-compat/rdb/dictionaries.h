// The extra that carries each database's name, size, policy and routing, and what the configuration last asked of them.
// So a start from a snapshot keeps what commands have changed, exactly as a start from the store does.
#pragma once

#include "redis-compat/rdb/extras.h"

namespace shmdis::rdb {

void save_dictionaries(partition::Keyspace& keyspace, Writer& writer);
// They replace those of a store that has no keys.
void load_dictionaries(partition::Keyspace& keyspace, Reader& reader);
// Makes every database of a store that has no keys a plain one, that has yet to be configured.
void forget_dictionaries(partition::Keyspace& keyspace);

}  // namespace shmdis::rdb

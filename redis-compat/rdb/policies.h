// The extra that carries rate policies.
#pragma once

#include "redis-compat/rdb/extras.h"

namespace shmdis::rdb {

void save_rate_policies(partition::Keyspace& keyspace, Writer& writer);
void load_rate_policies(partition::Keyspace& keyspace, Reader& reader);

}  // namespace shmdis::rdb

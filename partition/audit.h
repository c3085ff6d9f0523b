#pragma once

#include "partition/keyspace.h"
#include "shm/audit.h"

namespace shmdis::partition {

// Takes the root lock and every partition's.
void lock_everything(Keyspace& keyspace);

// Checks the catalog and every dictionary, key and value, throwing shm::Damage. Returns the number of users' keys.
uint64_t audit_keyspace(shm::Audit& audit, Keyspace& keyspace);

}  // namespace shmdis::partition

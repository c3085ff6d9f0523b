// Function libraries are kept in the system database, so that every thread knows them and they outlive the server.
#pragma once

#include "partition/keyspace.h"

namespace shmdis::compat {

void remove_all_libraries(partition::Keyspace& keyspace);

}  // namespace shmdis::compat

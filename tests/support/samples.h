// Data of every type, for tests that move it between servers.
#pragma once

#include <map>
#include <string>

#include "tests/support/client.h"

namespace shmdis::test {

// Small and large values of each type, in databases 0 and 3, in forms that Redis and Valkey share. A large collection
// gets `large_size` elements. Throws on an error.
void write_samples(Client& client, int large_size);
// A small and a large hash with deadlines for some fields.
void write_expiring_fields(Client& client, int large_size);
// A stream with receipts and a released entry, which only Redis has.
void write_redis_stream(Client& client);

// What each key of the first 16 databases holds, by "DATABASE/KEY", in the same words from any server.
using Contents = std::map<std::string, std::string>;
Contents describe_contents(Client& client);
// Empty if they are the same.
std::string first_difference(const Contents& actual, const Contents& expected);

}  // namespace shmdis::test

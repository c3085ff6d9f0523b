#pragma once

#include <string>

#include "tests/support/client.h"

// Helpers for many keys, named `prefix` and a number from 0 to `count` - 1.
namespace shmdis::test {

// Keys expire if `ttl_ms` is not 0. Returns the first reply that is not a success, or else OK.
Reply fill(Client& client, const std::string& prefix, int count, const std::string& value, int ttl_ms = 0);

int count_holding(Client& client, const std::string& prefix, int count, const std::string& value);

// Writes keys one at a time until the server refuses one for lack of memory. Returns how many it took.
int fill_until_full(Client& client, const std::string& prefix, const std::string& value);

}  // namespace shmdis::test

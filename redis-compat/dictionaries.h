// Dictionaries as the configuration and the DICT commands see them. Everything here runs inside a transaction, and a
// change may throw partition::Refused or partition::UnopenedDatabase.
#pragma once

#include "redis-compat/call.h"
#include "redis-compat/config/settings.h"

namespace shmdis::compat {

// The value of the system database that holds what the last start's configuration asked for.
inline constexpr std::string_view kConfiguredName = "configured";

// The number of the database that a word gives by number or by name. Fails with `error`, or as for a bad integer.
int64_t to_database_index(const Call& call, std::string_view word, std::string_view error = {});

// Runs `change`, making a refusal the command's error.
void fail_if_refused(FunctionRef<void()> change);

// The highest database that has no name and no keys, and that no line of the settings asks for.
const partition::Database& spare_database(partition::Keyspace& keyspace, const Settings& settings);
// Makes a database the dictionary that a line describes. Its partitions follow its size, unless they were chosen.
void apply_line(partition::Keyspace& keyspace, const Settings& settings, const partition::Database& database,
                const DictionaryLine& line);
// That the dictionaries leave room for the other databases, in a store that can hold this much.
void require_capacity(partition::Keyspace& keyspace, const Settings& settings, uint64_t capacity_bytes);
// Replaces the settings' `dict` lines with those of the dictionaries that there are.
void record_dictionaries(partition::Keyspace& keyspace, Settings& settings);

// For a server that is starting: applies the `dict`, `partitions` and `partition-ranges` lines that differ from the
// last start's, and leaves the rest as commands may have changed it. Returns warnings for the log.
std::vector<std::string> apply_configuration(partition::Keyspace& keyspace, const Settings& settings);

}  // namespace shmdis::compat

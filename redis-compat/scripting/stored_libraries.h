// Function libraries as the system database holds them. Nothing here needs an interpreter; all needs a transaction.
#pragma once

#include <string>
#include <vector>

#include "redis-compat/scripting/system_hash.h"

namespace shmdis::compat::scripting {

// The tag puts these hashes under one lock.
// A library's name to its record: a stamp that no other record ever has, then its text.
inline constexpr std::string_view kLibraries = "{libraries}";
// A function's name, in lower case, to its library's.
inline constexpr std::string_view kOwners = "{libraries}functions";
// The names of libraries whose functions are not in kOwners yet.
inline constexpr std::string_view kUnindexed = "{libraries}unindexed";

inline std::string_view library_text_in(std::string_view record) { return record.substr(sizeof(uint64_t)); }
// The name must be free. Returns the stamp.
uint64_t put_library(SystemHash& libraries, const SharedScripts& shared, std::string_view name, std::string_view text);

std::vector<std::string> library_texts(partition::Keyspace& keyspace);
// Adds a library from a snapshot, to be compiled when it is first needed. Fails if its first line or name is wrong.
void restore_library(partition::Keyspace& keyspace, std::string_view text);
void remove_all_libraries(partition::Keyspace& keyspace);

}  // namespace shmdis::compat::scripting

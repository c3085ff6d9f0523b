// The file that `dir` and `dbfilename` name.
#pragma once

#include <chrono>

#include "redis-compat/config/settings.h"
#include "redis-compat/server_state.h"

namespace shmdis::server {

// For a server that is starting. Loads the file if the store has nothing to lose by that. Throws shm::StoreError,
// leaving the file untouched and none of it in the store, if it cannot be loaded or if one of the two would be lost.
void start_from_snapshot(partition::Keyspace& keyspace, const compat::ServerState& state,
                         const compat::Settings& settings);

// Whether the file has this fingerprint, a version that this release reads, and the right checksum.
bool is_sound_snapshot(const compat::Settings& settings, uint64_t fingerprint);

// Replaces the file in one step, once the new one is on disk. Returns the number of keys. Throws as write_snapshot
// does.
uint64_t save_snapshot(partition::Keyspace& keyspace, const compat::SaveState& state, const compat::Settings& settings,
                       std::chrono::milliseconds patience);
// Removes what a save that did not finish has left.
void remove_unfinished_snapshot(const compat::Settings& settings);

}  // namespace shmdis::server

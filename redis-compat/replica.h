// What being a replica means to commands. The link to the primary is in cluster/replica.
#pragma once

#include <array>
#include <map>
#include <optional>

#include "redis-compat/call.h"
#include "redis-compat/link_state.h"

namespace shmdis::rdb {
class Writer;
}

namespace shmdis::compat {

class Info;
struct ServerState;

inline constexpr std::string_view kLoadingError = "LOADING Redis is loading the dataset in memory";

// The place in a primary's stream of changes that the keys stand at. It changes in the same transaction as they do. A
// store has one only while it is a replica, and holds a whole copy.
struct Position {
  using Id = std::array<char, 40>;

  Id id;
  int64_t offset;    // of the last byte that was applied
  int64_t database;  // that the stream has selected

  // Null unless the text is as long as an id.
  static std::optional<Id> parse_id(std::string_view text);
  // From a snapshot's AUX fields, if they give one.
  static std::optional<Position> of_snapshot(const std::map<std::string, std::string>& aux);
  [[nodiscard]] std::string_view id_text() const { return {id.data(), id.size()}; }
  bool operator==(const Position&) const = default;
};

// These run inside a transaction.
std::optional<Position> load_position(partition::Keyspace& keyspace);
void store_position(partition::Keyspace& keyspace, const std::optional<Position>& position);
// Writes the AUX fields in which Redis keeps it. False if there is none.
bool save_position(partition::Keyspace& keyspace, rdb::Writer& writer);
// Whether a full sync has dropped the keys, and has not yet replaced them all.
bool holds_partial_copy(partition::Keyspace& keyspace);
// Why the link last broke, for INFO. Empty once it is up.
void store_link_error(partition::Keyspace& keyspace, std::string_view text);
// For a server that is starting. A `replicaof` line takes effect only if it differs from the last start's, since
// following a primary again would throw away what was written after REPLICAOF NO ONE.
void keep_role(partition::Keyspace& keyspace, const ServerState& state, Settings& settings);
void begin_role(partition::Keyspace& keyspace, const ServerState& state, const Settings& settings);

LinkState::Phase link_phase(Engine& engine);
// The error for a command that a replica may not run just now, or nothing.
std::string_view replica_refusal(Engine& engine, uint32_t flags);

void write_replica_info(Info& info);

}  // namespace shmdis::compat

#include "redis-compat/replica.h"

#include "redis-compat/engine/engine.h"
#include "redis-compat/monitoring/info.h"
#include "redis-compat/rdb/extras.h"

namespace shmdis::compat {
namespace {

using Phase = LinkState::Phase;

constexpr std::string_view kPositionName = "replica-position";
constexpr std::string_view kErrorName = "replica-error";

void store_or_remove(partition::Keyspace& keyspace, std::string_view name, std::string_view bytes) {
  Item item = system_item(keyspace, name);
  bytes.empty() ? item.remove() : item.assign(Type::string, bytes, kNoDeadline);
}

}  // namespace

std::optional<Position::Id> Position::parse_id(std::string_view text) {
  return text.size() == sizeof(Id) ? std::optional(load<Id>(text.data())) : std::nullopt;
}

std::optional<Position> Position::of_snapshot(const std::map<std::string, std::string>& aux) {
  const auto field = [&](const char* name) { return aux.contains(name) ? aux.at(name) : ""; };
  const std::optional<Id> id = parse_id(field("repl-id"));
  const int64_t offset = parse_integer(field("repl-offset")).value_or(-1);
  const int64_t database = parse_integer(field("repl-stream-db")).value_or(-1);
  if (!id || offset < 0 || database < 0) return std::nullopt;
  return Position{*id, offset, database};
}

std::optional<Position> load_position(partition::Keyspace& keyspace) {
  const Item item = system_item(keyspace, kPositionName);
  return item ? std::optional(load<Position>(item.value().data())) : std::nullopt;
}

void store_position(partition::Keyspace& keyspace, const std::optional<Position>& position) {
  store_or_remove(keyspace, kPositionName, position ? bytes_of(*position) : "");
}

bool save_position(partition::Keyspace& keyspace, rdb::Writer& writer) {
  const std::optional<Position> position = load_position(keyspace);
  if (!position) return false;
  rdb::write_aux(writer, "repl-stream-db", std::to_string(position->database));
  rdb::write_aux(writer, "repl-id", position->id_text());
  rdb::write_aux(writer, "repl-offset", std::to_string(position->offset));
  return true;
}

bool holds_partial_copy(partition::Keyspace& keyspace) {
  const shm::Offset state = keyspace.catalog().server;
  return state != 0 && keyspace.transaction().at<ServerState>(state).link.incomplete;
}

void store_link_error(partition::Keyspace& keyspace, std::string_view text) {
  store_or_remove(keyspace, kErrorName, text);
}

void keep_role(partition::Keyspace& keyspace, const ServerState& state, Settings& settings) {
  const Settings last = load_settings(keyspace, state);
  if (last.configured_primary == settings.configured_primary) settings.primary = last.primary;
}

void begin_role(partition::Keyspace& keyspace, const ServerState& state, const Settings& settings) {
  store_link_error(keyspace, "");
  if (!settings.primary) store_position(keyspace, std::nullopt);
  state.link.wanted = static_cast<bool>(settings.primary);
  state.link.phase = state.link.incomplete ? Phase::loading : Phase::waiting;
  state.link.down_since_ms = 0;
}

Phase link_phase(Engine& engine) {
  const LinkState& link = engine.state().link;
  const Phase phase = link.obeyed_order == link.orders ? link.phase.load() : Phase::waiting;
  if (phase != Phase::up) return phase;
  // Attached applications go on reading after a server has been killed.
  const int64_t silent_ms = engine.keyspace().now_ms() - link.heard_ms;
  return silent_ms / 1000 > engine.settings().repl_timeout_seconds ? Phase::waiting : phase;
}

std::string_view replica_refusal(Engine& engine, uint32_t flags) {
  const Settings& settings = engine.settings();
  if ((flags & kWrite) != 0 && settings.replica_read_only) {
    return "READONLY You can't write against a read only replica.";
  }
  if ((flags & kStale) == 0 && !settings.replica_serve_stale_data && link_phase(engine) != Phase::up) {
    return "MASTERDOWN Link with MASTER is down and replica-serve-stale-data is set to 'no'.";
  }
  // REPLICAOF is the way out after a load has failed, so it decides for itself.
  const bool is_replicaof = (flags & (kAdmin | kStale)) == (kAdmin | kStale);
  return (flags & kLoading) == 0 && engine.state().link.incomplete && !is_replicaof ? kLoadingError : "";
}

void write_replica_info(Info& info) {
  Engine& engine = info.call.engine;
  const Settings& settings = engine.settings();
  const LinkState& link = engine.state().link;
  const Phase phase = link_phase(engine);
  const bool is_syncing = phase == Phase::transfer || phase == Phase::loading;
  const Position position = load_position(info.call.keyspace).value_or(Position{});
  const auto seconds_since = [&](int64_t time_ms) { return std::max<int64_t>(info.call.now_ms() - time_ms, 0) / 1000; };
  info.field("role", "slave");
  info.field("master_host", settings.primary.host);
  info.field("master_port", settings.primary.port);
  info.field("master_link_status", phase == Phase::up ? "up" : "down");
  info.field("master_last_io_seconds_ago", phase == Phase::up ? seconds_since(link.heard_ms) : -1);
  info.field("master_sync_in_progress", is_syncing ? 1 : 0);
  info.field("slave_read_repl_offset",
             std::max<int64_t>(phase == Phase::up ? link.read_offset.load() : 0, position.offset));
  info.field("slave_repl_offset", position.offset);
  if (is_syncing) {
    info.field("master_sync_total_bytes", link.transfer_bytes.load());
    info.field("master_sync_read_bytes", link.transferred_bytes.load());
    info.field("master_sync_last_io_seconds_ago", seconds_since(link.heard_ms));
  }
  if (phase != Phase::up) {
    info.field("master_link_down_since_seconds", link.down_since_ms != 0 ? seconds_since(link.down_since_ms) : -1);
    if (const Item error = system_item(info.call.keyspace, kErrorName)) info.field("master_link_error", error.value());
  }
  info.field("slave_read_only", settings.replica_read_only ? 1 : 0);
}

}  // namespace shmdis::compat

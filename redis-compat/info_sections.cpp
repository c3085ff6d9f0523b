#include "redis-compat/info_sections.h"

#include "partition/scan.h"
#include "redis-compat/engine.h"
#include "redis-compat/saving.h"

namespace shmdis::compat {
namespace {

template <class Read>
uint64_t sum(const Info& info, Read read) {
  uint64_t total = 0;
  for (const Peer* peer : all_peers(info.call.keyspace.transaction(), info.call.engine.state())) {
    total += std::invoke(read, peer->statistics);
  }
  return total;
}

uint64_t sum_keys(const Info& info, uint64_t partition::Census::*figure) {
  uint64_t total = 0;
  for (const partition::Database* database : info.call.keyspace.databases()) total += take_census(*database).*figure;
  return total;
}

}  // namespace

void write_server_info(Info& info) {
  const ServerState& state = info.call.engine.state();
  info.field("redis_version", "8.8.0");
  info.field("shmdis_version", SHMDIS_VERSION);
  info.field("redis_mode", "standalone");
  info.field("process_id", state.supervisor_pid);
  info.field("run_id", fmt::format("{:016x}{:016x}{:08x}", state.run_id[0], state.run_id[1], state.run_id[2] >> 32));
  info.field("tcp_port", info.call.settings().port);
  info.field("uptime_in_seconds", (info.call.now_ms() - state.started_ms) / 1000);
}

void write_clients_info(Info& info) {
  uint64_t connected = 0;
  uint64_t blocked = 0;
  uint64_t tracking = 0;
  for_each_client(info.call.keyspace, info.call.engine.state(), [&](const Peer&, const ClientRecord& record) {
    ++connected;
    if (record.waiter != 0 || (record.activity.modes & kPaused) != 0) ++blocked;
    if ((record.activity.modes & kTracking) != 0) ++tracking;
  });
  info.field("connected_clients", connected);
  info.field("maxclients", info.call.settings().maxclients);
  info.field("blocked_clients", blocked);
  info.field("tracking_clients", tracking);
}

void write_memory_info(Info& info) {
  const partition::Account& account = *info.call.database.account;
  info.size_field("used_memory", shm::peek(account.budget.used_pages) * shm::kPageBytes);
  info.size_field("maxmemory", info.call.settings().maxmemory_bytes);
  info.field("maxmemory_policy", policy_name(account.policy));
}

void write_persistence_info(Info& info) {
  info.field("loading", 0);
  write_saving_info(info);
  info.field("aof_enabled", 0);
}

void write_stats_info(Info& info) {
  using partition::Census;
  info.field("total_connections_received", sum(info, &Statistics::connections_received));
  info.field("total_commands_processed", sum(info, [](const Statistics& statistics) {
               uint64_t calls = 0;
               for (const Statistics::OfCommand& command : statistics.commands) calls += command.calls;
               return calls;
             }));
  uint64_t migration_sockets = 0;
  for (const auto& load : info.call.engine.state().loads) migration_sockets += shm::peek(load.migration_sockets);
  info.field("migrate_cached_sockets", migration_sockets);
  info.field("rejected_connections", sum(info, &Statistics::connections_rejected));
  info.field("expired_subkeys", sum_keys(info, &Census::expired_parts));
  info.field("expired_keys", sum_keys(info, &Census::expired));
  info.field("evicted_keys", sum_keys(info, &Census::evicted));
  info.field("keyspace_hits", sum_keys(info, &Census::hits));
  info.field("keyspace_misses", sum_keys(info, &Census::misses));
  info.call.engine.tracking().write_info(info);
  info.field("total_error_replies", sum(info, &Statistics::error_replies));
  info.field("client_query_buffer_limit_disconnections", sum(info, &Statistics::query_limit_disconnections));
  info.field("client_output_buffer_limit_disconnections", sum(info, &Statistics::output_limit_disconnections));
  info.field("acl_access_denied_auth", sum(info, &Statistics::failed_logins));
  info.field("acl_access_denied_cmd", sum(info, &Statistics::command_denials));
  info.field("acl_access_denied_key", sum(info, &Statistics::key_denials));
  info.field("acl_access_denied_channel", sum(info, &Statistics::channel_denials));
}

void write_replication_info(Info& info) {
  info.field("role", "master");
  info.field("connected_slaves", 0);
}

void write_command_info(Info& info) {
  using Of = Statistics::OfCommand;
  for (const Command& command : info.call.engine.commands().all()) {
    const auto total = [&](uint64_t Of::*figure) {
      return sum(info, [&](const Statistics& statistics) { return statistics.commands[command.id].*figure; });
    };
    const uint64_t calls = total(&Of::calls);
    if (calls + total(&Of::rejected_calls) == 0) continue;
    const uint64_t each_ns = total(&Of::timed_ns) / std::max(total(&Of::timed_calls), uint64_t{1});
    info.field(fmt::format("cmdstat_{}", command.name),
               fmt::format("calls={},usec={},usec_per_call={:.2f},rejected_calls={},failed_calls={}", calls,
                           calls * each_ns / 1000, static_cast<double>(each_ns) / 1000, total(&Of::rejected_calls),
                           total(&Of::failed_calls)));
  }
}

void write_error_info(Info& info) {
  std::map<std::string, uint64_t> counts;
  for (const Peer* peer : all_peers(info.call.keyspace.transaction(), info.call.engine.state())) {
    for (const Statistics::OfError& error : peer->statistics.errors) {
      if (const uint64_t count = shm::peek(error.count); count != 0) counts[error.code] += count;
    }
  }
  for (const auto& [code, count] : counts) info.field("errorstat_" + code, fmt::format("count={}", count));
}

void write_cluster_info(Info& info) { info.field("cluster_enabled", 0); }

void write_keyspace_info(Info& info) {
  for (const partition::Database* database : info.call.keyspace.databases()) {
    const partition::Census census = take_census(*database);
    if (census.keys == 0) continue;
    info.field(fmt::format("db{}", database->index),
               fmt::format("keys={},expires={},avg_ttl={},subexpiry={}", census.keys, census.keys_with_deadline,
                           sample_mean_ttl_ms(info.call.keyspace, *database), census.keys_with_part_deadline));
  }
}

}  // namespace shmdis::compat

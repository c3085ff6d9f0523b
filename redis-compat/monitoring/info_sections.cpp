#include "redis-compat/monitoring/info_sections.h"

#include <sys/utsname.h>
#include <unistd.h>

#include <filesystem>

#include "redis-compat/clients/blocking.h"
#include "redis-compat/clients/registry.h"
#include "redis-compat/engine/engine.h"
#include "redis-compat/monitoring/totals.h"
#include "redis-compat/replica.h"
#include "redis-compat/saving.h"
#include "redis-compat/scripting/script_info.h"
#include "redis-compat/version.h"

namespace shmdis::compat {
namespace {

using partition::Census;

double ratio(uint64_t part, uint64_t whole) {
  return whole == 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
}

std::string run_id(const ServerState& state) {
  return fmt::format("{:016x}{:016x}{:08x}", state.run_id[0], state.run_id[1], state.run_id[2] >> 32);
}

size_t names_in(const Info& info, Registry::Kind kind) { return Registry(info.call.keyspace, kind).size(); }

void write_slowlog_totals(Info& info, const Totals& totals) {
  Statistics::OfCommand all{};
  for (const Statistics* thread : totals.threads()) {
    for (const Statistics::OfCommand& command : thread->commands) {
      all.slow_calls += shm::peek(command.slow_calls);
      all.slow_ns += shm::peek(command.slow_ns);
      all.slowest_ns = std::max(all.slowest_ns, shm::peek(command.slowest_ns));
    }
  }
  info.field("slowlog_commands_count", all.slow_calls);
  info.field("slowlog_commands_time_ms_max", ratio(all.slowest_ns, 1'000'000));
  info.field("slowlog_commands_time_ms_sum", ratio(all.slow_ns, 1'000'000));
}

}  // namespace

void write_server_info(Info& info) {
  const ServerState& state = info.call.engine.state();
  const Settings& settings = info.call.settings();
  utsname system{};
  uname(&system);
  std::error_code ignored;
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  const int64_t uptime_seconds = (info.call.now_ms() - state.started_ms) / 1000;
  info.field("redis_version", kRedisVersion);
  info.field("shmdis_version", SHMDIS_VERSION);
  info.field("redis_mode", settings.cluster_enabled ? "cluster" : "standalone");
  info.field("os", fmt::format("{} {} {}", +system.sysname, +system.release, +system.machine));
  info.field("arch_bits", 8 * sizeof(void*));
  info.field("multiplexing_api", "epoll");
  info.field("process_id", state.supervisor_pid);
  info.field("process_supervised", settings.process_supervised ? "systemd" : "no");
  info.field("run_id", run_id(state));
  info.field("tcp_port", settings.port);
  info.field("server_time_usec", duration_cast<std::chrono::microseconds>(now).count());
  info.field("uptime_in_seconds", uptime_seconds);
  info.field("uptime_in_days", uptime_seconds / 86400);
  info.field("hz", 10);
  info.field("executable", std::filesystem::read_symlink("/proc/self/exe", ignored).string());
  info.field("config_file", settings.config_file);
  info.field("workers", state.workers);
  info.field("shm_dir", settings.shm_dir);
}

void write_clients_info(Info& info) {
  uint64_t connected = 0;
  uint64_t blocked = 0;
  uint64_t tracking = 0;
  uint64_t subscribed = 0;
  uint64_t watching = 0;
  for_each_client(info.call.keyspace, info.call.engine.state(), [&](const Peer&, const ClientRecord& record) {
    ++connected;
    if (record.waiter != 0 || (record.activity.modes & kPaused) != 0) ++blocked;
    if ((record.activity.modes & kTracking) != 0) ++tracking;
    if ((record.activity.modes & kSubscribed) != 0) ++subscribed;
    if (record.activity.watched_keys != 0) ++watching;
  });
  info.field("connected_clients", connected);
  info.field("maxclients", info.call.settings().maxclients);
  info.field("blocked_clients", blocked);
  info.field("tracking_clients", tracking);
  info.field("pubsub_clients", subscribed);
  info.field("watching_clients", watching);
  const AwaitedKeys awaited = count_awaited_keys(info.call.engine);
  info.field("total_blocking_keys", awaited.all);
  info.field("total_blocking_keys_on_nokey", awaited.even_if_deleted);
}

void write_memory_info(Info& info) {
  Engine& engine = info.call.engine;
  engine.recorder().measure_process();
  const MemoryTotals memory = Totals(engine).memory();
  const partition::Account& account = *info.call.database.account;
  const bool shares_main_account = &account == &info.call.keyspace.catalog().main;
  info.size_field("used_memory", memory.used_bytes);
  info.size_field("used_memory_rss", memory.resident_bytes());
  info.size_field("used_memory_peak", memory.peak_bytes);
  info.field("used_memory_peak_perc", fmt::format("{:.2f}%", 100 * ratio(memory.used_bytes, memory.peak_bytes)));
  info.field("used_memory_overhead", memory.system_bytes);
  info.field("used_memory_dataset", memory.used_bytes);
  info.size_field("used_memory_store", memory.store_bytes);
  info.size_field("total_system_memory", static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)));
  info.size_field("maxmemory", shares_main_account ? info.call.settings().maxmemory_bytes
                                                   : shm::peek(account.budget.limit_pages) * shm::kPageBytes);
  info.field("maxmemory_policy", policy_name(account.policy));
  info.size_field("store_capacity", engine.state().capacity_bytes);
  info.field("mem_fragmentation_ratio", ratio(memory.resident_bytes(), memory.used_bytes + memory.system_bytes));
  info.field("mem_clients_normal", memory.client_bytes);
  scripting::write_memory_fields(info);
}

void write_persistence_info(Info& info) {
  info.field("loading", info.call.engine.state().link.incomplete ? 1 : 0);
  info.field("async_loading", 0);
  write_saving_info(info);
  info.field("aof_enabled", 0);
  info.field("aof_rewrite_in_progress", 0);
  info.field("aof_rewrite_scheduled", 0);
}

void write_threads_info(Info& info) {
  const ServerState& state = info.call.engine.state();
  for (uint32_t index = 0; index < state.workers; ++index) {
    const Peer* peer = find_peer(info.call.keyspace.transaction(), state, index);
    const bool counted = peer != nullptr && shm::peek(peer->statistics.epoch) == state.statistics_epoch;
    info.field(
        fmt::format("io_thread_{}", index),
        fmt::format("clients={},reads={},writes={}", shm::peek(state.loads[index].open),
                    counted ? shm::peek(peer->statistics.reads) : 0, counted ? shm::peek(peer->statistics.writes) : 0));
  }
}

void write_stats_info(Info& info) {
  const Totals totals(info.call.engine);
  uint64_t calls = 0;
  for (const Statistics* thread : totals.threads()) calls += thread->total_calls();
  info.field("total_connections_received", totals(&Statistics::connections_received));
  info.field("total_commands_processed", calls);
  info.field("instantaneous_ops_per_sec", totals(&Usage::commands_per_second));
  info.field("total_net_input_bytes", totals(&Statistics::input_bytes));
  info.field("total_net_output_bytes", totals(&Statistics::output_bytes));
  info.field("instantaneous_input_kbps", ratio(totals(&Usage::input_bytes_per_second), 1024));
  info.field("instantaneous_output_kbps", ratio(totals(&Usage::output_bytes_per_second), 1024));
  info.field("rejected_connections", totals(&Statistics::connections_rejected));
  info.field("expired_subkeys", totals(&Census::expired_parts));
  info.field("expired_keys", totals(&Census::expired));
  info.field("evicted_keys", totals(&Census::evicted));
  info.field("evicted_clients", totals(&Statistics::evicted_clients));
  info.field("evicted_scripts", totals(&Statistics::evicted_scripts));
  info.field("keyspace_hits", totals(&Census::hits));
  info.field("keyspace_misses", totals(&Census::misses));
  info.field("pubsub_channels", names_in(info, Registry::Kind::channels));
  info.field("pubsub_patterns", names_in(info, Registry::Kind::patterns));
  info.field("pubsubshard_channels", names_in(info, Registry::Kind::shard_channels));
  uint64_t migration_sockets = 0;
  for (const auto& load : info.call.engine.state().loads) migration_sockets += shm::peek(load.migration_sockets);
  info.field("migrate_cached_sockets", migration_sockets);
  info.call.engine.tracking().write_info(info);
  info.field("total_error_replies", totals(&Statistics::error_replies));
  info.field("total_reads_processed", totals(&Statistics::reads));
  info.field("total_writes_processed", totals(&Statistics::writes));
  info.field("client_query_buffer_limit_disconnections", totals(&Statistics::query_limit_disconnections));
  info.field("client_output_buffer_limit_disconnections", totals(&Statistics::output_limit_disconnections));
  write_slowlog_totals(info, totals);
  info.field("acl_access_denied_auth", totals(&Statistics::failed_logins));
  info.field("acl_access_denied_cmd", totals(&Statistics::command_denials));
  info.field("acl_access_denied_key", totals(&Statistics::key_denials));
  info.field("acl_access_denied_channel", totals(&Statistics::channel_denials));
}

void write_replication_info(Info& info) {
  const std::optional<Position> position = load_position(info.call.keyspace);
  info.call.settings().primary ? write_replica_info(info) : info.field("role", "master");
  info.field("connected_slaves", 0);
  info.field("master_failover_state", "no-failover");
  info.field("master_replid", position ? std::string(position->id_text()) : run_id(info.call.engine.state()));
  info.field("master_replid2", std::string(40, '0'));
  info.field("master_repl_offset", position ? position->offset : 0);
  info.field("second_repl_offset", -1);
  info.field("repl_backlog_active", 0);
}

void write_cpu_info(Info& info) {
  info.call.engine.recorder().measure_process();
  const Totals totals(info.call.engine);
  info.field("used_cpu_sys", fmt::format("{:.6f}", ratio(totals(&Usage::system_us), 1'000'000)));
  info.field("used_cpu_user", fmt::format("{:.6f}", ratio(totals(&Usage::user_us), 1'000'000)));
}

void write_command_info(Info& info) {
  const Totals all(info.call.engine);
  for (const Command& command : info.call.engine.commands().all()) {
    const CommandTotals totals = all.of_command(command.id);
    const Statistics::OfCommand& counters = totals.counters;
    if (counters.calls + counters.rejected_calls == 0) continue;
    const auto time_ns = static_cast<uint64_t>(totals.estimated_ns());
    std::string line = fmt::format("calls={},usec={},usec_per_call={:.2f},rejected_calls={},failed_calls={}",
                                   counters.calls, time_ns / 1000, ratio(time_ns, counters.calls) / 1000,
                                   counters.rejected_calls, counters.failed_calls);
    if (counters.slow_calls != 0) {
      line +=
          fmt::format(",slowlog_count={},slowlog_time_ms_sum={:.2f},slowlog_time_ms_max={:.2f}", counters.slow_calls,
                      ratio(counters.slow_ns, 1'000'000), ratio(counters.slowest_ns, 1'000'000));
    }
    info.field(fmt::format("cmdstat_{}", command.name), line);
  }
}

void write_error_info(Info& info) {
  const Totals totals(info.call.engine);
  std::map<std::string, uint64_t> counts;
  for (const Statistics* thread : totals.threads()) {
    for (const Statistics::OfError& error : thread->errors) {
      if (const uint64_t count = shm::peek(error.count); count != 0) counts[error.code] += count;
    }
  }
  for (const auto& [code, count] : counts) {
    std::string name = "errorstat_" + code;  // a script chooses its own codes
    std::ranges::replace_if(
        name, [](char byte) { return byte == ':' || byte == '#'; }, '_');
    info.field(name, fmt::format("count={}", count));
  }
}

void write_latency_info(Info& info) {
  const Settings& settings = info.call.settings();
  if (!settings.latency_tracking) return;
  const Totals all(info.call.engine);
  for (const Command& command : info.call.engine.commands().all()) {
    const CommandTotals totals = all.of_command(command.id);
    if (totals.counters.calls == 0 || totals.durations_count() == 0) continue;
    std::string line;
    for (const double percent : settings.latency_tracking_info_percentiles) {
      line += fmt::format("{}p{}={:.3f}", line.empty() ? "" : ",", percent, totals.percentile_ns(percent) / 1000);
    }
    info.field(fmt::format("latency_percentiles_usec_{}", command.name), line);
  }
}

void write_cluster_info(Info& info) { info.field("cluster_enabled", info.call.settings().cluster_enabled ? 1 : 0); }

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

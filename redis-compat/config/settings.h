#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "partition/policy.h"
#include "redis-compat/config/dictionary_lines.h"

namespace shmdis::compat {

enum class LogLevel : uint8_t { debug, verbose, notice, warning, nothing };
enum class ChannelAccess : uint8_t { allchannels, resetchannels };
// Whose forms a snapshot or a payload takes for what Redis and Valkey write differently.
enum class RdbDialect : uint8_t { redis, valkey };

// Save once there have been this many changes, and this long has passed since the last save.
struct SaveRule {
  int64_t seconds;
  uint64_t changes;
};

// A client is cut off above the hard limit, or after `soft_seconds` above the soft one. Zero is no limit.
struct OutputBufferLimit {
  uint64_t hard_bytes = 0;
  uint64_t soft_bytes = 0;
  uint64_t soft_seconds = 0;
};

// The server that a replica follows.
struct Primary {
  std::string host;  // Empty if there is none.
  int port = 0;

  explicit operator bool() const { return !host.empty(); }
  bool operator==(const Primary&) const = default;
  [[nodiscard]] std::string text() const { return *this ? host + " " + std::to_string(port) : ""; }
};

using NamedValues = std::vector<std::pair<std::string, std::string>>;

// The whole configuration, as a plain value. Each field is named after its directive and starts at its default;
// directive_table.cpp has the ranges.
struct Settings {
  // Connections.
  int port = 6379;
  std::vector<std::string> bind = {"127.0.0.1", "-::1"};
  std::string unixsocket;
  uint32_t unixsocketperm = 0;
  int tcp_backlog = 511;
  int tcp_keepalive_seconds = 300;
  int timeout_seconds = 0;
  uint32_t maxclients = 10000;
  OutputBufferLimit normal_output_limit;
  OutputBufferLimit replica_output_limit = {256 << 20, 64 << 20, 60};
  OutputBufferLimit pubsub_output_limit = {32 << 20, 8 << 20, 60};
  uint64_t client_query_buffer_limit_bytes = 1 << 30;
  uint64_t maxmemory_clients = 0;
  bool maxmemory_clients_is_percent = false;  // Of `maxmemory`. Otherwise it is in bytes.
  uint64_t proto_max_bulk_len = 512 << 20;

  // The HTTP admin endpoint.
  int admin_port = 0;
  std::string admin_bind = "127.0.0.1";
  std::string admin_token;

  // Access.
  std::string requirepass;
  std::string aclfile;
  std::string initial_users;  // As the store keeps them. Made by loading the configuration, and not serialized.
  bool protected_mode = true;
  uint64_t acllog_max_len = 128;
  ChannelAccess acl_pubsub_default = ChannelAccess::resetchannels;

  // Processes. Loading the configuration makes `dir` and `config_file` absolute and canonical.
  std::string dir;
  std::string config_file;  // Empty if there is none.
  std::string logfile;      // Empty for standard output.
  LogLevel loglevel = LogLevel::notice;
  std::string pidfile;
  bool daemonize = false;
  bool process_supervised = false;  // By systemd, as the server finds when it starts.
  int workers = 0;                  // Zero: one for each usable core.

  // The store. Loading the configuration fills in `shm_dir` and makes it absolute.
  std::string shm_dir;
  bool shm_dir_defaulted = false;
  std::string shm_group;
  bool shm_keep = true;
  int partitions = 0;  // Zero: scaled to the budget.
  int databases = 16;
  std::vector<DictionaryLine> dictionaries;
  std::vector<RangesLine> partition_ranges;
  uint64_t maxmemory_bytes = 0;
  partition::Policy maxmemory_policy = partition::Policy::noeviction;
  int maxmemory_samples = 5;
  int lfu_log_factor = 10;
  int lfu_decay_time = 1;  // In minutes.

  // Snapshots.
  std::vector<SaveRule> save_rules = {{3600, 1}, {300, 100}, {60, 10000}};
  std::string dbfilename = "dump.rdb";
  bool rdbcompression = true;
  bool rdbchecksum = true;
  RdbDialect rdb_dialect = RdbDialect::redis;
  bool stop_writes_on_bgsave_error = true;
  std::string shutdown_on_sigterm = "default";
  std::string shutdown_on_sigint = "default";
  int rdb_key_save_delay_us = 0;

  // Following a primary.
  Primary primary;
  std::string configured_primary;  // What the configuration last said, which REPLICAOF may have overruled.
  std::string masterauth;
  std::string masteruser;
  bool replica_read_only = true;
  bool replica_serve_stale_data = true;
  bool replica_ignore_maxmemory = true;
  int repl_timeout_seconds = 60;
  std::string replica_announce_ip;
  int replica_announce_port = 0;

  // Cluster mode, which `cluster_etcd` implies.
  bool cluster_enabled = false;
  std::string cluster_etcd;
  std::string cluster_name = "default";
  std::string cluster_etcd_user;
  std::string cluster_etcd_password;
  std::string cluster_etcd_ca_file;
  std::string cluster_etcd_cert_file;
  std::string cluster_etcd_key_file;
  std::string cluster_announce_ip;
  int cluster_announce_port = 0;

  // Where a value leaves its packed form.
  uint64_t stream_node_max_bytes = 4096;
  uint64_t stream_node_max_entries = 100;
  uint32_t stream_idmp_duration_seconds = 100;
  uint32_t stream_idmp_maxsize = 100;
  uint64_t hll_sparse_max_bytes = 3000;

  // Notifications and monitoring.
  uint32_t notify_keyspace_events = 0;  // The bits of event_classes.h.
  uint64_t tracking_table_max_keys = 1000000;
  int64_t busy_reply_threshold_ms = 5000;
  uint64_t lua_memory_limit_bytes = 1 << 30;
  int64_t slowlog_log_slower_than_us = 10000;
  uint64_t slowlog_max_len = 128;
  int slowlog_entry_max_argc = 32;
  uint64_t slowlog_entry_max_string_len = 128;
  int64_t latency_monitor_threshold_ms = 0;
  bool latency_tracking = true;
  std::vector<double> latency_tracking_info_percentiles = {50, 99, 99.9};

  // The values given to directives that have no effect here, kept for CONFIG GET.
  NamedValues inert;

  [[nodiscard]] int announced_port() const { return cluster_announce_port != 0 ? cluster_announce_port : port; }
  [[nodiscard]] std::string snapshot_path() const { return dir + "/" + dbfilename; }

  // The form in which settings pass between processes. `parse` takes only what `serialize` wrote, and does no I/O.
  std::string serialize() const;
  static Settings parse(std::string_view serialized);
};

// Why a change was refused, or nullopt if it was made.
using Refusal = std::optional<std::string>;

// CONFIG SET, given an even number of names and values. Makes every change or none. A refusal is Redis's error text
// without the leading "ERR ".
[[nodiscard]] Refusal config_set(Settings& settings, std::span<const std::string_view> names_and_values);

// The text of CONFIG SET's error, for a caller that has its own reason to refuse a value.
std::string config_set_failure(std::string_view name, std::string_view cause);

// CONFIG GET: each name or alias that a pattern matches, once, with its value.
NamedValues config_get(const Settings& settings, std::span<const std::string_view> patterns);

}  // namespace shmdis::compat

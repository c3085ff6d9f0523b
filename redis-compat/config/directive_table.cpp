#include <array>
#include <cstdint>

#include "redis-compat/config/directives.h"

namespace shmdis::compat {
namespace {

constexpr uint64_t kIntMax = INT32_MAX;
constexpr int64_t kMebibyte = 1 << 20;

constexpr Syntax integer(int64_t min = 0, uint64_t max = INT64_MAX) { return {ValueKind::integer, min, max}; }
constexpr Syntax memory(int64_t min = 0, uint64_t max = INT64_MAX) { return {ValueKind::memory, min, max}; }
constexpr Syntax choice(std::string_view choices) { return {.kind = ValueKind::choice, .choices = choices}; }

constexpr Syntax kBoolean = {ValueKind::boolean};
constexpr Syntax kText = {ValueKind::text};
constexpr Syntax kWords = {ValueKind::words};
constexpr Syntax kPort = integer(0, 65535);
constexpr Syntax kPolicies = choice(
    "volatile-lru, volatile-lfu, volatile-random, volatile-ttl, volatile-lrm, "
    "allkeys-lru, allkeys-lfu, allkeys-random, allkeys-lrm, noeviction");

// Lets a row of the table name only what is unusual about it.
struct Row : Directive {
  template <typename Value>
  constexpr Row with(Value Directive::*member, Value value) const {
    Row changed = *this;
    changed.*member = value;
    return changed;
  }

  constexpr Row fixed() const { return with(&Row::change, Change::immutable); }
  constexpr Row guarded() const { return with(&Row::change, Change::guarded); }
  constexpr Row hidden() const { return with(&Row::visibility, Visibility::hidden); }
  constexpr Row file_only() const { return with(&Row::visibility, Visibility::file_only); }
  constexpr Row derived() const { return with(&Row::visibility, Visibility::derived); }
  constexpr Row or_named(std::string_view other) const { return with(&Row::alias, other); }
  constexpr Row needs(std::string_view feature) const { return with(&Row::missing_feature, feature); }
  constexpr Row unless(std::string_view values) const { return with(&Row::also_harmless, values); }
};

constexpr Row acts(std::string_view name, Syntax syntax, const Field& field) { return {{name, syntax, &field}}; }
constexpr Row inert(std::string_view name, Syntax syntax, std::string_view default_value) {
  return {{name, syntax, nullptr, default_value}};
}

using S = Settings;

// clang-format off
constexpr auto kDirectives = std::to_array<Directive>({
    // Ours.
    acts("workers", integer(0, 64), kField<&S::workers>).fixed(),
    acts("partitions", integer(0, 1024), kField<&S::partitions>).fixed(),
    acts("dict", {ValueKind::lines}, kDictionariesField).fixed(),
    acts("partition-ranges", {ValueKind::lines}, kRangesField).fixed(),
    acts("shm-dir", kText, kField<&S::shm_dir>).fixed(),
    acts("shm-group", kText, kField<&S::shm_group>).fixed(),
    acts("shm-keep", kBoolean, kField<&S::shm_keep>).fixed(),
    acts("rdb-dialect", choice("redis, valkey"), kField<&S::rdb_dialect>),
    acts("admin-port", kPort, kField<&S::admin_port>).fixed(),
    acts("admin-bind", kText, kField<&S::admin_bind>).fixed(),
    acts("admin-token", kText, kField<&S::admin_token>).fixed(),
    acts("cluster-etcd", kText, kField<&S::cluster_etcd>).fixed(),
    acts("cluster-name", kText, kField<&S::cluster_name>).fixed(),
    acts("cluster-etcd-user", kText, kField<&S::cluster_etcd_user>).fixed(),
    acts("cluster-etcd-password", kText, kField<&S::cluster_etcd_password>).fixed(),
    acts("cluster-etcd-ca-file", kText, kField<&S::cluster_etcd_ca_file>).fixed(),
    acts("cluster-etcd-cert-file", kText, kField<&S::cluster_etcd_cert_file>).fixed(),
    acts("cluster-etcd-key-file", kText, kField<&S::cluster_etcd_key_file>).fixed(),
    acts("shm-dir-defaulted", kBoolean, kField<&S::shm_dir_defaulted>).derived(),
    acts("configured-primary", kText, kField<&S::configured_primary>).derived(),
    acts("process-supervised", kBoolean, kField<&S::process_supervised>).derived(),
    acts("config-file", kText, kField<&S::config_file>).derived(),

    // Redis's, with the same effect here.
    acts("port", kPort, kField<&S::port>).fixed(),
    acts("bind", kWords, kBindField).fixed(),
    acts("unixsocket", kText, kField<&S::unixsocket>).fixed(),
    acts("unixsocketperm", {ValueKind::octal, 0, 0777}, kField<&S::unixsocketperm>).fixed(),
    acts("tcp-backlog", integer(0, kIntMax), kField<&S::tcp_backlog>).fixed(),
    acts("tcp-keepalive", integer(0, kIntMax), kField<&S::tcp_keepalive_seconds>),
    acts("timeout", integer(0, kIntMax), kField<&S::timeout_seconds>),
    acts("maxclients", integer(1, UINT32_MAX), kField<&S::maxclients>),
    acts("client-output-buffer-limit", kWords, kOutputLimitsField),
    acts("client-query-buffer-limit", memory(kMebibyte), kField<&S::client_query_buffer_limit_bytes>),
    acts("maxmemory-clients", kText, kClientMemoryField),
    acts("proto-max-bulk-len", memory(kMebibyte), kField<&S::proto_max_bulk_len>),
    acts("cluster-enabled", kBoolean, kField<&S::cluster_enabled>).fixed(),
    acts("cluster-announce-ip", kText, kField<&S::cluster_announce_ip>).fixed(),
    acts("cluster-announce-port", kPort, kField<&S::cluster_announce_port>).fixed(),
    acts("requirepass", kText, kField<&S::requirepass>),
    acts("protected-mode", kBoolean, kField<&S::protected_mode>),
    acts("aclfile", kText, kField<&S::aclfile>).fixed(),
    inert("user", kWords, "").file_only(),  // The loader reads these lines itself.
    acts("acllog-max-len", integer(), kField<&S::acllog_max_len>),
    acts("acl-pubsub-default", choice("allchannels, resetchannels"), kField<&S::acl_pubsub_default>),
    acts("dir", kText, kField<&S::dir>).guarded(),
    acts("logfile", kText, kField<&S::logfile>).fixed(),
    acts("loglevel", choice("debug, verbose, notice, warning, nothing"), kField<&S::loglevel>),
    acts("pidfile", kText, kField<&S::pidfile>).fixed(),
    acts("daemonize", kBoolean, kField<&S::daemonize>).fixed(),
    acts("databases", integer(1, 16384), kField<&S::databases>).fixed(),
    acts("maxmemory", memory(0, UINT64_MAX), kField<&S::maxmemory_bytes>),
    acts("maxmemory-policy", kPolicies, kPolicyField),
    acts("maxmemory-samples", integer(1, 64), kField<&S::maxmemory_samples>),
    acts("lfu-log-factor", integer(0, kIntMax), kField<&S::lfu_log_factor>),
    acts("lfu-decay-time", integer(0, kIntMax), kField<&S::lfu_decay_time>),
    acts("save", kWords, kSaveRulesField),
    acts("dbfilename", kText, kSnapshotNameField).guarded(),
    acts("rdbcompression", kBoolean, kField<&S::rdbcompression>),
    acts("rdbchecksum", kBoolean, kField<&S::rdbchecksum>).fixed(),
    acts("stop-writes-on-bgsave-error", kBoolean, kField<&S::stop_writes_on_bgsave_error>),
    acts("shutdown-on-sigterm", kWords, kOnSigtermField),
    acts("shutdown-on-sigint", kWords, kOnSigintField),
    acts("rdb-key-save-delay", integer(INT32_MIN, kIntMax), kField<&S::rdb_key_save_delay_us>).hidden(),
    acts("replicaof", kWords, kPrimaryField).or_named("slaveof").fixed(),
    acts("masterauth", kText, kField<&S::masterauth>),
    acts("masteruser", kText, kField<&S::masteruser>),
    acts("repl-timeout", integer(1, kIntMax), kField<&S::repl_timeout_seconds>),
    acts("replica-announce-ip", kText, kField<&S::replica_announce_ip>).or_named("slave-announce-ip"),
    acts("replica-announce-port", kPort, kField<&S::replica_announce_port>).or_named("slave-announce-port"),
    acts("replica-ignore-maxmemory", kBoolean, kField<&S::replica_ignore_maxmemory>).or_named("slave-ignore-maxmemory"),
    acts("replica-read-only", kBoolean, kField<&S::replica_read_only>).or_named("slave-read-only"),
    acts("replica-serve-stale-data", kBoolean, kField<&S::replica_serve_stale_data>).or_named("slave-serve-stale-data"),
    acts("stream-node-max-bytes", memory(), kField<&S::stream_node_max_bytes>),
    acts("stream-node-max-entries", integer(), kField<&S::stream_node_max_entries>),
    acts("stream-idmp-duration", integer(1, 86400), kField<&S::stream_idmp_duration_seconds>),
    acts("stream-idmp-maxsize", integer(1, 10000), kField<&S::stream_idmp_maxsize>),
    acts("hll-sparse-max-bytes", memory(), kField<&S::hll_sparse_max_bytes>),
    acts("notify-keyspace-events", kText, kEventClassesField),
    acts("tracking-table-max-keys", integer(), kField<&S::tracking_table_max_keys>),
    acts("busy-reply-threshold", integer(), kField<&S::busy_reply_threshold_ms>).or_named("lua-time-limit"),
    acts("lua-memory-limit", memory(kMebibyte), kField<&S::lua_memory_limit_bytes>),
    acts("slowlog-log-slower-than", integer(-1), kField<&S::slowlog_log_slower_than_us>),
    acts("slowlog-max-len", integer(), kField<&S::slowlog_max_len>),
    acts("slowlog-entry-max-argc", integer(2, kIntMax), kField<&S::slowlog_entry_max_argc>),
    acts("slowlog-entry-max-string-len", integer(1), kField<&S::slowlog_entry_max_string_len>),
    acts("latency-monitor-threshold", integer(), kField<&S::latency_monitor_threshold_ms>),
    acts("latency-tracking", kBoolean, kField<&S::latency_tracking>),
    acts("latency-tracking-info-percentiles", kWords, kPercentilesField),

    // Valkey's names for some of those.
    acts("primaryauth", kText, kField<&S::masterauth>).hidden(),
    acts("primaryuser", kText, kField<&S::masteruser>).hidden(),
    acts("commandlog-execution-slower-than", integer(-1), kField<&S::slowlog_log_slower_than_us>).hidden(),
    acts("commandlog-slow-execution-max-len", integer(), kField<&S::slowlog_max_len>).hidden(),

    // Promises that we cannot keep.
    inert("appendonly", kBoolean, "no").needs("an append-only file"),
    inert("gopher-enabled", kBoolean, "no").file_only().needs("the Gopher protocol"),
    inert("import-mode", kBoolean, "no").hidden().needs("suspending expiry for an import"),
    inert("loadmodule", kWords, "").file_only().needs("modules"),
    inert("log-format", choice("legacy, logfmt, json"), "legacy").hidden().needs("other log formats"),
    inert("log-timestamp-format", choice("legacy, iso8601, milliseconds"), "legacy").hidden()
        .needs("other log formats"),
    inert("min-replicas-to-write", integer(0, kIntMax), "0").or_named("min-slaves-to-write").needs("replicas"),
    inert("rdma-port", kPort, "0").hidden().needs("RDMA"),
    inert("rename-command", kWords, "").file_only().needs("renaming commands"),
    inert("sentinel", kWords, "").file_only().needs("Sentinel"),
    inert("socket-mark-id", integer(0, UINT32_MAX), "0").fixed().needs("marking sockets"),
    inert("supervised", choice("upstart, systemd, auto, no"), "no").fixed().needs("Upstart")
        .unless("auto, systemd"),
    inert("syslog-enabled", kBoolean, "no").fixed().needs("logging to syslog"),
    inert("tls-cluster", kBoolean, "no").needs("TLS"),
    inert("tls-port", kPort, "0").needs("TLS"),
    inert("tls-replication", kBoolean, "no").needs("TLS"),
    inert("unixsocketgroup", kText, "").fixed().hidden().needs("changing the socket's group"),

    // Redis 8.8's tuning of its own internals, or of features that are off.
    inert("active-defrag-cycle-max", integer(1, 99), "25"),
    inert("active-defrag-cycle-min", integer(1, 99), "1"),
    inert("active-defrag-ignore-bytes", memory(1), "104857600"),
    inert("active-defrag-max-scan-fields", integer(1), "1000"),
    inert("active-defrag-threshold-lower", integer(0, 1000), "10"),
    inert("active-defrag-threshold-upper", integer(0, 1000), "100"),
    inert("active-expire-effort", integer(1, 10), "1"),
    inert("activedefrag", kBoolean, "no"),
    inert("activerehashing", kBoolean, "yes"),
    inert("always-show-logo", kBoolean, "no").fixed(),
    inert("aof-load-corrupt-tail-max-size", integer(), "0"),
    inert("aof-load-truncated", kBoolean, "yes"),
    inert("aof-rewrite-cpulist", kText, "").or_named("aof_rewrite_cpulist").fixed(),
    inert("aof-rewrite-incremental-fsync", kBoolean, "yes"),
    inert("aof-timestamp-enabled", kBoolean, "no"),
    inert("aof-use-rdb-preamble", kBoolean, "yes"),
    inert("appenddirname", kText, "appendonlydir").fixed(),
    inert("appendfilename", kText, "appendonly.aof").fixed(),
    inert("appendfsync", choice("everysec, always, no"), "everysec"),
    inert("array-slice-size", integer(256, 65536), "4096"),
    inert("array-sparse-kmax", integer(0, 256), "10"),
    inert("array-sparse-kmin", integer(0, 256), "5"),
    inert("auto-aof-rewrite-min-size", memory(), "67108864"),
    inert("auto-aof-rewrite-percentage", integer(0, kIntMax), "100"),
    inert("bgsave-cpulist", kText, "").or_named("bgsave_cpulist").fixed(),
    inert("bind-source-addr", kText, ""),
    inert("bio-cpulist", kText, "").or_named("bio_cpulist").fixed(),
    inert("cluster-allow-pubsubshard-when-down", kBoolean, "yes"),
    inert("cluster-allow-reads-when-down", kBoolean, "no"),
    inert("cluster-allow-replica-migration", kBoolean, "yes"),
    inert("cluster-announce-bus-port", integer(0, 65535), "0"),
    inert("cluster-announce-hostname", kText, ""),
    inert("cluster-announce-human-nodename", kText, ""),
    inert("cluster-announce-tls-port", integer(0, 65535), "0"),
    inert("cluster-compatibility-sample-ratio", integer(0, 100), "0"),
    inert("cluster-config-file", kText, "nodes.conf").fixed(),
    inert("cluster-link-sendbuf-limit", memory(), "0"),
    inert("cluster-migration-barrier", integer(0, kIntMax), "1"),
    inert("cluster-node-timeout", integer(), "15000"),
    inert("cluster-port", kPort, "0").fixed(),
    inert("cluster-preferred-endpoint-type", choice("ip, hostname, unknown-endpoint"), "ip"),
    inert("cluster-replica-no-failover", kBoolean, "no").or_named("cluster-slave-no-failover"),
    inert("cluster-replica-validity-factor", integer(0, kIntMax), "10").or_named("cluster-slave-validity-factor"),
    inert("cluster-require-full-coverage", kBoolean, "yes"),
    inert("cluster-slot-migration-handoff-max-lag-bytes", memory(), "1048576"),
    inert("cluster-slot-migration-write-pause-timeout", integer(), "10000"),
    inert("cluster-slot-stats-enabled", kWords, "no"),
    inert("crash-log-enabled", kBoolean, "yes"),
    inert("crash-memcheck-enabled", kBoolean, "yes"),
    inert("disable-thp", kBoolean, "yes").fixed(),
    inert("dynamic-hz", kBoolean, "yes"),
    inert("enable-debug-command", choice("no, yes, local"), "no").fixed(),
    inert("enable-module-command", choice("no, yes, local"), "no").fixed(),
    inert("enable-protected-configs", choice("no, yes, local"), "no").fixed(),
    inert("hash-max-listpack-entries", integer(), "512").or_named("hash-max-ziplist-entries"),
    inert("hash-max-listpack-value", memory(), "64").or_named("hash-max-ziplist-value"),
    inert("hide-user-data-from-log", kBoolean, "no"),
    inert("hz", integer(0, kIntMax), "10"),
    inert("ignore-warnings", kText, ""),
    inert("io-threads", integer(1, 128), "1").fixed(),
    inert("jemalloc-bg-thread", kBoolean, "yes"),
    inert("key-memory-histograms", kBoolean, "no"),
    inert("lazyfree-lazy-eviction", kBoolean, "no"),
    inert("lazyfree-lazy-expire", kBoolean, "no"),
    inert("lazyfree-lazy-server-del", kBoolean, "no"),
    inert("lazyfree-lazy-user-del", kBoolean, "no"),
    inert("lazyfree-lazy-user-flush", kBoolean, "no"),
    inert("list-compress-depth", integer(0, kIntMax), "0"),
    inert("list-max-listpack-size", integer(INT32_MIN, kIntMax), "-2").or_named("list-max-ziplist-size"),
    inert("locale-collate", kText, ""),
    inert("lookahead", integer(1, kIntMax), "16"),
    inert("max-new-connections-per-cycle", integer(1, 1000), "10"),
    inert("max-new-tls-connections-per-cycle", integer(1, 1000), "1"),
    inert("maxmemory-eviction-tenacity", integer(0, 100), "10"),
    inert("min-replicas-max-lag", integer(0, kIntMax), "10").or_named("min-slaves-max-lag"),
    inert("no-appendfsync-on-rewrite", kBoolean, "no"),
    inert("oom-score-adj", choice("no, yes, relative, absolute"), "no"),
    inert("oom-score-adj-values", kWords, "0 200 800"),
    inert("proc-title-template", kText, "{title} {listen-addr} {server-mode}"),
    inert("propagation-error-behavior", choice("ignore, panic, panic-on-replicas"), "ignore"),
    inert("rdb-del-sync-files", kBoolean, "no"),
    inert("rdb-save-incremental-fsync", kBoolean, "yes"),
    inert("repl-backlog-size", memory(1), "1048576"),
    inert("repl-backlog-ttl", integer(), "3600"),
    inert("repl-disable-tcp-nodelay", kBoolean, "no"),
    inert("repl-diskless-load", choice("disabled, on-empty-db, swapdb, flushdb"), "disabled"),
    inert("repl-diskless-sync", kBoolean, "yes"),
    inert("repl-diskless-sync-delay", integer(0, kIntMax), "5"),
    inert("repl-diskless-sync-max-replicas", integer(0, kIntMax), "0"),
    inert("repl-ping-replica-period", integer(1, kIntMax), "10").or_named("repl-ping-slave-period"),
    inert("replica-announced", kBoolean, "yes"),
    inert("replica-full-sync-buffer-limit", memory(), "0"),
    inert("replica-ignore-disk-write-errors", kBoolean, "no"),
    inert("replica-lazy-flush", kBoolean, "no").or_named("slave-lazy-flush"),
    inert("replica-priority", integer(0, kIntMax), "100").or_named("slave-priority"),
    inert("sanitize-dump-payload", choice("no, yes, clients"), "no"),
    inert("server-cpulist", kText, "").or_named("server_cpulist").fixed(),
    inert("set-max-intset-entries", integer(), "512"),
    inert("set-max-listpack-entries", integer(), "128"),
    inert("set-max-listpack-value", integer(), "64"),
    inert("set-proc-title", kBoolean, "yes").fixed(),
    inert("shutdown-timeout", integer(0, kIntMax), "10"),
    inert("syslog-facility", choice("user, local0, local1, local2, local3, local4, local5, local6, local7"), "local0")
        .fixed(),
    inert("syslog-ident", kText, "redis").fixed(),
    inert("tls-auth-clients", choice("no, yes, optional"), "yes"),
    inert("tls-auth-clients-user", choice("CN, off"), "off"),
    inert("tls-ca-cert-dir", kText, ""),
    inert("tls-ca-cert-file", kText, ""),
    inert("tls-cert-file", kText, ""),
    inert("tls-ciphers", kText, ""),
    inert("tls-ciphersuites", kText, ""),
    inert("tls-client-cert-file", kText, ""),
    inert("tls-client-key-file", kText, ""),
    inert("tls-client-key-file-pass", kText, ""),
    inert("tls-dh-params-file", kText, ""),
    inert("tls-key-file", kText, ""),
    inert("tls-key-file-pass", kText, ""),
    inert("tls-prefer-server-ciphers", kBoolean, "no"),
    inert("tls-protocols", kText, ""),
    inert("tls-session-cache-size", integer(0, kIntMax), "20480"),
    inert("tls-session-cache-timeout", integer(0, kIntMax), "300"),
    inert("tls-session-caching", kBoolean, "yes"),
    inert("vset-force-single-threaded-execution", kBoolean, "no"),
    inert("zset-max-listpack-entries", integer(), "128").or_named("zset-max-ziplist-entries"),
    inert("zset-max-listpack-value", memory(), "64").or_named("zset-max-ziplist-value"),

    // The same, but left out of Redis's CONFIG GET *.
    inert("aof-disable-auto-gc", kBoolean, "no").hidden(),
    inert("cluster-ping-interval", integer(), "0").hidden(),
    inert("key-load-delay", integer(INT32_MIN, kIntMax), "0").hidden(),
    inert("loading-process-events-interval-bytes", integer(1024), "524288").hidden(),
    inert("prefetch-batch-max-size", integer(0, 128), "16").hidden(),
    inert("repl-rdb-channel", kBoolean, "yes").hidden(),
    inert("use-exit-on-panic", kBoolean, "no").hidden(),
    inert("watchdog-period", integer(0, kIntMax), "0").hidden(),

    // Found in the files of older versions.
    inert("aof-load-broken", kBoolean, "no").file_only(),
    inert("aof-load-broken-max-size", memory(), "4194304").file_only(),
    inert("io-threads-do-reads", kBoolean, "no").file_only(),
    inert("list-max-ziplist-entries", integer(), "512").file_only(),
    inert("list-max-ziplist-value", memory(), "64").file_only(),
    inert("lua-replicate-commands", kBoolean, "yes").file_only(),

    // Valkey's tuning.
    inert("active-defrag-cycle-us", integer(0, 100000), "500").hidden(),
    inert("availability-zone", kText, "").hidden(),
    inert("cluster-announce-client-ipv4", kText, "").hidden(),
    inert("cluster-announce-client-ipv6", kText, "").hidden(),
    inert("cluster-announce-client-port", integer(0, 65535), "0").hidden(),
    inert("cluster-announce-client-tls-port", integer(0, 65535), "0").hidden(),
    inert("cluster-blacklist-ttl", integer(), "60").hidden(),
    inert("cluster-config-save-behavior", choice("sync, best-effort"), "sync").hidden(),
    inert("cluster-databases", integer(0, kIntMax), "1").fixed().hidden(),
    inert("cluster-manual-failover-timeout", integer(1, kIntMax), "5000").hidden(),
    inert("cluster-slot-migration-log-max-len", integer(), "1000").hidden(),
    inert("commandlog-large-reply-max-len", integer(), "128").hidden(),
    inert("commandlog-large-request-max-len", integer(), "128").hidden(),
    inert("commandlog-reply-larger-than", integer(-1), "1048576").hidden(),
    inert("commandlog-request-larger-than", integer(-1), "1048576").hidden(),
    inert("dual-channel-replication-enabled", kBoolean, "no").hidden(),
    inert("extended-redis-compatibility", kBoolean, "no").hidden(),
    inert("hash-seed", kText, "").fixed().hidden(),
    inert("mptcp", kBoolean, "no").fixed().hidden(),
    inert("rdb-version-check", choice("strict, relaxed"), "strict").hidden(),
    inert("rdma-bind", kWords, "").hidden(),
    inert("rdma-completion-vector", integer(-1, 1024), "-1").fixed().hidden(),
    inert("rdma-rx-size", memory(), "1048576").fixed().hidden(),
    inert("repl-mptcp", kBoolean, "no").fixed().hidden(),
    inert("slot-migration-max-failover-repl-bytes", memory(), "0").hidden(),
    inert("tls-auto-reload-interval", integer(0, kIntMax), "0").hidden(),
    inert("enable-debug-assert", kBoolean, "no").fixed().hidden(),
    inert("events-per-io-thread", integer(0, kIntMax), "2").hidden(),
});
// clang-format on

}  // namespace

std::span<const Directive> all_directives() { return kDirectives; }

}  // namespace shmdis::compat

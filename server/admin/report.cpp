#include "server/admin/report.h"

#include <fmt/core.h>
#include <rapidjson/encodings.h>
#include <rapidjson/memorystream.h>

#include "redis-compat/monitoring/totals.h"
#include "redis-compat/table/command_table.h"

namespace shmdis::server {
namespace {

using compat::Statistics;
using partition::DictionaryFigures;

constexpr unsigned kReplacementCharacter = 0xfffd;

// A name may be any bytes. Each byte that is not text becomes U+FFFD and two hex digits, as do those of U+FFFD itself.
std::string to_text(std::string_view name) {
  std::string text;
  while (!name.empty()) {
    rapidjson::MemoryStream stream(name.data(), name.size());
    unsigned code = 0;
    const bool sound = rapidjson::UTF8<>::Decode(stream, &code) && code >= ' ' && code != kReplacementCharacter;
    const size_t size = sound ? stream.Tell() : 1;
    text += sound ? std::string(name.substr(0, size)) : fmt::format("\ufffd{:02x}", static_cast<uint8_t>(name[0]));
    name.remove_prefix(size);
  }
  return text;
}

std::string label(std::string_view name, std::string_view text) {
  std::string pair = fmt::format("{}=\"", name);
  for (const char byte : text) {
    if (byte == '"' || byte == '\\') pair += '\\';
    pair += byte;
  }
  return pair + '"';
}

class Metrics {
 public:
  // A name that ends in "_total" is a counter's.
  void begin(std::string_view name, std::string_view help) {
    name_ = name;
    text_ += fmt::format("# HELP shmdis_{0} {1}\n# TYPE shmdis_{0} {2}\n", name, help,
                         name.ends_with("_total") ? "counter" : "gauge");
  }
  void sample(std::string_view labels, auto value) {
    text_ += fmt::format("shmdis_{}{{{}}} {}\n", name_, labels, value);
  }
  void single(std::string_view name, std::string_view help, auto value) {
    begin(name, help);
    text_ += fmt::format("shmdis_{} {}\n", name, value);
  }
  std::string take() { return std::move(text_); }

 private:
  std::string_view name_;
  std::string text_;
};

void add_databases(Metrics& metrics, const std::vector<DictionaryFigures>& databases) {
  using Of = const DictionaryFigures&;
  const auto labels = [](Of database) {
    return fmt::format("db=\"{}\",{}", database.index, label("dict", database.name));
  };
  const auto family = [&](std::string_view name, std::string_view help, uint64_t (*figure)(Of)) {
    metrics.begin(name, help);
    for (Of database : databases) metrics.sample(labels(database), figure(database));
  };
  family("db_keys", "Keys in a database.", [](Of database) { return database.keys; });
  family("db_used_bytes", "Memory that a database's keys use.", [](Of database) { return database.used_bytes; });
  family("db_capacity_bytes", "A dictionary's budget, or the one that unnamed databases share.",
         [](Of database) { return database.capacity_bytes; });
  family("db_hits_total", "Reads that found their key.", [](Of database) { return database.tally.hits; });
  family("db_misses_total", "Reads that did not.", [](Of database) { return database.tally.misses; });
  family("db_expired_keys_total", "Keys that expired.", [](Of database) { return database.tally.expired; });
  family("db_evicted_keys_total", "Keys that were evicted.", [](Of database) { return database.tally.evicted; });

  const auto of_partitions = [&](std::string_view name, std::string_view help, auto figure) {
    metrics.begin(name, help);
    for (Of database : databases) {
      for (size_t index = 0; index < database.partitions.size(); ++index) {
        metrics.sample(fmt::format("{},partition=\"{}\"", labels(database), index), database.partitions[index].*figure);
      }
    }
  };
  of_partitions("partition_keys", "Keys in a partition.", &partition::PartitionFigures::keys);
  of_partitions("partition_bytes", "Memory that a partition uses.", &partition::PartitionFigures::size_bytes);
}

void add_limits(Metrics& metrics, const Report& report) {
  using Of = const compat::RatePolicy&;
  const auto family = [&](std::string_view name, std::string_view help, auto figure) {
    metrics.begin(name, help);
    for (const auto& [policy_name, policy] : report.limits) {
      metrics.sample(label("policy", policy_name) + ',' + label("algorithm", compat::algorithm_name(policy)),
                     figure(policy));
    }
  };
  family("rate_limit", "What a policy allows in each period.", [](Of policy) { return policy.limit; });
  family("rate_period_seconds", "A policy's period.",
         [](Of policy) { return static_cast<double>(policy.period_ms) / 1000; });
  family("rate_burst", "The size of a policy's bucket, or 0 for a window.", [](Of policy) { return policy.burst; });
}

}  // namespace

Report take_report(partition::Keyspace& keyspace, const compat::ServerState& state) {
  keyspace.read_clock();
  const compat::Totals totals(keyspace, state);
  Report report{.time_ms = keyspace.now_ms(),
                .uptime_ms = keyspace.now_ms() - state.started_ms,
                .workers = state.workers,
                .connections_received = totals(&Statistics::connections_received),
                .connections_rejected = totals(&Statistics::connections_rejected),
                .input_bytes = totals(&Statistics::input_bytes),
                .output_bytes = totals(&Statistics::output_bytes),
                .store_bytes = keyspace.transaction().segment().held_bytes()};
  for (const auto& load : state.loads) report.clients += shm::peek(load.open);
  for (const compat::Command& command : compat::CommandTable::instance().all()) {
    const Statistics::OfCommand counters = totals.of_command(command.id).counters;
    const uint64_t errors = counters.failed_calls + counters.rejected_calls;
    if (counters.calls + errors > 0) report.commands.push_back({command.name, counters.calls, errors});
  }

  // One lock at a time is held, and only briefly.
  std::vector<const partition::Database*> databases;
  keyspace.transact([&] { databases = keyspace.databases(); });
  for (const partition::Database* database : databases) {
    DictionaryFigures figures;
    keyspace.transact([&] { figures = figures_of(keyspace, *database); });
    figures.name = to_text(figures.name);
    report.databases.push_back(std::move(figures));
  }
  keyspace.transact([&] { report.limits = compat::all_rate_policies(keyspace); });
  for (auto& [name, policy] : report.limits) name = to_text(name);
  return report;
}

std::string to_metrics(const Report& report) {
  Metrics metrics;
  metrics.begin("build_info", "The server's version.");
  metrics.sample(label("version", SHMDIS_VERSION), 1);
  metrics.single("uptime_seconds", "Time since the server started.", report.uptime_ms / 1000);
  metrics.single("workers", "Worker processes.", report.workers);
  metrics.single("connected_clients", "Open client connections.", report.clients);
  metrics.single("connections_received_total", "Connections accepted.", report.connections_received);
  metrics.single("connections_rejected_total", "Connections refused.", report.connections_rejected);
  metrics.single("network_input_bytes_total", "Bytes read from clients.", report.input_bytes);
  metrics.single("network_output_bytes_total", "Bytes sent to clients.", report.output_bytes);
  metrics.single("store_bytes", "Shared memory that the store holds.", report.store_bytes);
  metrics.begin("commands_total", "Commands that ran.");
  for (const auto& command : report.commands) metrics.sample(label("command", command.name), command.calls);
  metrics.begin("command_errors_total", "Commands that failed or were refused.");
  for (const auto& command : report.commands) metrics.sample(label("command", command.name), command.errors);
  add_databases(metrics, report.databases);
  add_limits(metrics, report);
  return metrics.take();
}

}  // namespace shmdis::server

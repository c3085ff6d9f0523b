// The figures that the admin endpoint shows, and their two forms.
#pragma once

#include "partition/dictionaries.h"
#include "redis-compat/limits/rate_policies.h"

namespace shmdis::server {

struct Report {
  struct CommandCalls {
    std::string_view name;
    uint64_t calls;
    uint64_t errors;
  };

  int64_t time_ms;
  int64_t uptime_ms;
  uint64_t workers;
  uint64_t clients;
  uint64_t connections_received;
  uint64_t connections_rejected;
  uint64_t input_bytes;
  uint64_t output_bytes;
  uint64_t store_bytes;
  std::vector<CommandCalls> commands;  // those that have been called
  std::vector<partition::DictionaryFigures> databases;
  std::vector<std::pair<std::string, compat::RatePolicy>> limits;
};

// Runs its own transactions. Names in the result are all valid UTF-8, and still distinct.
Report take_report(partition::Keyspace& keyspace, const compat::ServerState& state);

// Prometheus's text format.
std::string to_metrics(const Report& report);

}  // namespace shmdis::server

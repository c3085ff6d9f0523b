#include <stdexcept>

#include "redis-compat/config/config_rewrite.h"
#include "redis-compat/engine/engine.h"
#include "redis-compat/monitoring/totals.h"

namespace shmdis::compat {
namespace {

void config_get(Call& call) {
  const NamedValues found = config_get(load_settings(call.keyspace, call.engine.state()), call.words.subspan(2));
  call.reply.map(found.size());
  for (const auto& [name, value] : found) call.reply.field(name, value);
}

void config_set(Call& call) {
  if (call.size() % 2 != 0) fail(kSyntaxError);
  Engine& engine = call.engine;
  Settings settings = load_settings(call.keyspace, engine.state());
  if (const Refusal refusal = config_set(settings, call.words.subspan(2))) fail("ERR {}", *refusal);
  store_settings(call.keyspace, engine.state(), settings);
  engine.effects().after_commit([&engine, wanted_bytes = settings.maxmemory_bytes] {
    if (wanted_bytes <= engine.state().capacity_bytes) return;
    engine.host().warn(fmt::format("maxmemory is above the {} bytes that the store can hold, so that is the limit",
                                   engine.state().capacity_bytes));
  });
  call.reply.ok();
}

void resetstat(Call& call) {
  reset_statistics(call.keyspace, call.engine.state());
  call.engine.effects().after_commit([&engine = call.engine] { engine.refresh(); });
  call.reply.ok();
}

// Nothing may wait for a disk while it holds a lock. So inside MULTI the file is written later, and a failure can only
// be logged.
void rewrite(Call& call) {
  if (call.settings().config_file.empty()) fail("ERR The server is running without a config file");
  const auto write_file = [&engine = call.engine]() -> Refusal {
    try {
      engine.refresh();
      rewrite_config_file(engine.settings(), engine.access().users());
      return std::nullopt;
    } catch (const std::runtime_error& error) {
      engine.host().warn(fmt::format("CONFIG REWRITE failed: {}", error.what()));
      return error.what();
    }
  };
  if (call.caller != Call::Caller::client) {
    call.engine.effects().after_commit([write_file] { std::ignore = write_file(); });
  } else if (const Refusal refusal = write_file()) {
    fail("ERR Rewriting config file: {}", *refusal);
  }
  call.reply.ok();
}

constexpr uint32_t kConfigFlags = kAdmin | kAnyTime;

// clang-format off
constexpr CommandRow kConfigRows[] = {
    {"config|get", config_get, -3, kConfigFlags, {},
     "parameter [parameter ...]", "Returns the settings whose names match."},
    {"config|set", config_set, -4, kConfigFlags, {},
     "parameter value [parameter value ...]", "Changes settings for every worker: all of them, or none."},
    {"config|resetstat", resetstat, 2, kConfigFlags, {},
     "", "Sets INFO's counters to zero."},
    {"config|rewrite", rewrite, 2, kConfigFlags, {},
     "", "Brings the configuration file in line with the settings."},
};
// clang-format on

}  // namespace

Family config_commands() { return {Group::server, kConfigRows}; }

}  // namespace shmdis::compat

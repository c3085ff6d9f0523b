#include "redis-compat/engine.h"

namespace shmdis::compat {
namespace {

void get(Call& call) {
  const NamedValues found = config_get(load_settings(call.keyspace, call.engine.state()), call.words.subspan(2));
  call.reply.map(found.size());
  for (const auto& [name, value] : found) {
    call.reply.bulk(name);
    call.reply.bulk(value);
  }
}

void set(Call& call) {
  if (call.size() % 2 != 0) fail(kSyntaxError);
  Engine& engine = call.engine;
  Settings settings = load_settings(call.keyspace, engine.state());
  if (const Refusal refusal = config_set(settings, call.words.subspan(2))) fail("ERR {}", *refusal);
  store_settings(call.keyspace, engine.state(), settings);
  engine.effects().after_commit([] {});
  call.reply.ok();
}

constexpr uint32_t kFlags = kAdmin | kNoScript | kLoading | kStale;

// clang-format off
constexpr CommandRow kRows[] = {
    {"config|get", get, -3, kFlags, {},
     "parameter [parameter ...]", "Returns the settings whose names match."},
    {"config|set", set, -4, kFlags, {},
     "parameter value [parameter value ...]", "Changes settings for every worker: all of them, or none."},
};
// clang-format on

}  // namespace

Family config_commands() { return {Group::server, kRows}; }

}  // namespace shmdis::compat

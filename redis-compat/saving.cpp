#include "redis-compat/saving.h"

#include "redis-compat/engine/engine.h"
#include "redis-compat/monitoring/info.h"
#include "redis-compat/rdb/snapshot_writer.h"

namespace shmdis::compat {
namespace {

constexpr int64_t kRetryAfterFailureMs = 5000;

void raise_to(std::atomic<uint64_t>& word, uint64_t least) {
  for (uint64_t seen = word; seen < least && !word.compare_exchange_weak(seen, least);) continue;
}

uint64_t unsaved_changes(Engine& engine) {
  const uint64_t changes = rdb::count_changes(engine.keyspace());
  return changes - std::min<uint64_t>(changes, engine.state().saving.saved_changes);
}

ExitPlan plan_for_signal(std::string_view options, const Settings& settings) {
  const auto has = [&](std::string_view option) { return options.find(option) != std::string_view::npos; };
  return {.save = !has("nosave") && (has("save") || !settings.save_rules.empty()), .force = has("force")};
}

}  // namespace

uint64_t request_save(Engine& engine, bool in_background) {
  const SaveState& state = engine.state().saving;
  const uint64_t number = state.started + 1;
  raise_to(state.wanted, number);
  if (in_background) raise_to(state.wanted_in_background, number);
  engine.host().call_supervisor();
  return number;
}

void wait_for_save(const Call& call, std::function<bool(bool saved)> then) {
  Engine& engine = call.engine;
  engine.begin_wait(call.session);
  engine.effects().after_commit([&engine, then = std::move(then)] {
    engine.host().repeat([&engine, then, number = request_save(engine, false)]() mutable {
      const SaveState& state = engine.state().saving;
      if (state.finished < number) return false;
      if (state.succeeded >= number || state.failed >= number) return then(state.succeeded >= number);
      number = request_save(engine, false);
      return false;
    });
  });
}

void apply_save_rules(Engine& engine) {
  const SaveState& state = engine.state().saving;
  const int64_t now_ms = partition::Keyspace::system_time_ms();
  const bool failing = state.failed > state.succeeded;
  if (engine.state().link.incomplete) return;
  if (state.wanted > state.finished || (failing && std::abs(now_ms - state.started_ms) < kRetryAfterFailureMs)) return;
  const auto is_due = [&](const SaveRule& rule) {
    return (now_ms - state.saved_ms) / 1000 >= rule.seconds && unsaved_changes(engine) >= rule.changes;
  };
  // While writes are refused, no rule might ever fall due.
  const Settings& settings = engine.settings();
  if (refuses_writes(state, settings) || std::ranges::any_of(settings.save_rules, is_due)) request_save(engine, true);
}

void save_after_flush(const Call& call) {
  Engine& engine = call.engine;
  if (call.settings().save_rules.empty()) return call.reply.ok();
  if (call.caller != Call::Caller::client || engine.is_guest()) {
    engine.effects().after_commit([&engine] { request_save(engine, false); });
    return call.reply.ok();
  }
  wait_for_save(call, [&engine, id = call.session.id](bool) {
    engine.end_wait(id);
    return true;
  });
}

void shut_down(const Call& call, ExitPlan plan) {
  Engine& engine = call.engine;
  const SaveState& state = engine.state().saving;
  engine.begin_wait(call.session);
  engine.effects().after_commit([&engine, &state, plan, id = call.session.id] {
    engine.host().repeat([&engine, &state, id, refused = state.refused_shutdowns.load()] {
      if (state.refused_shutdowns == refused) return false;
      engine.end_wait(id, "ERR Errors trying to SHUTDOWN. Check logs.");
      return true;
    });
    state.on_command = plan;
    engine.host().shut_down();
  });
}

void publish_exit_plans(const SaveState& state, const Settings& settings) {
  state.on_sigterm = plan_for_signal(settings.shutdown_on_sigterm, settings);
  state.on_sigint = plan_for_signal(settings.shutdown_on_sigint, settings);
}

bool refuses_writes(const SaveState& state, const Settings& settings) {
  return settings.stop_writes_on_bgsave_error && !settings.save_rules.empty() &&
         state.failed_in_background > state.succeeded;
}

void write_saving_info(Info& info) {
  const SaveState& state = info.call.engine.state().saving;
  const bool running = state.in_background();
  const int64_t running_ms = state.started > state.finished ? info.call.now_ms() - state.started_ms : 0;
  const int64_t duration_ms = state.last_duration_ms;
  info.field("rdb_changes_since_last_save", unsaved_changes(info.call.engine));
  info.field("rdb_bgsave_in_progress", running ? 1 : 0);
  info.field("rdb_last_save_time", state.saved_ms / 1000);
  info.field("rdb_last_bgsave_status", state.failed > state.succeeded ? "err" : "ok");
  info.field("rdb_last_bgsave_time_sec", duration_ms < 0 ? -1 : duration_ms / 1000);
  info.field("rdb_current_bgsave_time_sec", running ? running_ms / 1000 : -1);
  info.field("rdb_saves", state.successes.load());
  info.field("rdb_last_load_keys_expired", state.expired_keys.load());
  info.field("rdb_last_load_keys_loaded", state.loaded_keys.load());
}

}  // namespace shmdis::compat

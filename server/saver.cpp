#include "server/saver.h"

#include <sys/wait.h>

#include <csignal>

#include "partition/snapshot.h"
#include "redis-compat/rdb/snapshot_writer.h"
#include "redis-compat/saving.h"
#include "server/log.h"
#include "server/snapshot_file.h"

namespace shmdis::server {
namespace {

using namespace std::chrono_literals;
using partition::Keyspace;

constexpr int kCancelledStatus = 2;
// A shutdown must not wait for ever behind an endless script.
constexpr auto kShutdownPatience = 5s;

}  // namespace

Saver::Saver(Store& store, const compat::Settings& settings)
    : store_(store), settings_(settings), state_(store.state().saving) {
  state_.wanted = state_.finished = state_.started.load();
  state_.wanted_in_background = state_.failed = state_.failed_in_background = state_.successes = 0;
  state_.last_duration_ms = -1;
  state_.on_command = {.given = false};
  if (state_.saved_ms == 0) state_.saved_ms = Keyspace::system_time_ms();
  compat::publish_exit_plans(state_, settings);
}

void Saver::begin() {
  state_.started_ms = Keyspace::system_time_ms();
  ++state_.started;
  superseded_ = false;
}

int Saver::run() {
  std::signal(SIGXFSZ, SIG_IGN);
  const auto patience = exit_plan_ ? kShutdownPatience : std::chrono::milliseconds::max();
  std::string cause;
  try {
    const auto transaction = store_.become_worker(compat::kSaverSlot);
    if (exit_plan_) transaction->set_patience(patience);
    Keyspace keyspace(*transaction, store_.catalog());
    compat::Settings settings;
    transaction->run([&] { settings = compat::load_settings(keyspace, store_.state()); });
    set_log_level(settings.loglevel);
    const uint64_t keys = save_snapshot(keyspace, state_, settings, patience);
    log_notice("Saved {} keys to {} in {} ms", keys, settings.snapshot_path(),
               Keyspace::system_time_ms() - state_.started_ms);
    return EXIT_SUCCESS;
  } catch (const partition::Snapshot::Cancelled&) {
    log_notice("Gave up a save, as every database is being flushed");
    return kCancelledStatus;
  } catch (const shm::Busy& busy) {
    cause =
        fmt::format("process {} keeps one of the store's locks", store_.segment().control().slots[busy.owner_slot].pid);
  } catch (const shm::OutOfMemory&) {
    cause = "the store's file system is full";
  } catch (const std::exception& error) {
    cause = error.what();
  }
  log_warning("Cannot save the snapshot {}: {}", settings_.snapshot_path(), cause);
  return EXIT_FAILURE;
}

void Saver::end(int status) {
  const uint64_t number = state_.started;
  const bool succeeded = status == 0;
  const bool failed = !succeeded && !superseded_ && !(WIFEXITED(status) && WEXITSTATUS(status) == kCancelledStatus);
  const bool was_failing = state_.failed_in_background > state_.succeeded;
  state_.last_duration_ms = Keyspace::system_time_ms() - state_.started_ms;
  if (succeeded) {
    state_.saved_ms = Keyspace::system_time_ms();
    state_.succeeded = number;
    ++state_.successes;
  } else {
    remove_unfinished_snapshot(settings_);
  }
  if (failed) {
    if (WIFSIGNALED(status)) log_warning("A save was ended by signal {}. The last good file stays", WTERMSIG(status));
    state_.failed = number;
    if (state_.wanted_in_background == number) state_.failed_in_background = number;
  }
  if (was_failing != (state_.failed_in_background > state_.succeeded)) ++store_.state().version;
  state_.finished = number;

  if (!exit_plan_ || number != exit_save_) return;
  if (may_stop_) {
    lost_last_save_ = !succeeded && !exit_plan_->force;
  } else if (failed) {
    log_warning("Not shutting down, as the snapshot could not be saved. SHUTDOWN NOSAVE stops the server without one");
    exit_plan_.reset();
    ++state_.refused_shutdowns;
  } else {
    may_stop_ = true;
  }
}

bool Saver::begin_shutdown(int signal) {
  compat::ExitPlan plan = state_.on_command.exchange({.given = false});
  const bool insists = !plan.given && signal == SIGINT && exit_plan_;
  if (!plan.given) plan = signal == SIGINT ? state_.on_sigint : state_.on_sigterm;
  if (insists) plan.save = false;
  if (exit_plan_ && (plan.save || !exit_plan_->save)) return false;

  log_notice("Shutting down");
  exit_plan_ = plan;
  may_stop_ = may_stop_ || !plan.save || plan.force;
  exit_save_ = may_stop_ ? 0 : state_.started + 1;
  state_.wanted = exit_save_;
  return superseded_ = true;
}

void Saver::finish_shutdown() {
  Keyspace keyspace(store_.transaction(), store_.catalog());
  const bool is_saved =
      exit_save_ != 0 && state_.succeeded >= exit_save_ && state_.saved_changes == rdb::count_changes(keyspace);
  exit_save_ = exit_plan_->save && !is_saved && !store_.state().link.incomplete ? state_.started + 1 : 0;
  state_.wanted = exit_save_;
}

}  // namespace shmdis::server

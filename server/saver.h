#pragma once

#include <optional>

#include "server/store.h"

namespace shmdis::server {

// The supervisor's part in saving: when to start a process that saves, and what its exit means. It takes no lock.
//
// A shutdown saves while the workers still serve, so that the server can stay up if that fails. If anything has changed
// by the time that they have stopped, it saves again.
class Saver {
 public:
  // `settings` are those of the start; a saving process reads the current ones.
  Saver(Store& store, const compat::Settings& settings);

  [[nodiscard]] bool is_wanted() const { return state_.wanted > state_.started; }
  // Call before forking.
  void begin();
  // In the forked process. Returns its exit status.
  int run();
  // With the process's wait status.
  void end(int status);

  // For an upgrade. The first is for a save that is about to be killed; the second returns its save's number.
  void supersede() { superseded_ = true; }
  uint64_t request() { return state_.wanted = state_.started + 1; }

  // On SIGTERM, which SHUTDOWN also sends, or SIGINT. Returns whether a save that is running should be killed.
  bool begin_shutdown(int signal);
  [[nodiscard]] bool is_shutting_down() const { return exit_plan_.has_value(); }
  [[nodiscard]] bool lets_workers_stop() const { return may_stop_; }
  // Once they have stopped: asks for another save if the shutdown needs one.
  void finish_shutdown();
  [[nodiscard]] bool saved_at_exit() const { return exit_plan_->save && state_.succeeded == state_.started; }
  [[nodiscard]] bool lost_last_save() const { return lost_last_save_; }

 private:
  Store& store_;
  const compat::Settings& settings_;
  const compat::SaveState& state_;
  std::optional<compat::ExitPlan> exit_plan_;
  uint64_t exit_save_ = 0;  // the number of the save that the shutdown waits for
  bool superseded_ = false;
  bool may_stop_ = false;
  bool lost_last_save_ = false;
};

}  // namespace shmdis::server

// Scripts that run for long, as every thread sees them. None of this takes a lock, since such a script may hold any.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "redis-compat/scripting/shared_state.h"
#include "redis-compat/table/command.h"

namespace shmdis::compat {
class Engine;
struct Session;
}  // namespace shmdis::compat

namespace shmdis::compat::scripting {

// Watches over one run. A short run touches nothing that is shared.
class Watchdog {
 public:
  // `kind` is PeerScripts::kScript or kFunction.
  Watchdog(const Call& call, uint32_t kind, std::string_view name) : call_(call), name_(name), state_(kind) {}
  Watchdog(const Watchdog&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;
  ~Watchdog() {
    if (shown_ != nullptr) withdraw();
  }

  // Both throw Termination if the script has been killed. Once it is busy, `check` serves this thread's other clients.
  void check();
  void before_write() {
    state_ |= PeerScripts::kHasWritten;
    if (shown_ != nullptr) show_state();
  }
  [[nodiscard]] bool has_written() const { return (state_ & PeerScripts::kHasWritten) != 0; }

 private:
  void describe();
  void show_state() const;
  void withdraw() const;

  const Call& call_;
  std::string_view name_;
  uint32_t state_;
  const PeerScripts* shown_ = nullptr;
  int64_t served_ms_ = 0;
};

// The error that clients get while some thread's script is busy, or nothing.
std::string_view busy_error(Engine& engine);
// SCRIPT KILL or FUNCTION KILL, by `kind`. Fails unless there is one to stop.
void kill_long_runs(Engine& engine, uint32_t kind);

struct RunningFunction {
  std::vector<std::string> request;
  int64_t duration_ms;
};
// Fails with the busy error if it is a script that is busy.
std::optional<RunningFunction> find_running_function(Engine& engine);

}  // namespace shmdis::compat::scripting

#include "redis-compat/scripting/long_runs.h"

#include "redis-compat/engine/engine.h"
#include "redis-compat/scripting/interpreter.h"

namespace shmdis::compat::scripting {
namespace {

// From here on a script can be killed from other threads.
constexpr int64_t kLongRunMs = 10;
constexpr int64_t kServingIntervalMs = 2;

bool is_function(uint32_t state) { return (state & PeerScripts::kFunction) != 0; }

std::string_view busy_error_for(uint32_t state) {
  return is_function(state) ? "BUSY Redis is busy running a script. You can only call FUNCTION KILL or SHUTDOWN NOSAVE."
                            : "BUSY Redis is busy running a script. You can only call SCRIPT KILL or SHUTDOWN NOSAVE.";
}

// Leaves out those whose thread has died.
std::vector<const PeerScripts*> long_runs(Engine& engine) {
  std::vector<const PeerScripts*> runs;
  shm::Transaction& transaction = engine.transaction();
  for (const Peer* peer : all_peers(transaction, engine.state())) {
    const uint64_t identity = shm::peek(peer->identity);
    if (peer->scripts.state == 0 || !is_current(transaction, identity)) continue;
    if (peer == &engine.peer() || !transaction.recover(identity % shm::kSlots)) runs.push_back(&peer->scripts);
  }
  return runs;
}

}  // namespace

void Watchdog::check() {
  Engine& engine = call_.engine;
  const int64_t now_ms = partition::Keyspace::system_time_ms();
  const int64_t elapsed_ms = now_ms - call_.now_ms();
  const int64_t threshold_ms = engine.settings().busy_reply_threshold_ms;
  const bool overdue = threshold_ms > 0 && elapsed_ms >= threshold_ms;
  if (shown_ == nullptr) {
    if (elapsed_ms < kLongRunMs && !overdue) return;
    describe();
  }
  if (overdue && (state_ & PeerScripts::kBusy) == 0) {
    state_ |= PeerScripts::kBusy;
    shown_->state |= state_;
    ++engine.state().scripts.busy_generation;
    engine.host().warn(fmt::format("Slow script detected: {} is still running after {} ms. {} KILL may stop it", name_,
                                   elapsed_ms, is_function(state_) ? "FUNCTION" : "SCRIPT"));
  }
  if ((state_ & PeerScripts::kBusy) != 0 && std::abs(now_ms - served_ms_) >= kServingIntervalMs) {
    engine.serve_aside(call_.session);
    served_ms_ = partition::Keyspace::system_time_ms();
  }
  show_state();
}

void Watchdog::describe() {
  shown_ = &call_.engine.peer().scripts;
  auto& shown = const_cast<PeerScripts&>(*shown_);
  shown.started_ms = call_.now_ms();
  char* to = shown.request;
  for (const std::string_view word : call_.words) {
    const auto room = static_cast<size_t>(std::end(shown.request) - to);
    if (room <= sizeof(uint16_t)) break;
    const auto size = static_cast<uint16_t>(std::min(word.size(), room - sizeof(uint16_t)));
    store(to, size);
    to = std::copy_n(word.data(), size, to + sizeof size);
  }
  shown.request_bytes = static_cast<uint32_t>(to - shown.request);
}

void Watchdog::show_state() const {
  if ((shown_->state.fetch_or(state_) & PeerScripts::kKillWanted) == 0) return;
  throw Termination{"ERR Script killed by user with SCRIPT KILL..."};
}

void Watchdog::withdraw() const {
  shown_->state = 0;
  if ((state_ & PeerScripts::kBusy) != 0) ++call_.engine.state().scripts.busy_generation;
}

std::string_view busy_error(Engine& engine) {
  for (const PeerScripts* run : long_runs(engine)) {
    if (const uint32_t state = run->state; (state & PeerScripts::kBusy) != 0) return busy_error_for(state);
  }
  return {};
}

void kill_long_runs(Engine& engine, uint32_t kind) {
  std::string_view refusal = "NOTBUSY No scripts in execution right now.";
  bool killed = false;
  for (const PeerScripts* run : long_runs(engine)) {
    uint32_t state = run->state;
    const auto killable = [&] { return (state & (kind | PeerScripts::kHasWritten)) == kind; };
    while (killable() && !run->state.compare_exchange_weak(state, state | PeerScripts::kKillWanted)) continue;
    killed |= killable();
    if ((state & PeerScripts::kHasWritten) != 0) {
      refusal =
          "UNKILLABLE Sorry the script already executed write commands against the dataset. You can either wait the "
          "script termination or kill the server in a hard way using the SHUTDOWN NOSAVE command.";
    } else if (state != 0) {
      refusal = busy_error_for(state);
    }
  }
  if (!killed) fail(refusal);
}

std::optional<RunningFunction> find_running_function(Engine& engine) {
  for (const PeerScripts* run : long_runs(engine)) {
    const uint32_t state = run->state;
    if (!is_function(state)) {
      if ((state & PeerScripts::kBusy) != 0) fail(busy_error_for(state));
      continue;
    }
    // Its thread may be describing another run by now, so nothing in the copy is trusted.
    const std::string copy(run->request, shm::peek(run->request_bytes));
    RunningFunction found{{}, partition::Keyspace::system_time_ms() - shm::peek(run->started_ms)};
    for (size_t offset = 0; offset + sizeof(uint16_t) <= copy.size();) {
      found.request.push_back(copy.substr(offset + sizeof(uint16_t), load<uint16_t>(&copy[offset])));
      offset += sizeof(uint16_t) + found.request.back().size();
    }
    if (found.request.size() >= 2) return found;
  }
  return std::nullopt;
}

}  // namespace shmdis::compat::scripting

#pragma once

#include <atomic>
#include <cstdint>

namespace shmdis::compat {

// What happens at a shutdown.
struct alignas(4) ExitPlan {
  bool save = false;
  bool force = false;  // exit even if saving fails
  bool given = true;
  bool unused = false;
};

// How workers, the supervisor and the saver agree on saves. The supervisor takes no locks, so nothing here has a lock
// or a journal: each word is valid alone, whoever dies. Saves are numbered from 1, and run one at a time.
struct SaveState {
  template <class T>
  using Word = std::atomic<T>;

  // Raised by workers.
  mutable Word<uint64_t> wanted;
  mutable Word<uint64_t> wanted_in_background;
  mutable Word<ExitPlan> on_command;
  mutable Word<ExitPlan> on_sigterm;
  mutable Word<ExitPlan> on_sigint;

  // The supervisor's.
  mutable Word<uint64_t> started;
  mutable Word<uint64_t> finished;  // set last; a save that was cancelled has neither succeeded nor failed
  mutable Word<uint64_t> succeeded;
  mutable Word<uint64_t> failed;
  mutable Word<uint64_t> failed_in_background;
  mutable Word<uint64_t> refused_shutdowns;
  mutable Word<uint64_t> successes;
  mutable Word<int64_t> started_ms;
  mutable Word<int64_t> last_duration_ms;  // -1 before the first
  mutable Word<int64_t> saved_ms;

  // The saver's and the loader's.
  mutable Word<uint64_t> saved_changes;
  mutable Word<uint64_t> loaded_keys;
  mutable Word<uint64_t> expired_keys;
  // The fingerprints of the file that the store last saved or loaded, and of one that may be replacing it.
  mutable Word<uint64_t> own_file;
  mutable Word<uint64_t> next_file;
  mutable Word<bool> loading;  // so the keys are only part of a snapshot

  [[nodiscard]] bool in_background() const { return wanted_in_background > finished; }
};

}  // namespace shmdis::compat

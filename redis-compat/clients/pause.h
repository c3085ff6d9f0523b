// CLIENT PAUSE. Each thread keeps a copy of the pause, and while it lasts gives all its sessions the mode kMayPause.
#pragma once

#include <cstdint>

namespace shmdis::compat {

class Call;
class Engine;

struct Pause {
  int64_t end_ms = 0;
  bool holds_reads = false;

  [[nodiscard]] bool in_force() const;
};

// Between transactions: waits, for a second at most, until every worker has taken up this ServerState::version.
void await_workers(Engine& engine, uint64_t version);

// Each runs inside a transaction.
Pause load_pause(Engine& engine);
// The caller's reply leaves only when every worker has taken up the new pause.
void store_pause(const Call& call, const Pause& pause);

}  // namespace shmdis::compat

#pragma once

#include <functional>
#include <string>

#include "shm/transaction.h"

namespace shmdis::server {

// A process beside the workers, with a slot of its own. The supervisor starts it, replaces it if it dies, and ends it
// with SIGUSR1, for which it needs no handler.
struct Service {
  std::string name;  // for the log, starting with a capital
  char log_role;
  uint32_t slot_index;
  // Runs in the forked process. It should return once the service is no longer wanted.
  std::function<void(shm::Transaction&)> run;
  // Asked in the supervisor, often, so it must take no lock.
  std::function<bool()> is_wanted = [] { return true; };
};

}  // namespace shmdis::server

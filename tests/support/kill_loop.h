#pragma once

#include <vector>

#include "tests/support/client.h"
#include "tests/support/random.h"
#include "tests/support/server.h"

namespace shmdis::test {

// What clients do while the server's processes are being killed, and what must be true afterwards.
class Workload {
 public:
  static constexpr int kClients = 4;

  virtual ~Workload() = default;

  // Does a little work as the client numbered `index`, and checks the replies. Each client has a thread of its own.
  // Returns false if the connection was lost; the next step then gets a new one.
  virtual bool step(int index, Client& client, Random& random) = 0;
  // Checks the data against what was acknowledged, when no client is running.
  virtual void verify(Client& client) = 0;
};

enum class Victim { worker, supervisor, everything };

// Sends SIGKILL `kills` times at random moments, each time to one of `victims`, and starts the server again if need
// be. Every client must make progress between kills. At the end the workload is verified, the store audited, and the
// workload verified again after a restart.
void run_kill_loop(Server& server, Workload& workload, const std::vector<Victim>& victims, int kills);

}  // namespace shmdis::test

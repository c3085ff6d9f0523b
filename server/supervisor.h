#pragma once

#include <poll.h>
#include <sys/types.h>

#include <chrono>

#include "server/channel.h"
#include "server/listeners.h"
#include "server/store.h"

namespace shmdis::server {

// The server's first process. It owns the listening sockets and the store's descriptors, gives each connection to the
// worker that has fewest, and replaces workers that die. Once it is serving it takes no lock in the store, so nothing
// that a worker does can hold it up.
class Supervisor {
 public:
  Supervisor(Store& store, std::vector<Listener> listeners, uint32_t workers);

  // Returns after SIGTERM or SIGINT, once the workers have exited.
  void run();

 private:
  using Clock = std::chrono::steady_clock;
  struct Child {
    Channel channel;
    pid_t pid = 0;
    uint64_t connections_sent = 0;
    Clock::time_point started_at;
    Clock::time_point due_at = Clock::time_point::min();  // to be started, or if it has a pid, killed
  };
  struct Accepted {
    shm::Descriptor socket;
    bool is_unix = false;
  };

  // Returns how long to sleep at most, for poll.
  int tend_children();
  void start(uint32_t index);
  [[noreturn]] void run_worker(uint32_t index, pid_t supervisor);
  void read_signals();
  void reap();
  void accept_from(const Listener& listener);
  void hand_over();
  void stop_children();

  Store& store_;
  std::vector<Listener> listeners_;
  std::vector<Child> children_;
  std::vector<shm::Descriptor> doorbells_;
  shm::Descriptor signals_;
  Accepted waiting_;  // for room in a channel
  bool stopping_ = false;
};

}  // namespace shmdis::server

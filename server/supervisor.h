#pragma once

#include <poll.h>
#include <sys/types.h>

#include <chrono>

#include "server/handover.h"
#include "server/saver.h"
#include "server/service.h"
#include "server/upgrade.h"

namespace shmdis::server {

// The server's first process. It owns the listening sockets and the store's descriptors, gives each connection to the
// worker that has fewest, and replaces workers that die. Once it is serving it takes no lock in the store, so nothing
// that a worker does can hold it up.
class Supervisor {
 public:
  // Takes the sockets out of `start`, and borrows its settings.
  Supervisor(Store& store, Handover& start);

  // Returns after SIGTERM or SIGINT, once the workers have exited. False if a save that should have followed failed.
  bool run();

 private:
  using Clock = std::chrono::steady_clock;
  struct Process {
    pid_t pid = 0;
    Clock::time_point due_at = Clock::time_point::min();  // to be started, or if it has a pid, killed
  };
  struct Child : Process {
    Service service;
    Clock::time_point started_at;
  };
  struct Route {
    Channel channel;
    uint64_t connections_sent = 0;
  };

  void add(Service service) { children_.push_back({{}, std::move(service)}); }
  // Returns how long to sleep at most, for poll.
  int tend_children();
  void start(Child& child);
  void tend_saver();
  void leave_supervisor(pid_t supervisor, char role);
  [[noreturn]] void run_child(const Service& service, pid_t supervisor);
  void run_worker(shm::Transaction& transaction);
  void read_signals();
  void await_signals();
  void reap();
  // Its wait status, if it has ended.
  static std::optional<int> reap(Process& process);
  void accept_from(const Listener& listener);
  // False if every channel is full.
  bool hand_over();
  void stop_children();
  void await_saves();

  // supervisor_upgrade.cpp
  // Returns only if it fails.
  void upgrade();
  void swap_sockets(Handover& handover, shm::Descriptor& requester);
  void dismiss_children();
  void take_back_connections();
  void save_for_upgrade();

  Store& store_;
  std::vector<Listener> listeners_;
  std::optional<Listener> admin_listener_;
  shm::Descriptor upgrade_listener_;
  std::vector<Route> routes_;    // to each worker
  std::vector<Child> children_;  // the workers first
  Saver saver_;
  Process saving_;
  std::vector<shm::Descriptor> doorbells_;
  shm::Descriptor signals_;
  std::vector<Channel::Parcel> waiting_;  // for room in a channel
  bool stopping_ = false;
  bool upgrading_ = false;
};

}  // namespace shmdis::server

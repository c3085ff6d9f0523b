#pragma once

#include <condition_variable>
#include <deque>

#include "cluster/mover.h"

namespace shmdis::cluster {

// A host's part in its cluster: a process beside the workers, which serve on without it. It keeps nothing that it
// cannot find again in the store or in etcd, so it may be killed at any moment.
class Agent {
 public:
  Agent(shm::Transaction& transaction, const partition::Catalog& catalog, compat::Host& host);

  [[noreturn]] void run();

 private:
  void sort_orders();
  void serve_order();
  void carry_out(const compat::AgentOrder& order, resp::Writer& reply);
  void share_policies();
  void write_status(resp::Writer& reply);
  void plan(FunctionRef<void(ClusterMap&)> edit);
  void forget(const std::string& id, bool is_stopped);

  LocalHost local_;
  Neighbours neighbours_{local_};
  Coordinator coordinator_{local_, neighbours_};
  Mover mover_{local_, coordinator_};

  std::mutex mutex_;  // for the orders, which may take seconds and so wait for a thread of their own
  std::condition_variable has_orders_;
  std::deque<compat::AgentOrder> orders_;
  std::mutex policies_mutex_;
};

}  // namespace shmdis::cluster

#pragma once

#include <mutex>

#include "redis-compat/cluster/agent_mail.h"
#include "redis-compat/cluster/cluster_view.h"
#include "redis-compat/engine/engine.h"

namespace shmdis::cluster {

using compat::ClusterMap;
using compat::ClusterView;
using compat::kNobody;
using compat::Member;
using compat::MemberIndex;
using compat::SlotPlace;
using compat::SlotSet;
using compat::Standing;

// The agent's way into its own host's store. Its threads take turns, and none waits on a socket during its turn.
class LocalHost {
 public:
  LocalHost(shm::Transaction& transaction, const partition::Catalog& catalog, compat::Host& host);

  // Waits for locks as long as it takes. Throws std::runtime_error.
  void transact(FunctionRef<void(compat::Engine&)> work);
  std::shared_ptr<const ClusterView> view();
  compat::Settings settings();
  void change(FunctionRef<void(Standing&, ClusterMap&)> edit);
  // Takes a map if it is newer than the store's.
  void adopt(const ClusterMap& map);
  // The last fencing token that it gave out.
  [[nodiscard]] uint64_t last_token() const { return catalog_.last_lock_token; }

  // Waits a moment for some.
  std::vector<compat::AgentOrder> take_orders();
  void answer(const compat::AgentOrder& order, std::string_view reply);

  void notice(std::string_view message) const { engine_.host().log(compat::LogLevel::notice, message); }
  // Shows the operator what holds up one of the agent's tasks, or with no text, that nothing does any more.
  void report(const std::string& task, const std::string& trouble);

 private:
  const partition::Catalog& catalog_;
  shm::Descriptor doorbell_;
  std::mutex mutex_;  // for all that follows
  compat::Engine engine_;
  std::shared_ptr<const ClusterView> view_;
  uint64_t view_version_ = 0;
  std::map<std::string, std::string> troubles_;
};

// Throws std::runtime_error.
ClusterMap parse_map(std::string_view text);

// Runs a task again and again on a thread of its own. After a failure it reports the cause, and rests a little.
void keep_running(LocalHost& local, std::string task, std::function<void()> step);

}  // namespace shmdis::cluster

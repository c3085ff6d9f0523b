#pragma once

#include "cluster/host_link.h"

namespace shmdis::cluster {

// The other members, each with a thread that sends it this host's published messages and asks after it every second.
// One that does not answer is marked as down in the store. Whether etcd can reach it is beside the point.
class Neighbours {
 public:
  struct News {
    std::optional<HostReport> report;  // the last that it gave
    std::string failure;               // of the last attempt to get one
    bool is_silent = false;            // not even a refusal came
  };
  using AllNews = std::map<std::string, News>;  // by id

  explicit Neighbours(LocalHost& local) : local_(local) {}

  // Takes up changes in the list of members.
  void follow_map();
  void relay(const std::string& channel, const std::string& message);
  // Syncs with them all now; see HostLink::sync.
  AllNews sync();

 private:
  class Neighbour;

  LocalHost& local_;
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Neighbour>> neighbours_;
  uint64_t epoch_ = 0;
};

}  // namespace shmdis::cluster

#pragma once

#include "cluster/etcd.h"
#include "cluster/neighbours.h"

namespace shmdis::cluster {

// Where clients and other hosts reach this one. Throws std::runtime_error if the settings do not say.
std::string announced_host(const compat::Settings& settings);

// This host's dealings with etcd, which has the map at /shmdis/NAME/map, and under /shmdis/NAME/hosts/ a leased key for
// each host that runs. Everything throws std::runtime_error.
class Coordinator {
 public:
  static constexpr std::chrono::seconds kLeaseTime{3};

  Coordinator(LocalHost& local, Neighbours& neighbours);

  // Starts the threads that join the cluster, bring each new map into the store, and keep the lease.
  void start();
  // Changes the newest map, here and in etcd. The edit may run several times, and also on its own result.
  void change(FunctionRef<void(ClusterMap&)> edit);
  bool has_lease(const std::string& id);

 private:
  void update(Etcd& etcd, FunctionRef<void(ClusterMap&)> edit);
  void follow();
  void enrol(ClusterMap& map);
  void drop_keys_outside(const SlotSet& slots);
  bool has_newest_map();
  void confirm();
  void keep_lease();
  void recall_id();

  LocalHost& local_;
  Neighbours& neighbours_;
  const compat::Settings settings_;
  const std::string prefix_;
  Etcd watcher_;
  bool has_enrolled_ = false;
  Etcd leaser_;
  int64_t lease_ = 0;
  std::mutex mutex_;  // for `changer_`
  Etcd changer_;
};

}  // namespace shmdis::cluster

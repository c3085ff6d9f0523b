#include "server/cluster_service.h"

#include "cluster/agent.h"
#include "server/service_host.h"

namespace shmdis::server {
namespace {

// It goes into replies as it is. An IPv6 address has two colons at least.
bool is_host(std::string_view text) {
  static constexpr std::string_view kMarks = "-_.:%";
  const auto fits = [](char byte) {
    return std::isalnum(static_cast<unsigned char>(byte)) != 0 || kMarks.find(byte) != std::string_view::npos;
  };
  return std::ranges::all_of(text, fits) && std::ranges::count(text, ':') != 1;
}

}  // namespace

void complete_cluster_settings(compat::Settings& settings) {
  settings.cluster_enabled |= !settings.cluster_etcd.empty();
  if (!settings.cluster_enabled) return;
  settings.databases = 1;
  if (settings.primary) throw std::runtime_error("`replicaof` is not allowed in cluster mode");
  if (settings.port == 0) throw std::runtime_error("cluster mode needs a TCP `port`");
  if (!is_host(settings.cluster_announce_ip)) {
    throw std::runtime_error(
        "`cluster-announce-ip` must be one address or name. A port goes in `cluster-announce-port`");
  }
  if (settings.cluster_etcd.empty()) return;
  if (settings.cluster_name.empty() || settings.cluster_name.find('/') != std::string::npos) {
    throw std::runtime_error("`cluster-name` must not be empty or have a slash");
  }
  cluster::announced_host(settings);
  const cluster::Etcd checked(settings);
}

Service cluster_service(const Store& store, std::span<const shm::Descriptor> doorbells) {
  const auto run = [&store, doorbells](shm::Transaction& transaction) {
    ServiceHost host(doorbells);
    cluster::Agent(transaction, store.catalog(), host).run();
  };
  return {"The cluster agent", 'G', compat::kClusterSlot, run};
}

}  // namespace shmdis::server

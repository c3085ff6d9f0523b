#pragma once

#include "cluster/connection.h"
#include "cluster/local_host.h"

namespace shmdis::cluster {

// What a host says of itself.
struct HostReport {
  uint64_t keys = 0;
  uint64_t leaving_slots = 0;
  std::string trouble;
};

// One thread's way to another member. It connects as needed, and throws as Connection does.
class HostLink {
 public:
  HostLink(LocalHost& local, std::string id, std::chrono::seconds timeout)
      : local_(local), id_(std::move(id)), timeout_(timeout) {}

  [[nodiscard]] const std::string& id() const { return id_; }
  // A subcommand of CLUSTER that is for use between hosts.
  std::vector<std::string> call(std::string_view subcommand, const std::vector<std::string_view>& operands);
  // Leaves both hosts with the newer of their maps, and the other one's fencing tokens above this one's so far.
  HostReport sync();

 private:
  LocalHost& local_;
  std::string id_;
  std::chrono::seconds timeout_;
  std::optional<Connection> connection_;
};

}  // namespace shmdis::cluster

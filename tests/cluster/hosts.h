// A cluster on loopback, and a client for it.
#pragma once

#include <gtest/gtest.h>

#include <deque>
#include <map>

#include "tests/cluster/proxy.h"

namespace shmdis::test {

// The keys are named as in tests/support/bulk.h, and hold "v". Each has a command of its own, since slots differ.
void fill_slots(Client& client, const std::string& prefix, int count);
int count_served(Client& client, const std::string& prefix, int count);

// Debian's etcd, with a directory of its own.
class EtcdServer {
 public:
  explicit EtcdServer(Arguments options = {}, std::string scheme = "http");

  // Returns once it serves.
  void start();
  void kill() { process_.reset(); }
  void lose_data() { ++generation_; }
  [[nodiscard]] int port() const { return client_port_.number(); }
  [[nodiscard]] std::string url() const;

 private:
  Arguments options_;
  std::string scheme_;
  ReservedPort client_port_;
  ReservedPort peer_port_;
  ScratchDirectory directory_{"/dev/shm"};
  int generation_ = 0;
  int starts_ = 0;
  std::optional<Process> process_;
};

// A member, which everybody reaches through `front`, and which reaches etcd through `to_etcd`.
class Host {
 public:
  Host(const EtcdServer& etcd, const std::string& cluster_name, const Arguments& options);

  void start(const Arguments& extra = {});
  // Returns once it serves.
  void start_serving();
  // Kills all its processes, and returns once it serves again.
  void restart();
  // Stops it, as for a reboot.
  void lose_store();
  void kill_agent();
  Reply call(const Command& command) const { return server.connect()(command); }
  [[nodiscard]] std::string id() const { return call("CLUSTER MYID").text; }
  [[nodiscard]] std::string address() const { return "127.0.0.1:" + std::to_string(front.port()); }
  // The arguments of `shmdis cluster`.
  [[nodiscard]] Arguments tool_arguments(Arguments words) const;
  [[nodiscard]] Outcome tool(const Arguments& words) const { return run_tool(tool_arguments(words)); }
  [[nodiscard]] bool serves() const;

  Server server;
  Proxy to_etcd;
  Proxy front{server.port()};

 private:
  Arguments options_;
};

// Follows redirections, and tries again until it gets another answer.
class ClusterClient {
 public:
  explicit ClusterClient(int port) : port_(port) {}

  Reply operator()(const Command& command);
  // How often the last command may have run besides the time that was answered.
  [[nodiscard]] int lost_replies() const { return lost_replies_; }
  [[nodiscard]] int asks() const { return asks_; }

 private:
  int port_;
  std::map<int, Client> clients_;
  std::map<std::string, int> port_of_key_;
  int lost_replies_ = 0;
  int asks_ = 0;
};

// The tests share one etcd, and each has a cluster of its own name. Of two hosts, the first gets the slot of {b} and
// the second that of {a}, which is 15495.
class Cluster : public testing::Test {
 protected:
  static void SetUpTestSuite() { shared_etcd = std::make_unique<EtcdServer>(); }
  static void TearDownTestSuite() { shared_etcd.reset(); }

  // Returns once it has joined.
  Host& add_host(const Arguments& options = {});
  void rebalance();
  // Has the hosts start to move slots, and returns once `target`'s proxy holds back the first request with this text.
  void hold_move(Host& target, const std::string& text, const Command& order = "CLUSTER MANAGE REBALANCE");

  static inline std::unique_ptr<EtcdServer> shared_etcd;
  std::deque<Host> hosts_;
};

}  // namespace shmdis::test

#include "tests/cluster/hosts.h"

#include <fmt/core.h>

#include "tests/support/assertions.h"
#include "tests/support/eventually.h"

namespace shmdis::test {
namespace {

int count_replies(Client& client, const Command& pattern, int count, const char* wanted) {
  std::vector<Command> commands(count, pattern);
  for (int index = 0; index < count; ++index) commands[index].words[1] += std::to_string(index);
  const std::vector<Reply> replies = client.pipeline(commands);
  return static_cast<int>(std::count_if(replies.begin(), replies.end(), [&](const Reply& r) { return r == wanted; }));
}

}  // namespace

void fill_slots(Client& client, const std::string& prefix, int count) {
  ASSERT_EQ(count_replies(client, {"SET", prefix, "v"}, count, "OK"), count);
}

int count_served(Client& client, const std::string& prefix, int count) {
  return count_replies(client, {"GET", prefix}, count, "v");
}

EtcdServer::EtcdServer(Arguments options, std::string scheme)
    : options_(std::move(options)), scheme_(std::move(scheme)) {
  start();
}

std::string EtcdServer::url() const { return fmt::format("{}://127.0.0.1:{}", scheme_, port()); }

void EtcdServer::start() {
  const std::string peer = fmt::format("http://127.0.0.1:{}", peer_port_.number());
  Arguments line = split(fmt::format("etcd --data-dir {0} --listen-client-urls {1} --advertise-client-urls {1} "
                                     "--listen-peer-urls {2} --initial-advertise-peer-urls {2} --initial-cluster "
                                     "default={2} --heartbeat-interval 10 --election-timeout 50",
                                     directory_ / std::to_string(generation_), url(), peer),
                         ' ');
  line.insert(line.end(), options_.begin(), options_.end());
  const std::string log = directory_ / fmt::format("log-{}", ++starts_);
  process_.emplace(line, log);
  const auto is_ready = [&] { return read_file(log).find("ready to serve client requests") != std::string::npos; };
  if (!eventually([&] { return is_ready() || process_->exit_status(); }) || !is_ready()) {
    throw std::runtime_error("etcd did not start:\n" + read_file(log));
  }
}

Host::Host(const EtcdServer& etcd, const std::string& cluster_name, const Arguments& options)
    : server(options, {.start = false}),
      to_etcd(etcd.port()),
      options_{"--cluster-etcd",          fmt::format("http://127.0.0.1:{}", to_etcd.port()),
               "--cluster-name",          cluster_name,
               "--cluster-announce-port", std::to_string(front.port())} {}

void Host::start(const Arguments& extra) {
  Arguments options = options_;
  options.insert(options.end(), extra.begin(), extra.end());
  server.start(options);
}

void Host::start_serving() {
  start();
  ASSERT_TRUE(eventually([&] { return serves(); })) << server.log();
}

void Host::restart() {
  server.kill_all();
  start_serving();
}

void Host::lose_store() {
  server.stop();
  ASSERT_TRUE(succeeded(run_tool({"destroy", server.store()})));
}

void Host::kill_agent() {
  const auto kill_if_it_has_logged = [&] {
    for (const pid_t child : server.workers()) {
      if (!mentions(server.log(), fmt::format("\n{}:G ", child))) continue;
      server.kill_worker(child);
      return true;
    }
    return false;
  };
  ASSERT_TRUE(eventually(kill_if_it_has_logged)) << server.log();
}

Arguments Host::tool_arguments(Arguments words) const {
  words.insert(words.begin(), "cluster");
  words.insert(words.end(), {"--host", "127.0.0.1", "--port", std::to_string(server.port())});
  return words;
}

bool Host::serves() const { return call("CLUSTER INFO").text.starts_with("cluster_state:ok"); }

Reply ClusterClient::operator()(const Command& command) {
  int& home = port_of_key_.try_emplace(command.words[1], port_).first->second;
  int port = home;
  bool asking = false;
  lost_replies_ = 0;
  Reply reply;
  std::ignore = eventually([&] {
    for (int redirections = 0; redirections < 4; ++redirections) {
      Client& client = clients_.try_emplace(port, port).first->second;
      reply = asking ? client.pipeline({"ASKING", command})[1] : client(command);
      asking = reply.is_error("ASK ");
      if (!asking && !reply.is_error("MOVED ")) break;
      port = std::stoi(reply.text.substr(reply.text.rfind(':') + 1));
      asking ? ++asks_ : home = port;
    }
    if (reply.is_closed()) {
      clients_.erase(port);
      ++lost_replies_;
    }
    port = home;
    asking = false;
    return !reply.is_closed() && !reply.is_error("TRYAGAIN") && !reply.is_error("CLUSTERDOWN") &&
           !reply.is_error("MOVED") && !reply.is_error("ASK");
  });
  return reply;
}

Host& Cluster::add_host(const Arguments& options) {
  Host& host =
      hosts_.emplace_back(*shared_etcd, testing::UnitTest::GetInstance()->current_test_info()->name(), options);
  host.start();
  EXPECT_TRUE(eventually([&] { return mentions(host.server.log(), "In the cluster"); })) << host.server.log();
  return host;
}

void Cluster::rebalance() { ASSERT_TRUE(succeeded(hosts_[0].tool({"rebalance"}))); }

void Cluster::hold_move(Host& target, const std::string& text, const Command& order) {
  target.front.hold_at(text);
  ASSERT_EQ(hosts_[0].call(order), "OK");
  ASSERT_TRUE(eventually([&] { return target.front.is_holding(); })) << hosts_[0].server.log();
}

}  // namespace shmdis::test

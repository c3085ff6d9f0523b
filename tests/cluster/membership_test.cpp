// Hosts as they join, stop, return and are forgotten, and what they share.
#include <fmt/core.h>

#include "tests/cluster/hosts.h"
#include "tests/support/assertions.h"
#include "tests/support/eventually.h"

namespace shmdis::test {
namespace {

class TwoHosts : public Cluster {
 protected:
  TwoHosts() {
    rebalance();
    EXPECT_EQ(first_.call("SET {b} first"), "OK");
    EXPECT_EQ(second_.call("SET {a} second"), "OK");
  }

  Host& first_ = add_host();
  Host& second_ = add_host();
};

TEST_F(TwoHosts, ADownHostsSlotsGiveAnErrorUntilItIsBack) {
  second_.server.kill_all();
  ASSERT_TRUE(eventually([&] { return first_.call("GET {a}").is_error("CLUSTERDOWN"); }));
  EXPECT_EQ(first_.call("GET {b}"), "first");
  EXPECT_TRUE(mentions(first_.call("CLUSTER NODES").text, "master,fail"));
  EXPECT_TRUE(refused(first_.tool({"drain", first_.id()}), {second_.address(), "is down"}));
  EXPECT_TRUE(refused(run(second_.server.command_line()), {"belongs to the cluster"}));

  second_.to_etcd.cut(true);  // the other host can vouch for it
  second_.start();
  EXPECT_EQ(ClusterClient(first_.front.port())("GET {a}"), "second");
}

TEST_F(TwoHosts, AHostThatHasLostItsStoreComesBackFromItsSnapshot) {
  const std::string id = first_.id();
  ASSERT_TRUE(succeeded(first_.tool({"drain", second_.id()})));
  ASSERT_EQ(first_.call("SAVE"), "OK");
  second_.server.stop();
  second_.start_serving();  // which lets it have slots again
  rebalance();
  ASSERT_EQ(second_.call("DEL {a}"), 1);

  first_.lose_store();
  first_.start_serving();
  EXPECT_EQ(first_.id(), id);
  EXPECT_EQ(first_.call("KEYS *"), "[{b}]");
}

TEST_F(TwoHosts, AForgottenHostServesNothing) {
  const std::string id = second_.id();
  EXPECT_TRUE(refused(first_.tool({"forget", id, "--yes"}), {"is running"}));
  EXPECT_TRUE(refused(first_.tool({"forget", "nobody"}), {"no host has the id"}));
  second_.server.kill_all();
  EXPECT_TRUE(refused(first_.tool({"forget", id}), {"8192 slots", "1 keys", "nothing was changed"}));
  EXPECT_TRUE(succeeded(first_.tool({"forget", id, "--yes"})));
  EXPECT_EQ(first_.call("SET {a} again"), "OK");

  second_.to_etcd.cut(true);
  second_.start();
  for (const char* read : {"GET {a}", "KEYS *"}) EXPECT_TRUE(second_.call(read).is_error("CLUSTERDOWN"));
  second_.to_etcd.cut(false);
  ASSERT_TRUE(eventually([&] { return mentions(second_.call("SET {a} stale").text, "forgotten"); }));
  EXPECT_TRUE(second_.call("PUBLISH news stale").is_error("CLUSTERDOWN"));
  EXPECT_FALSE(mentions(first_.call("CLUSTER NODES").text, id));
}

TEST_F(TwoHosts, ADrainedHostStaysSoThroughAnUpgradeAndCanBeForgotten) {
  const std::string id = second_.id();
  ASSERT_TRUE(succeeded(first_.tool({"drain", id})));
  ASSERT_TRUE(succeeded(run_tool({"upgrade", second_.server.store()})));
  ASSERT_TRUE(succeeded(second_.tool({"rebalance"})));
  EXPECT_EQ(second_.call("GET {a}"), "-MOVED 15495 " + first_.address());
  EXPECT_TRUE(succeeded(first_.tool({"forget", id})));
  EXPECT_TRUE(mentions(first_.call("CLUSTER INFO").text, "cluster_known_nodes:1\r\n"));
  EXPECT_EQ(first_.call("GET {a}"), "second");
}

TEST_F(TwoHosts, MessagesReachBothOnceAndInOrder) {
  constexpr int kMessages = 3000;
  std::array subscribers = {first_.server.connect(), second_.server.connect()};
  for (Client& subscriber : subscribers) subscriber("SUBSCRIBE news");
  std::vector<Command> commands(kMessages);
  for (int number = 0; number < kMessages; ++number) commands[number] = {"PUBLISH", "news", number};
  EXPECT_EQ(first_.server.connect().pipeline(commands).back(), 1);
  for (Client& subscriber : subscribers) {
    for (int number = 0; number < kMessages; ++number) ASSERT_EQ(subscriber.read()[2], std::to_string(number));
  }
  second_.call("PUBLISH news back");
  for (Client& subscriber : subscribers) EXPECT_EQ(subscriber.read()[2], "back");
}

TEST_F(TwoHosts, RatePoliciesAreSharedEvenAfterEtcdHasLostItsData) {
  EXPECT_EQ(first_.call("RATE.SET api FIXED 1 100000"), "OK");
  EXPECT_EQ(second_.call("RATE.HIT {a}user api")[0], 1);
  EXPECT_EQ(second_.call("RATE.DEL api"), 1);
  EXPECT_EQ(first_.call("RATE.LIST"), "[]");

  shared_etcd->kill();
  EXPECT_TRUE(mentions(first_.call("RATE.SET late FIXED 1 1000").text, "this host alone"));
  second_.server.connect().pipeline({"MULTI", "RATE.SET queued FIXED 1 1000", "EXEC"});
  EXPECT_TRUE(refused(first_.tool({"drain", first_.id()}), {"etcd at"}));
  shared_etcd->lose_data();
  shared_etcd->start();
  for (const Host* host : {&first_, &second_}) {
    EXPECT_TRUE(eventually([&] { return host->call("RATE.LIST") == "[late, queued]"; })) << host->server.log();
  }
}

TEST_F(Cluster, AHostWithKeysCanFoundAClusterButNotJoinOne) {
  add_host();
  Host& late = hosts_.emplace_back(*shared_etcd, "AHostWithKeysCanFoundAClusterButNotJoinOne", Arguments());
  late.server.start();
  late.call("SET key value");
  late.server.stop();
  late.start({"--loglevel", "notice"});
  ASSERT_TRUE(eventually([&] { return mentions(late.server.log(), "only an empty one can join"); }));
  late.server.stop();
  late.start({"--cluster-name", "its own"});
  EXPECT_EQ(ClusterClient(late.front.port())("GET key"), "value");
}

TEST_F(Cluster, HostsNeedThePasswordAndTheSecret) {
  const Host& first = add_host({"--requirepass", "right"});
  const Host& second = add_host({"--requirepass", "wrong"});
  const auto tool = [&](const std::string& password, const Arguments& words) {
    Arguments line = first.tool_arguments(words);
    line.insert(line.begin(), {"env", "REDISCLI_AUTH=" + password, SHMDIS_BUILD_DIRECTORY "/shmdis"});
    return run(line);
  };
  EXPECT_TRUE(refused(tool("", {"status"}), {"REDISCLI_AUTH"}));
  EXPECT_TRUE(eventually([&] { return mentions(tool("right", {"status"}).output, "WRONGPASS"); }));
  Client client = second.server.connect();
  client.pipeline({"AUTH wrong", "CONFIG SET requirepass right"});
  EXPECT_TRUE(succeeded(tool("right", {"rebalance"})));
  EXPECT_TRUE(client({"CLUSTER", "RELAY", std::string(40, '0'), client("CLUSTER MYID").text, "news", "forged"})
                  .is_error("WRONGHOST"));
}

TEST(Etcd, MayRequireTlsAndAPassword) {
  const ScratchDirectory directory;
  const std::string certificate = directory / "certificate";
  const std::string key = directory / "key";
  // etcd's JSON gateway refuses a client whose certificate has a common name.
  ASSERT_TRUE(succeeded(run(split(fmt::format("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes "
                                              "-subj /O=test -addext subjectAltName=IP:127.0.0.1 -out {} -keyout {}",
                                              certificate, key),
                                  ' '))));
  const EtcdServer etcd({"--cert-file", certificate, "--key-file", key, "--trusted-ca-file", certificate,
                         "--client-cert-auth", "--bcrypt-cost", "4"},
                        "https");
  for (const char* words : {"user add root:secret", "user grant-role root root", "auth enable"}) {
    ASSERT_TRUE(succeeded(run(split(fmt::format("etcdctl --dial-timeout 20s --command-timeout 20s --endpoints {0} "
                                                "--cacert {1} --cert {1} --key {2} {3}",
                                                etcd.url(), certificate, key, words),
                                    ' '))));
  }
  const ReservedPort nobody;
  Server server(
      {"--cluster-etcd", fmt::format("http://127.0.0.1:{},{}", nobody.number(), etcd.url()), "--cluster-etcd-cert-file",
       certificate, "--cluster-etcd-key-file", key, "--cluster-etcd-user", "root"},
      {.start = false});
  const auto expect_in_log = [&](const Arguments& options, const char* text) {
    const std::string log = directory / text;
    const Process process(server.command_line(options), log);
    EXPECT_TRUE(eventually([&] { return mentions(read_file(log), text); })) << read_file(log);
  };
  expect_in_log({"--cluster-etcd-password", "secret"}, "not trusted");
  expect_in_log({"--cluster-etcd-password", "wrong", "--cluster-etcd-ca-file", certificate}, "authentication failed");
  server.start({"--cluster-etcd-password", "secret", "--cluster-etcd-ca-file", certificate});
  EXPECT_EQ(ClusterClient(server.port())("SET key value"), "OK") << server.log();
}

}  // namespace
}  // namespace shmdis::test

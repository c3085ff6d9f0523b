// Cluster mode with no etcd.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include "tests/cluster/hosts.h"
#include "tests/support/assertions.h"

namespace shmdis::test {
namespace {

TEST(OneHost, OwnsEverySlotAndKeepsItsId) {
  Server server({"--cluster-enabled", "yes"});
  Client client = server.connect();
  const std::string id = client("CLUSTER MYID").text;
  EXPECT_EQ(client("CLUSTER SLOTS"), fmt::format("[[0, 16383, [127.0.0.1, {}, {}, []]]]", server.port(), id));
  EXPECT_EQ(client("CLUSTER NODES"),
            fmt::format("{0} 127.0.0.1:{1}@{1} myself,master - 0 0 1 connected 0-16383\n", id, server.port()));
  EXPECT_EQ(client("CLUSTER SHARDS")[0].field("nodes")[0].field("health"), "online");
  EXPECT_TRUE(mentions(client("CLUSTER INFO").text, "cluster_state:ok\r\ncluster_slots_assigned:16384\r\n"));
  EXPECT_EQ(client.info("redis_mode"), "cluster");
  EXPECT_EQ(client.info("cluster_enabled"), "1");
  EXPECT_EQ(client("HELLO").field("mode"), "cluster");
  EXPECT_TRUE(refused(run_tool({"cluster", "status", "--port", std::to_string(server.port())}), {"cluster-etcd"}));
  server.kill_all();
  server.start();
  EXPECT_EQ(server.connect()("CLUSTER MYID"), id);
}

TEST(OneHost, FindsTheKeysOfASlotWhateverTheLayout) {
  Server server({"--cluster-enabled", "yes", "--partitions", "4"});
  Client client = server.connect();
  fill_slots(client, "other", 20'000);
  const int64_t others = client("CLUSTER COUNTKEYSINSLOT 15495").number();
  fill_slots(client, "{a}", 5000);
  for (const char* layout : {"PING", "PARTITION.RESIZE 7 ASYNC"}) {
    ASSERT_FALSE(client(layout).is_error());
    EXPECT_EQ(client("CLUSTER COUNTKEYSINSLOT 15495"), others + 5000);
    const Reply keys = client("CLUSTER GETKEYSINSLOT 15495 10");
    ASSERT_EQ(keys.elements.size(), 10);
    for (const Reply& key : keys.elements) EXPECT_EQ(client({"CLUSTER", "KEYSLOT", key.text}), 15495);
  }
}

void expect_same_replies(const Arguments& options, const std::vector<Command>& commands) {
  const Server shmdis(options);
  const Server redis(options, {.redis = true});
  Client ours = shmdis.connect();
  Client theirs = redis.connect();
  if (!options.empty()) {
    ASSERT_EQ(theirs("CLUSTER ADDSLOTSRANGE 0 16383"), "OK");
    while (theirs("GET a").is_error("CLUSTERDOWN")) usleep(50'000);
  }
  for (const Command& command : commands) EXPECT_EQ(ours(command), theirs(command)) << command.describe();
}

TEST(OneHost, AnswersAsRedisDoes) {
  if (!Server::has_redis()) GTEST_SKIP() << "SHMDIS_TEST_REDIS is not set";
  expect_same_replies({}, {"CLUSTER INFO", "CLUSTER KEYSLOT a", "CLUSTER NOTHING", "ASKING", "READONLY", "READWRITE"});
  const auto script = [](const char* first_line, const char* code) { return std::string(first_line) + code; };
  const char* two_slots = "redis.call('get', 'a') return redis.call('get', 'b')";
  const ReservedPort bus;
  // clang-format off
  expect_same_replies({"--cluster-enabled", "yes", "--cluster-port", std::to_string(bus.number())}, {
      "ASKING", "READONLY", "READWRITE", "CONFIG GET databases", "SELECT 0", "SELECT 1", "SELECT x", "MOVE a 0",
      "SWAPDB 0 0", "COPY {a}1 {a}2 DB 1", "COPY {a}1 {a}2 DB 0", "REPLICAOF NO ONE",
      "MSET {a}1 1 {a}2 2", "MSET a 1 b 2", "MGET {a}1 {a}2", "DEL a b", "RENAME {a}1 b", "BLPOP a b 1", "WATCH a b",
      "ZUNIONSTORE {a}z 2 {a}y b", "XREAD STREAMS a b 0 0", "SORT a STORE b", "SORT a BY x*", "SORT a GET {b}*",
      "SORT a BY {a}* GET {a}x* GET #", "SORT a BY nosort", "SSUBSCRIBE a b", "SPUBLISH a hello", "PUBLISH a hello",
      "MULTI", "GET a", "GET b", "EXEC", "EXEC",
      "MULTI", "MGET a b", "EXEC",
      "MULTI", "GET a", "SPUBLISH b hello", "EXEC",
      "WATCH a", "MULTI", "GET b", "PING", "EXEC",
      {"EVAL", "return 1", 2, "a", "b"}, {"EVAL", "return redis.call('mget', 'a', 'b')", 0}, {"EVAL", two_slots, 0},
      {"EVAL", script("#!lua\n", two_slots), 0}, {"EVAL", "#!lua\nreturn redis.call('get', 'b')", 1, "a"},
      {"EVAL", script("#!lua flags=allow-cross-slot-keys\n", two_slots), 0},
      {"EVAL", "#!lua flags=no-cluster\nreturn 1", 0},
      "CLUSTER KEYSLOT a{}b", "CLUSTER COUNTKEYSINSLOT 15495", "CLUSTER COUNTKEYSINSLOT 16384",
      "CLUSTER COUNTKEYSINSLOT x", "CLUSTER GETKEYSINSLOT 15495 0", "CLUSTER GETKEYSINSLOT 1 -1",
      "CLUSTER GETKEYSINSLOT -1 1", "CLUSTER REPLICAS nobody", "CLUSTER COUNT-FAILURE-REPORTS nobody"});
  // clang-format on
}

TEST(OneHost, RefusesSettingsThatCannotWork) {
  const Server server({}, {.start = false});
  const auto start_with = [&](const Arguments& options) { return run(server.command_line(options)); };
  EXPECT_TRUE(refused(start_with({"--cluster-etcd", "127.0.0.1:1"}), {"cluster-etcd", "not a URL"}));
  EXPECT_TRUE(refused(start_with({"--cluster-etcd", "http://127.0.0.1:65537"}), {"not a URL"}));
  for (const char* host : {"127.0.0.1:7000", "two names"}) {
    EXPECT_TRUE(refused(start_with({"--cluster-enabled", "yes", "--cluster-announce-ip", host}), {"one address"}));
  }
  EXPECT_TRUE(refused(start_with({"--cluster-etcd", "http://127.0.0.1:1", "--bind", "*"}), {"cluster-announce-ip"}));
  EXPECT_TRUE(refused(start_with({"--cluster-etcd", "http://127.0.0.1:1", "--cluster-name", "a/b"}), {"cluster-name"}));
}

}  // namespace
}  // namespace shmdis::test

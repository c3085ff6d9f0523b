// Deadlines, and work on many keys.
#include <gtest/gtest.h>

#include <algorithm>

#include "tests/support/bulk.h"
#include "tests/support/eventually.h"
#include "tests/support/server.h"

namespace shmdis::test {
namespace {

TEST(Keyspace, KeepsDistantDeadlinesExactly) {
  const Server server;
  Client client = server.connect();
  for (const std::int64_t deadline_ms : {253'402'300'799'000L, (1L << 48) - 1, 1L << 48, INT64_MAX}) {
    EXPECT_EQ(client({"SET", "k", "v", "PXAT", deadline_ms}), "OK");
    EXPECT_EQ(client("PEXPIRETIME k"), deadline_ms);
    EXPECT_EQ(client({"PEXPIREAT", "k", deadline_ms - 1}), 1);
    EXPECT_EQ(client("PEXPIRETIME k"), deadline_ms - 1);
  }
  constexpr std::int64_t kFiveYearsSeconds = 5L * 365 * 86'400;
  const std::vector<Reply> replies = client.pipeline({"TIME", {"EXPIRE", "k", kFiveYearsSeconds}, "EXPIRETIME k"});
  EXPECT_GE(replies[2].number(), replies[0][0].number() + kFiveYearsSeconds);
  EXPECT_LE(replies[2].number(), client("TIME")[0].number() + kFiveYearsSeconds + 1);
}

TEST(Keyspace, ExpiresAKeyAtItsMillisecond) {
  const Server server;
  Client client = server.connect();
  const auto now_ms = [&] {
    const Reply time = client("TIME");
    return time[0].number() * 1000 + time[1].number() / 1000;
  };
  for (int round = 0; round < 20; ++round) {
    const std::int64_t deadline_ms = now_ms() + 5;
    client({"SET", "k", "v", "PXAT", deadline_ms});
    std::int64_t before_ms = now_ms();
    for (; !client("GET k").nil; before_ms = now_ms()) ASSERT_LE(before_ms, deadline_ms);
    ASSERT_GE(now_ms(), deadline_ms);
  }
}

TEST(Keyspace, AGlobCannotTakeExponentialTime) {
  const Server server;
  Client client = server.connect();
  std::string pattern;
  for (int i = 0; i < 100; ++i) pattern += "a*";
  client({"SET", std::string(1000, 'a'), 1});
  EXPECT_EQ(client({"KEYS", pattern + "b"}), "[]");
  EXPECT_EQ(client({"KEYS", pattern}).elements.size(), 1);
}

TEST(Keyspace, ScanReturnsEveryKeyWhileTablesGrow) {
  constexpr int kKeys = 200'000;
  const Server server;
  std::vector<Client> clients = server.connect_to_each_worker();
  ASSERT_EQ(fill(clients[0], "stays:", kKeys, "v"), "OK");
  std::vector<bool> seen(kKeys);
  double cursor = 0;  // As a JavaScript client keeps it.
  int pages = 0;
  do {
    Client& client = clients[++pages % clients.size()];
    ASSERT_LT(pages, kKeys) << "the scan does not end";
    const Reply page = client({"SCAN", static_cast<std::int64_t>(cursor), "COUNT", 1000, "MATCH", "stays:*"});
    cursor = std::stod(page[0].text);
    for (const Reply& key : page[1].elements) seen.at(std::stoi(key.text.substr(6))) = true;
    if (pages <= 100) {
      ASSERT_EQ(fill(client, "new:" + std::to_string(pages) + ":", 3000, "v"), "OK");
    }
  } while (cursor != 0);
  EXPECT_EQ(std::count(seen.begin(), seen.end(), true), kKeys);
}

TEST(Keyspace, OthersAreServedDuringWorkOnAMillionKeys) {
  constexpr int kKeys = 1'000'000;
  const Server server;
  std::vector<Client> clients = server.connect_to_each_worker();
  Client& worker = clients.at(0);
  Client& bystander = clients.at(1);

  ASSERT_EQ(fill(worker, "key:", kKeys, "v"), "OK");
  EXPECT_TRUE(eventually([&] {
    worker("SET phase before");
    worker.send_raw("SET phase during\r\nKEYS *nothing*\r\nSET phase after\r\n");
    int served = 0;
    for (Reply phase; (phase = bystander("GET phase")) != "after" && !phase.is_closed();) {
      served += phase == "during" ? 1 : 0;
    }
    for (const char* reply : {"OK", "[]", "OK"}) EXPECT_EQ(worker.read(), reply);
    return served >= 10;
  }));

  worker.send("FLUSHALL");
  EXPECT_TRUE(eventually([&] { return bystander("DBSIZE") == 0; }));
  EXPECT_EQ(worker.read(), "OK");

  ASSERT_EQ(fill(worker, "key:", kKeys, "v", 300), "OK");
  EXPECT_TRUE(eventually([&] { return bystander("SET k v") == "OK" && bystander("DBSIZE") == 1; }));
}

}  // namespace
}  // namespace shmdis::test

#include <fmt/core.h>

#include <set>

#include "tests/support/assertions.h"
#include "tests/support/bulk.h"
#include "tests/support/eventually.h"
#include "tests/support/kill_loop.h"

namespace shmdis::test {
namespace {

const std::string kTenants = R"({"partitions": 4, "hashed": [2, 3], "rules": [
  {"prefix": "user:", "from": 0, "to": 1000, "partition": 0},
  {"prefix": "user:", "from": 1001, "to": 2000, "partition": 1}]})";

// Each cursor passes through a double, as in JavaScript. `between` runs after each page.
template <class Between>
std::set<std::string> scan_all(Client& client, const Command& start, Between between) {
  std::set<std::string> keys;
  std::int64_t cursor = 0;
  do {
    Command command = start;
    command.words.insert(command.words.end(), {std::to_string(cursor), "COUNT", "200"});
    const Reply page = client(command);
    for (const Reply& key : page[1].elements) keys.insert(key.text);
    cursor = static_cast<std::int64_t>(std::stod(page[0].text));
    between();
  } while (cursor != 0);
  return keys;
}

TEST(Partitions, ATenantsRangeIsListedAndDroppedAlone) {
  Server server({"--partitions", "5"});
  Client client = server.connect();
  ASSERT_EQ(fill(client, "user:", 3000, "v"), "OK");
  EXPECT_EQ(client("PARTITION.OF foo"), 12182 % 5);
  ASSERT_EQ(client({"PARTITION.RANGES", kTenants}), "OK");
  EXPECT_EQ(client("PARTITION.OF user:1000"), 0);
  EXPECT_EQ(client("PARTITION.OF user:1001:cart"), 1);
  const Reply list = client("PARTITION.LIST");
  ASSERT_EQ(list.elements.size(), 4U);
  EXPECT_EQ(list[0].field("keys"), 1001);
  EXPECT_EQ(list[1].field("keys"), 1000);
  EXPECT_GT(list[1].field("bytes").number(), 1000 * 16);

  const std::set<std::string> keys = scan_all(client, "PARTITION.SCAN 1", [] {});
  EXPECT_EQ(keys.size(), 1000U);
  EXPECT_EQ(*keys.begin(), "user:1001");
  EXPECT_EQ(client("PARTITION.SCAN 1 0 MATCH *:2000 COUNT 5000"), "[0, [user:2000]]");
  ASSERT_EQ(client("WATCH user:1500"), "OK");
  EXPECT_EQ(client("PARTITION.FLUSH 1"), "OK");
  EXPECT_EQ(client.pipeline({"MULTI", "EXEC"})[1], "(nil)");
  EXPECT_EQ(count_holding(client, "user:", 3000, "v"), 2000);

  EXPECT_TRUE(mentions(client("PARTITION.RESIZE 3").text, "names partition 3"));
  EXPECT_TRUE(mentions(client("PARTITION.RANGES {").text, "line 1, column 2"));
  EXPECT_TRUE(mentions(client("PARTITION.FLUSH 4").text, "out of range"));
  EXPECT_TRUE(mentions(client("PARTITION.RESIZE 0").text, "out of range"));
  ASSERT_EQ(client({"PARTITION.RANGES", R"({"rules": []})"}), "OK");
  EXPECT_EQ(client("PARTITION.INFO"), "[partitions, 4, repartitioning, 0, ranges, (nil)]");
  EXPECT_TRUE(succeeded(server.check()));
}

TEST(Partitions, AFullDictionaryIsRepartitionedWithoutLoss) {
  Server server({"--dict", "jobs 2mb noeviction"});
  Client client = server.connect();
  ASSERT_EQ(client("SELECT jobs"), "OK");
  const std::string value(400, 'v');
  const int count = fill_until_full(client, "job:", value);
  EXPECT_TRUE(mentions(client("PARTITION.RESIZE 1024").text, "too little"));
  ASSERT_EQ(client("PARTITION.RESIZE 4"), "OK");
  EXPECT_EQ(count_holding(client, "job:", count, value), count);
  EXPECT_LT(client("DICT.INFO jobs").field("used").number(), (2 << 20) * 11 / 10);
}

TEST(Partitions, WatchersWaitersAndTrackersDoNotNotice) {
  Server server({"--partitions", "4", "--notify-keyspace-events", "EAn"});
  Client client = server.connect();
  Client calm = server.connect();
  Client disturbed = server.connect();
  Client waiter = server.connect();
  Client tracker = server.connect();
  Client listener = server.connect();
  ASSERT_EQ(fill(client, "user:", 2000, "v"), "OK");
  ASSERT_EQ(calm("WATCH user:1 user:1500 absent"), "OK");
  ASSERT_EQ(disturbed("WATCH user:2"), "OK");
  waiter.send("BLPOP user:7:queue 0");
  ASSERT_TRUE(eventually([&] { return client.info_number("blocked_clients") == 1; }));
  tracker.pipeline({"HELLO 3", "CLIENT TRACKING ON", "MGET user:2 user:3 user:1999"});
  listener("PSUBSCRIBE __keyevent*");

  ASSERT_EQ(client("PARTITION.RESIZE 33"), "OK");
  ASSERT_EQ(client({"PARTITION.RANGES", kTenants}), "OK");
  EXPECT_EQ(listener("PING"), "[pong, ]");
  EXPECT_EQ(tracker("PING"), "PONG");
  EXPECT_EQ(client.info_number("tracking_total_keys"), 3);
  ASSERT_EQ(client("SET user:2 changed"), "OK");
  EXPECT_EQ(tracker.read(), "[invalidate, [user:2]]");
  EXPECT_EQ(calm.pipeline({"MULTI", "GET user:1", "EXEC"})[2], "[v]");
  EXPECT_EQ(disturbed.pipeline({"MULTI", "EXEC"})[1], "(nil)");

  // Another layout's keys arrive, among them the one that it waits for.
  client.pipeline({"SELECT 1", "RPUSH user:7:queue job", "SWAPDB 0 1"});
  EXPECT_EQ(waiter.read(), "[user:7:queue, job]");
  EXPECT_TRUE(succeeded(server.check()));
}

TEST(Partitions, ScanReturnsEveryKeyAcrossRepartitionings) {
  Server server({"--partitions", "8"});
  std::vector<Client> clients = server.connect_to_each_worker();
  ASSERT_EQ(fill(clients[0], "user:", 20'000, "v"), "OK");
  int pages = 0;
  const auto disturb = [&] {
    if (++pages == 30) clients[0]("PARTITION.RESIZE 3");
    if (pages == 60) clients[0]({"PARTITION.RANGES", kTenants, "ASYNC"});
  };
  EXPECT_EQ(scan_all(clients[1], "SCAN", disturb).size(), 20'000U);
}

// Transfers between accounts whose total never changes, while one client keeps changing the layout.
class TransfersWhileRepartitioning : public Workload {
 public:
  static constexpr int kAccounts = 40;
  static constexpr int kBystanders = 5000;

  bool step(int index, Client& client, Random& random) override {
    if (index == 0 && random.percent(2)) {
      const std::string table =
          fmt::format(R"({{"partitions": {}, "rules": [{}]}})", random.between(2, 40),
                      random.percent(50) ? R"({"prefix": "user:", "to": 999, "partition": 1})" : "");
      const Reply reply = client({"PARTITION.RANGES", table, "ASYNC"});
      EXPECT_TRUE(reply == "OK" || reply.is_closed() || mentions(reply.text, "unfinished")) << reply;
    }
    const std::vector<Reply> replies = client.pipeline({"MULTI",
                                                        {"DECR", account(random.below(kAccounts))},
                                                        {"INCR", account(random.below(kAccounts))},
                                                        "EXEC",
                                                        {"GET", fmt::format("user:{}", random.below(kBystanders))},
                                                        all_accounts()});
    if (replies.back().is_closed()) return false;
    EXPECT_EQ(replies[4], "v");
    expect_balance(replies.back());
    return true;
  }

  void verify(Client& client) override {
    expect_balance(client(all_accounts()));
    EXPECT_EQ(count_holding(client, "user:", kBystanders, "v"), kBystanders);
    EXPECT_TRUE(eventually([&] { return client("PARTITION.INFO").field("repartitioning") == 0; }));
    EXPECT_EQ(client("DBSIZE"), kAccounts + kBystanders);
  }

 private:
  static std::string account(int index) { return fmt::format("account:{}", index); }
  static Command all_accounts() {
    Command command = "MGET";
    for (int index = 0; index < kAccounts; ++index) command.words.push_back(account(index));
    return command;
  }
  static void expect_balance(const Reply& accounts) {
    std::int64_t total = 0;
    for (const Reply& each : accounts.elements) total += std::stoll(each.text);
    EXPECT_EQ(total, 0);
  }
};

TEST(Partitions, RepartitioningSurvivesKillsUnderLoad) {
  Server server({"--partitions", "2"});
  TransfersWhileRepartitioning workload;
  Client client = server.connect();
  ASSERT_EQ(fill(client, "account:", workload.kAccounts, "0"), "OK");
  ASSERT_EQ(fill(client, "user:", workload.kBystanders, "v"), "OK");
  run_kill_loop(server, workload, {Victim::worker, Victim::worker, Victim::everything}, 20);
}

}  // namespace
}  // namespace shmdis::test

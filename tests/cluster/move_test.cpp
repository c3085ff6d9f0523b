// Slots on their way between hosts.
#include <fmt/core.h>

#include <random>

#include "tests/client/attached.h"
#include "tests/cluster/hosts.h"
#include "tests/support/assertions.h"
#include "tests/support/eventually.h"

namespace shmdis::test {
namespace {

const std::string kShipment = "IMPORT";

// Changes keys of its own all the time, and checks each against what was acknowledged.
class Writer {
 public:
  Writer(int port, int number) : client_(port), name_(fmt::format("writer{}", number)), random_(number) {}

  void stop() {
    thread_.request_stop();
    thread_.join();
    for (int index = 0; index < kKeys; ++index) visit(index);
  }
  [[nodiscard]] int visits() const { return visits_; }
  [[nodiscard]] int asks() const { return client_.asks(); }
  [[nodiscard]] int64_t key_count() const { return kKeys + std::ssize(values_); }

 private:
  static constexpr int kKeys = 300;

  void visit(int index) {
    const int64_t count = client_({"INCR", fmt::format("{}:count:{}", name_, index)}).number();
    ASSERT_GT(count, counts_[index]);
    ASSERT_LE(count, counts_[index] + 1 + client_.lost_replies());
    counts_[index] = count;

    const std::string key = fmt::format("{}:value:{}", name_, index);
    ASSERT_EQ(client_({"GET", key}), values_.contains(key) ? values_[key] : "(nil)") << key;
    if (random_() % 3 == 0) {
      ASSERT_FALSE(client_({"DEL", key}).is_error());
      values_.erase(key);
    } else {
      ASSERT_EQ(client_({"SET", key, values_[key] = std::to_string(random_())}), "OK");
    }
    ++visits_;
  }

  ClusterClient client_;
  std::string name_;
  std::mt19937 random_;
  std::map<int, int64_t> counts_;
  std::map<std::string, std::string> values_;
  std::atomic<int> visits_ = 0;
  std::jthread thread_{[this](const std::stop_token& token) {
    while (!token.stop_requested()) visit(static_cast<int>(random_() % kKeys));
  }};
};

class Move : public Cluster {
 protected:
  void expect_traffic() {
    for (const Writer& writer : writers_) {
      const int goal = writer.visits() + 30;
      ASSERT_TRUE(eventually([&] { return writer.visits() >= goal; }));
    }
  }

  // Each fault strikes while a shipment is in flight to `target`, and the next shipment is held in its turn.
  void move_through_faults(const Arguments& order, Host& source, Host& target) {
    Arguments command_line = hosts_[0].tool_arguments(order);
    command_line.insert(command_line.begin(), SHMDIS_BUILD_DIRECTORY "/shmdis");
    target.front.hold_each(kShipment);
    std::optional<Process> tool(std::in_place, command_line, hosts_[0].server.path("tool"));
    const std::function<void()> faults[] = {
        [&] { source.restart(); },
        [&] { target.restart(); },
        [&] { source.kill_agent(); },
        [&] { tool.reset(); },
    };
    for (const auto& fault : faults) {
      ASSERT_TRUE(eventually([&] { return target.front.is_holding(); })) << source.server.log();
      fault();
      target.front.pass();
    }
    ASSERT_TRUE(eventually([&] { return target.front.is_holding(); })) << source.server.log();
    shared_etcd->kill();
    target.front.release();
    expect_traffic();
    source.to_etcd.cut(true);
    shared_etcd->start();
    expect_traffic();
    target.to_etcd.cut(true);
    source.to_etcd.cut(false);
    EXPECT_TRUE(succeeded(run_tool(source.tool_arguments(order))));
    expect_traffic();
    target.to_etcd.cut(false);
  }

  // Stops the writers.
  void expect_each_key_once(int idle_keys) {
    int64_t keys = idle_keys;
    for (Writer& writer : writers_) {
      writer.stop();
      keys += writer.key_count();
    }
    int held = 0;
    for (const Host& host : hosts_) {
      ASSERT_TRUE(eventually([&] { return host.serves(); }));
      Client client = host.server.connect();
      held += count_served(client, "idle", idle_keys);
      keys -= client("DBSIZE").number();
      EXPECT_TRUE(succeeded(host.server.check()));
    }
    EXPECT_EQ(held, idle_keys);
    EXPECT_EQ(keys, 0);
  }

  std::deque<Writer> writers_;
};

TEST_F(Move, GrowsAndShrinksThroughEveryFaultAndLosesNothing) {
  constexpr int kIdleKeys = 60'000;
  Client first = add_host({"--partitions", "8"}).server.connect();
  fill_slots(first, "idle", kIdleKeys);
  add_host({"--partitions", "4"});
  rebalance();
  for (const int number : {0, 1}) writers_.emplace_back(hosts_[number].front.port(), number);

  Host& third = add_host();
  move_through_faults({"rebalance"}, hosts_[0], third);
  EXPECT_TRUE(mentions(hosts_[1].tool({"status"}).output, " 5461 "));
  EXPECT_NEAR(third.call("DBSIZE").number(), kIdleKeys / 3.0, 1000);
  move_through_faults({"drain", third.id()}, third, hosts_[1]);
  EXPECT_EQ(third.call("DBSIZE"), 0);

  expect_each_key_once(kIdleKeys);
  for (const Writer& writer : writers_) EXPECT_GT(writer.asks(), 0);
}

// The faults above strike at one step of a move. These strike wherever it happens to be.
TEST_F(Move, GoesOnAfterKillsAtRandomMoments) {
  constexpr int kIdleKeys = 40'000;
  Client first = add_host().server.connect();
  fill_slots(first, "idle", kIdleKeys);
  add_host();
  writers_.emplace_back(hosts_[0].front.port(), 0);
  std::mt19937 random(testing::UnitTest::GetInstance()->random_seed());
  for (size_t round = 0; round < 4; ++round) {
    Host& leaver = hosts_[round % 2];
    const Arguments order = {"drain", leaver.id()};
    ASSERT_EQ(leaver.call({"CLUSTER", "MANAGE", order[0], order[1]}), "OK");
    for (int kills = 0; kills < 3; ++kills) {
      sleep_ms(static_cast<int>(random() % 60));
      hosts_[random() % 2].restart();
    }
    ASSERT_TRUE(succeeded(leaver.tool(order)));
    EXPECT_EQ(leaver.call("DBSIZE"), 0);
    leaver.restart();  // which lets it have slots again
  }
  expect_each_key_once(kIdleKeys);
}

TEST_F(Move, SlotsWhoseHandOverWaitsForEtcdServeEveryRequest) {
  Host& source = add_host();
  Host& target = add_host();
  Client blocked = source.server.connect();
  source.call("SET {a}old 1");
  blocked.send("BLPOP {a}jobs 0");
  ASSERT_TRUE(eventually([&] { return source.server.connect().info_number("blocked_clients") == 1; }));
  hold_move(target, kShipment);
  source.to_etcd.cut(true);
  target.front.release();

  EXPECT_EQ(blocked.read(), "-ASK 15495 " + target.address());
  ClusterClient client(source.front.port());
  EXPECT_EQ(client("MGET {a}old {a}missing"), "[1, (nil)]");
  const Command script = {"EVAL", "return redis.call('incr', '{a}undeclared')", 1, "{a}old"};
  EXPECT_EQ(target.server.connect().pipeline({"ASKING", script})[1], 1);
  EXPECT_GT(client("LOCK.ACQUIRE {a}lock 1000").number(), 0);
  EXPECT_TRUE(target.call("GET {a}old").is_error("MOVED"));
  source.to_etcd.cut(false);
  rebalance();
  EXPECT_EQ(target.call("GET {a}old"), "1");
}

TEST_F(Move, AShipmentThatOutlivesItsSenderNeverLands) {
  Host& source = add_host();
  Host& target = add_host();
  ClusterClient client(source.front.port());
  ASSERT_EQ(client("MSET {a}changed old {a}deleted old"), "OK");
  hold_move(target, kShipment);
  EXPECT_EQ(source.call("GET {a}changed"), "old");
  EXPECT_TRUE(source.call("SET {a}changed lost").is_error("TRYAGAIN"));
  EXPECT_TRUE(source.call("FLUSHALL").is_error("TRYAGAIN"));

  source.to_etcd.hold_at("/kv/txn");  // so that the target still expects the slot
  source.kill_agent();
  ASSERT_TRUE(eventually([&] { return source.to_etcd.is_holding(); }));
  EXPECT_EQ(client("SET {a}changed new"), "OK");
  EXPECT_EQ(client("DEL {a}deleted"), 1);
  target.front.release();
  ASSERT_TRUE(eventually([&] { return target.front.late_replies() == 1; }));
  source.to_etcd.release();
  rebalance();
  EXPECT_EQ(target.call("MGET {a}changed {a}deleted"), "[new, (nil)]");
}

TEST_F(Move, WritesToASourceThatIsBackFromItsSnapshotAreKept) {
  Host& source = add_host();
  Host& target = add_host();
  source.call("MSET {a}changed old {a}left old");
  hold_move(target, kShipment);
  ASSERT_EQ(source.call("SAVE"), "OK");
  source.to_etcd.cut(true);
  target.front.release();
  ASSERT_TRUE(eventually([&] { return source.call("DBSIZE") == 0; }));

  target.front.cut(true);
  source.lose_store();
  source.to_etcd.cut(false);
  source.start_serving();
  ASSERT_EQ(source.call("SET {a}changed new"), "OK");
  target.front.cut(false);
  rebalance();
  EXPECT_EQ(target.call("MGET {a}changed {a}left"), "[new, old]");
}

TEST_F(Move, ASplitSlotAnswersAsInRedisCluster) {
  Host& source = add_host();
  Host& target = add_host();
  Client here = source.server.connect();
  Client there = target.server.connect();
  Attached attached(source.server.store());
  here("SET {a}old 1");
  hold_move(target, kShipment);

  const std::string ask = "-ASK 15495 " + target.address();
  const std::string moved = "-MOVED 15495 " + source.address();
  EXPECT_EQ(here("SET {a}new 1"), ask);
  EXPECT_EQ(attached.command({"SET", "{a}new", "1"}), ask + "\r\n");
  EXPECT_TRUE(here("MGET {a}old {a}new").is_error("TRYAGAIN"));
  EXPECT_EQ(here.pipeline({"MULTI", "GET {a}new", "EXEC"})[1], ask);
  EXPECT_TRUE(mentions(here({"EVAL", "return redis.call('set', '{a}new', 1)", 0}).text, "non local key"));
  EXPECT_TRUE(mentions(here("CLUSTER NODES").text, "[15495->-" + target.id()));
  EXPECT_EQ(there("SET {a}new 1"), moved);
  EXPECT_EQ(there.pipeline({"ASKING", "SET {a}new 1", "GET {a}new"}).back(), moved);
  EXPECT_EQ(there.pipeline({"ASKING", "MULTI", "INCR {a}new", "INCR {a}new", "EXEC"}).back(), "[2, 3]");
  EXPECT_TRUE(there.pipeline({"ASKING", "MGET {a}old {a}new"})[1].is_error("TRYAGAIN"));

  target.front.release();
  rebalance();
  EXPECT_EQ(there("MGET {a}old {a}new"), "[1, 3]");
  EXPECT_EQ(attached.command({"GET", "{a}old"}), "-MOVED 15495 " + target.address() + "\r\n");
}

TEST_F(Move, ClientsThatWaitWatchCacheOrListenAreSentOn) {
  Host& source = add_host();
  Host& target = add_host();
  Client blocked = source.server.connect();
  Client watcher = source.server.connect();
  Client queuer = source.server.connect();
  Client cacher = source.server.connect();
  Client listener = source.server.connect();
  blocked.send("BLPOP {a}jobs 0");
  ASSERT_TRUE(eventually([&] { return watcher.info_number("blocked_clients") == 1; }));
  watcher.pipeline({"WATCH {a}missing", "MULTI", "GET {b}"});
  queuer.pipeline({"MULTI", "SET {a}key 1"});
  cacher.pipeline({"HELLO 3", "CLIENT TRACKING ON", "GET {a}missing"});
  listener.pipeline({"SSUBSCRIBE {a}news", "SSUBSCRIBE {b}news"});
  rebalance();

  const std::string moved = "-MOVED 15495 " + target.address();
  EXPECT_EQ(blocked.read(), moved);
  EXPECT_EQ(watcher("EXEC"), "(nil)");
  EXPECT_EQ(queuer("EXEC"), moved);
  EXPECT_EQ(queuer("PING"), "PONG");
  EXPECT_EQ(cacher.read(), "[invalidate, [{a}missing]]");
  EXPECT_EQ(listener.read(), "[sunsubscribe, {a}news, 1]");
  EXPECT_EQ(source.call("SPUBLISH {a}news hello"), moved);
}

TEST_F(Move, EveryKindOfValueArrivesAndTokensGoOnRising) {
  Client source = add_host().server.connect();
  source.pipeline({"RPUSH {a}list a b", "SADD {a}set 1 2", "ZADD {a}zset 1.5 m", "HSET {a}hash f v",
                   "HEXPIRE {a}hash 1000 FIELDS 1 f", "XADD {a}stream 1-1 f v", "XGROUP CREATE {a}stream g 0",
                   "SET {a}string v EX 1000", "RATE.SET once FIXED 1 1000000", "RATE.HIT {a}rate once"});
  source({"SET", "{a}large", std::string(3 << 20, 'x')});
  // A lease from the far future stands for a source whose clock is ahead of the target's.
  const std::string lease = source.pipeline({"LOCK.ACQUIRE {b}lock 100000", "DUMP {b}lock"})[1].text;
  std::string future = lease.substr(0, lease.size() - 8) + std::string(8, '\0');
  future[2 + 6] = 0x10;
  ASSERT_EQ(source({"RESTORE", "{b}future", 0, future}), "OK");
  const int64_t token = source("LOCK.ACQUIRE {a}released 100000").number();
  ASSERT_GT(token, int64_t{1} << 52);
  source({"LOCK.RELEASE", "{a}released", token});
  const std::vector<Command> reads = {
      "LRANGE {a}list 0 -1",    "SMEMBERS {a}set",       "ZSCORE {a}zset m", "HPEXPIRETIME {a}hash FIELDS 1 f",
      "XINFO GROUPS {a}stream", "PEXPIRETIME {a}string", "STRLEN {a}large"};
  const std::vector<Reply> before = source.pipeline(reads);

  Client target = add_host().server.connect();
  rebalance();
  EXPECT_EQ(target.pipeline(reads), before);
  EXPECT_EQ(target("RATE.HIT {a}rate once")[0], 0);
  EXPECT_GT(target("LOCK.ACQUIRE {a}released 100000").number(), token);
}

TEST_F(Move, AFullTargetHoldsTheMoveUpButNotTheKeys) {
  Host& source = add_host();
  Host& target = add_host({"--maxmemory", "2mb"});
  ClusterClient client(source.front.port());
  ASSERT_EQ(client({"SET", "{a}large", std::string(4 << 20, 'x')}), "OK");
  ASSERT_EQ(source.call("CLUSTER MANAGE REBALANCE"), "OK");
  ASSERT_TRUE(eventually([&] { return mentions(target.tool({"status"}).output, "refuses keys: OOM"); }));
  EXPECT_EQ(client("APPEND {a}large y"), (4 << 20) + 1);
  target.call("CONFIG SET maxmemory 64mb");
  rebalance();
  EXPECT_EQ(target.call("STRLEN {a}large"), (4 << 20) + 1);
}

}  // namespace
}  // namespace shmdis::test

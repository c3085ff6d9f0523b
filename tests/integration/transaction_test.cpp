#include <gtest/gtest.h>

#include <atomic>

#include "tests/support/eventually.h"
#include "tests/support/kill_loop.h"

namespace shmdis::test {
namespace {

class Watch : public testing::Test {
 protected:
  bool commits() { return !watcher_.pipeline({"MULTI", "SET done 1", "EXEC"}).back().nil; }

  Server server_;
  std::vector<Client> clients_ = server_.connect_to_each_worker();
  Client& watcher_ = clients_[0];
  Client& other_ = clients_[1];
};

TEST_F(Watch, HearsOfEveryKindOfChangeFromAnotherWorker) {
  for (const char* change : {"SET k 1", "DEL k", "EXPIRE k 100", "RENAME k j", "MOVE k 3", "FLUSHALL", "SWAPDB 0 1"}) {
    watcher_.pipeline({"SET k 1", "WATCH k"});
    other_(change);
    EXPECT_FALSE(commits()) << change;
  }
}

TEST_F(Watch, IgnoresNeighboursAndWritesThatChangeNothing) {
  watcher_.pipeline({"SADD {k} a", "WATCH {k} missing"});
  other_.pipeline({"SET {k}neighbour 1", "SADD {k} a", "SREM {k} b", "INCR {k}", "DEL missing", "SMEMBERS {k}"});
  EXPECT_TRUE(commits());
}

TEST_F(Watch, AKeyThatExpiresHasChanged) {
  bool was_alive = false;
  for (int ttl_ms = 10; !was_alive; ttl_ms *= 2) {
    was_alive = watcher_.pipeline({"UNWATCH", {"SET", "k", 1, "PX", ttl_ms}, "WATCH k", "EXISTS k"}).back() == 1;
    sleep_ms(ttl_ms + 2);
  }
  EXPECT_FALSE(commits());
}

TEST(Transaction, TimeStandsStillInsideIt) {
  const Server server;
  Client client = server.connect();
  for (int i = 0; i < 1000; ++i) {
    ASSERT_NE(client.pipeline({"MULTI", "SET c 0 NX PX 1", "INCR c", "PTTL c", "EXEC"}).back()[2].number(), -1);
  }
}

// Accounts in two databases. Each transfer writes balances that it read under WATCH, so a missed conflict, like a torn
// transaction, changes their sum.
class Bank : public Workload {
 public:
  explicit Bank(Client client) {
    for (int account = 0; account < kAccounts; ++account) {
      client.pipeline({select(account), {"SET", account, kOpeningBalance}});
    }
  }

  bool step(int /*index*/, Client& client, Random& random) override {
    if (random.percent(20)) return audit(client);
    const int from = random.below(kAccounts);
    const int to = (from + random.between(1, kAccounts - 1)) % kAccounts;
    const std::vector<Reply> read =
        client.pipeline({select(from), {"WATCH", from}, {"GET", from}, select(to), {"WATCH", to}, {"GET", to}});
    if (read.back().is_closed()) return false;
    const int amount = random.between(1, 100);
    ++possible_;
    const Reply outcome = client
                              .pipeline({"MULTI",
                                         select(from),
                                         {"SET", from, read[2].number() - amount},
                                         "SELECT 2",
                                         "INCR transfers",
                                         select(to),
                                         {"SET", to, read[5].number() + amount},
                                         "EXEC"})
                              .back();
    if (outcome.is_closed()) return false;
    outcome.nil ? --possible_ : ++acknowledged_;
    return true;
  }

  void verify(Client& client) override {
    EXPECT_TRUE(audit(client));
    const std::int64_t transfers = client.pipeline({"SELECT 2", "GET transfers"}).back().number();
    EXPECT_GE(transfers, acknowledged_);
    EXPECT_LE(transfers, possible_);
  }

 private:
  static constexpr int kAccounts = 10;
  static constexpr int kOpeningBalance = 1000;

  static Command select(int account) { return {"SELECT", account % 2}; }

  static bool audit(Client& client) {
    const Reply read =
        client.pipeline({"MULTI", select(0), "MGET 0 2 4 6 8", select(1), "MGET 1 3 5 7 9", "EXEC"}).back();
    if (read.is_closed()) return false;
    std::int64_t sum = 0;
    for (const std::size_t part : {1, 3}) {
      for (const Reply& balance : read[part].elements) sum += balance.number();
    }
    EXPECT_EQ(sum, kAccounts * kOpeningBalance) << read;
    return true;
  }

  std::atomic<std::int64_t> acknowledged_ = 0;
  std::atomic<std::int64_t> possible_ = 0;
};

TEST(Transaction, MoneyIsNeitherMadeNorLostWhileWorkersAreKilled) {
  Server server({"--workers", "3"});
  Bank workload(server.connect());
  run_kill_loop(server, workload, {Victim::worker, Victim::worker, Victim::worker, Victim::everything}, 40);
}

// Few tokens go round a ring of lists, so most moves have to wait and are done by whoever pushes.
class Relay : public Workload {
 public:
  explicit Relay(Client client) { client("RPUSH 0 a b"); }

  bool step(int index, Client& client, Random& /*random*/) override {
    const Reply moved = client({"BLMOVE", index, (index + 1) % kClients, "LEFT", "RIGHT", "0.01"});
    EXPECT_FALSE(moved.is_error()) << moved;
    return !moved.is_closed();
  }

  void verify(Client& client) override {
    client.send("MULTI");
    for (int list = 0; list < kClients; ++list) client.send({"LRANGE", list, 0, -1});
    for (int queued = 0; queued <= kClients; ++queued) client.read();
    std::string tokens;
    for (const Reply& list : client("EXEC").elements) {
      for (const Reply& token : list.elements) tokens += token.text;
    }
    EXPECT_TRUE(tokens == "ab" || tokens == "ba") << tokens;
  }
};

TEST(Transaction, BlockingMovesKeepEveryElementWhileWorkersAreKilled) {
  Server server;
  Relay workload(server.connect());
  run_kill_loop(server, workload, {Victim::worker}, 30);
}

// Each transaction adds and removes the same member in a collection of every type. Half the clients keep theirs small
// enough to stay packed.
class Collections : public Workload {
 public:
  bool step(int index, Client& client, Random& /*random*/) override {
    const Reply oldest = client({"LRANGE", key("list", index), 0, 0});
    const Reply size = client({"LLEN", key("list", index)});
    if (size.is_closed()) return false;
    std::vector<Command> batch = {"MULTI"};
    const bool full = size.number() > (index % 2 == 0 ? 10 : 600);
    for (int added = 0; added < (full || index % 2 == 0 ? 1 : 100); ++added) {
      const int number = ++last_member_;
      const std::string member = "m" + std::to_string(number);
      batch.insert(batch.end(), {{"RPUSH", key("list", index), member},
                                 {"HSET", key("hash", index), member, number},
                                 {"SADD", key("set", index), member},
                                 {"ZADD", key("zset", index), number, member}});
    }
    if (full) {
      batch.insert(batch.end(), {{"LPOP", key("list", index)},
                                 {"HDEL", key("hash", index), oldest[0].text},
                                 {"SREM", key("set", index), oldest[0].text},
                                 {"ZPOPMIN", key("zset", index)}});
    }
    batch.emplace_back("EXEC");
    return !client.pipeline(batch).back().is_closed();
  }

  void verify(Client& client) override {
    for (int index = 0; index < kClients; ++index) {
      const Reply members = client({"LRANGE", key("list", index), 0, -1});
      EXPECT_EQ(client({"ZRANGE", key("zset", index), 0, -1}), members);
      EXPECT_EQ(client({"SORT", key("set", index), "ALPHA"}), client({"SORT", key("list", index), "ALPHA"}));
      EXPECT_EQ(client({"HLEN", key("hash", index)}).number(), members.elements.size());
      for (const Reply& member : members.elements) {
        ASSERT_EQ(client({"HGET", key("hash", index), member.text}), member.text.substr(1));
      }
      EXPECT_EQ(client({"OBJECT", "ENCODING", key("hash", index)}), index % 2 == 0 ? "listpack" : "hashtable");
    }
  }

 private:
  static std::string key(const char* type, int index) { return type + std::to_string(index); }

  std::atomic<int> last_member_ = 0;
};

TEST(Transaction, CollectionsOfBothFormsStayInStepWhileWorkersAreKilled) {
  Server server;
  Collections workload;
  run_kill_loop(server, workload, {Victim::worker}, 30);
}

}  // namespace
}  // namespace shmdis::test

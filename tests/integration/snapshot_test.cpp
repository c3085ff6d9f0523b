// Saving: when it happens, what it holds, and what a failure does.
#include <fmt/core.h>
#include <gtest/gtest.h>
#include <sys/resource.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <filesystem>
#include <thread>

#include "tests/support/assertions.h"
#include "tests/support/bulk.h"
#include "tests/support/eventually.h"
#include "tests/support/random.h"
#include "tests/support/server.h"

namespace shmdis::test {
namespace {

// A server that has started from another's snapshot.
struct Restored : Server {
  explicit Restored(const Server& source) : Server({}, {.start = false}) {
    std::filesystem::copy_file(source.path("dump.rdb"), path("dump.rdb"));
    start();
  }
};

bool finishes_saving(Client& client) {
  return eventually([&] { return client.info("rdb_bgsave_in_progress") == "0"; });
}

// Starts a save that will outlast the test, and returns its process once it is walking the keys.
pid_t start_slow_save(const Server& server, Client& client) {
  const std::vector<pid_t> workers = server.workers();
  EXPECT_EQ(client("CONFIG SET rdb-key-save-delay 20000"), "OK");
  EXPECT_EQ(client("BGSAVE"), "Background saving started");
  EXPECT_TRUE(eventually([&] {
    return std::ranges::any_of(list_directory(server.path("")), [&](const std::string& name) {
      return name.starts_with("temp-") && !read_file(server.path(name)).empty();
    });
  }));
  EXPECT_EQ(client("CONFIG SET rdb-key-save-delay 0"), "OK");
  std::vector<pid_t> children = server.workers();
  std::erase_if(children, [&](pid_t child) { return std::ranges::count(workers, child) != 0; });
  return children.at(0);
}

TEST(Snapshot, HasTheRightSumWhileMoneyMovesBetweenPartitions) {
  constexpr int kAccounts = 4000;
  Server server({"--rdb-key-save-delay", "1"});
  Client client = server.connect();
  ASSERT_EQ(fill(client, "account:", kAccounts, "100"), "OK");
  for (int index = 0; index < kAccounts; ++index) client({"HSET", "vault", index, 0});
  std::atomic<int> transfers = 0;
  const auto move_money = [&](const std::stop_token& stop, int seed) {
    Client own = server.connect();
    for (Random random(seed); !stop.stop_requested(); ++transfers) {
      const auto account = [&] { return fmt::format("account:{}", random.below(kAccounts)); };
      const std::string moved = account();
      const Command credit =
          random.percent(5) ? Command{"HINCRBY", "vault", random.below(kAccounts), 7} : Command{"INCRBY", account(), 7};
      const Reply outcome = own.pipeline({"MULTI",
                                          {"DECRBY", account(), 7},
                                          {"RENAME", moved, "aside"},
                                          {"RENAME", "aside", moved},
                                          credit,
                                          "EXEC"})
                                .back();
      EXPECT_EQ(outcome.elements.size(), 4);
    }
  };
  const std::jthread movers[] = {std::jthread(move_money, 1), std::jthread(move_money, 2)};
  for (int round = 0; round < 3; ++round) {
    const int before = transfers;
    ASSERT_TRUE(eventually([&] { return transfers > before + 10; }));
    ASSERT_EQ(client("SAVE"), "OK");
    Restored restored(server);
    Client reader = restored.connect();
    Command get_all("MGET");
    for (int index = 0; index < kAccounts; ++index) get_all.words.push_back(fmt::format("account:{}", index));
    int64_t sum = 0;
    for (const Command& command : {get_all, Command("HVALS vault")}) {
      for (const Reply& balance : reader(command).elements) sum += std::stoll(balance.text);
    }
    EXPECT_EQ(sum, 100 * kAccounts);
    EXPECT_EQ(reader("DBSIZE"), kAccounts + 1);
  }
  EXPECT_TRUE(succeeded(server.check()));
}

TEST(Snapshot, KillsDuringASaveLeaveTheLastGoodFile) {
  Server server;
  Client client = server.connect();
  ASSERT_EQ(fill(client, "key", 5000, "old"), "OK");
  ASSERT_EQ(client("SAVE"), "OK");
  const std::string good = read_file(server.path("dump.rdb"));

  const pid_t saver = start_slow_save(server, client);
  EXPECT_EQ(client("BGSAVE SCHEDULE"), "-ERR Background save already in progress");
  EXPECT_EQ(client("SAVE"), "-ERR Background save already in progress");
  ASSERT_EQ(fill(client, "key", 2000, "new"), "OK");
  kill(saver, SIGKILL);
  ASSERT_TRUE(finishes_saving(client));
  EXPECT_EQ(client.info("rdb_last_bgsave_status"), "err");
  EXPECT_EQ(list_directory(server.path("")), Arguments({"dump.rdb", "output"}));

  start_slow_save(server, client);
  server.kill_all();
  server.start();
  EXPECT_EQ(read_file(server.path("dump.rdb")), good);
  EXPECT_EQ(list_directory(server.path("")), Arguments({"dump.rdb", "output"}));
  EXPECT_TRUE(succeeded(server.check()));
  ASSERT_EQ(server.connect()("SAVE"), "OK");
  Restored restored(server);
  client = restored.connect();
  EXPECT_EQ(count_holding(client, "key", 5000, "new"), 2000);
  EXPECT_EQ(client("DBSIZE"), 5000);
}

TEST(Snapshot, AFullDiskStopsWritesAndTheShutdownUntilASaveSucceeds) {
  Server server({"--save", "3600 1", "--rdbcompression", "no"});
  std::vector<Client> clients = server.connect_to_each_worker();
  Client& client = clients[0];
  ASSERT_EQ(client("SAVE"), "OK");
  const std::string good = read_file(server.path("dump.rdb"));
  ASSERT_EQ(fill(client, "key", 2000, std::string(1000, 'v')), "OK");
  const auto limit_files_to = [&](rlim_t size_bytes) {
    const rlimit limit{size_bytes, RLIM_INFINITY};
    ASSERT_EQ(prlimit(server.pid(), RLIMIT_FSIZE, &limit, nullptr), 0);
  };
  limit_files_to(100'000);

  EXPECT_TRUE(client("SAVE").is_error("ERR The snapshot could not be saved"));
  EXPECT_TRUE(mentions(server.log(), "cannot write: File too large"));
  EXPECT_EQ(client("SET other 1"), "OK");
  client("BGSAVE");
  ASSERT_TRUE(finishes_saving(client));
  EXPECT_EQ(client.info("rdb_last_bgsave_status"), "err");
  for (Client& each : clients) EXPECT_TRUE(each("SET other 2").is_error("MISCONF "));
  EXPECT_TRUE(server.connect()("PING").is_error("MISCONF "));
  EXPECT_EQ(client("GET other"), "1");
  EXPECT_EQ(client("SHUTDOWN"), "-ERR Errors trying to SHUTDOWN. Check logs.");
  EXPECT_EQ(read_file(server.path("dump.rdb")), good);
  EXPECT_EQ(client("CONFIG SET stop-writes-on-bgsave-error no"), "OK");
  EXPECT_EQ(clients[1]("SET other 3"), "OK");

  EXPECT_EQ(client("CONFIG SET stop-writes-on-bgsave-error yes"), "OK");
  limit_files_to(RLIM_INFINITY);
  EXPECT_TRUE(eventually([&] { return client("SAVE") == "OK"; }));
  EXPECT_EQ(client.info("rdb_last_bgsave_status"), "ok");
  EXPECT_EQ(clients[1]("SET other 4"), "OK");
}

TEST(Snapshot, ARuleSavesOnceEnoughHasChanged) {
  Server server({"--save", "3600 1", "--save", "1 3", "--dbfilename", "my data.rdb"});
  Client client = server.connect();
  EXPECT_EQ(client("CONFIG GET save"), "[save, 3600 1 1 3]");
  const int64_t started = client("LASTSAVE").number();
  client("MSET a 1 b 2");
  EXPECT_EQ(client.info("rdb_changes_since_last_save"), "2");
  client("DEL a");
  ASSERT_TRUE(eventually([&] { return client.info("rdb_saves") == "1"; }));
  EXPECT_EQ(client.info("rdb_changes_since_last_save"), "0");
  EXPECT_GT(client("LASTSAVE").number(), started);
  EXPECT_TRUE(exists(server.path("my data.rdb")));
}

TEST(Snapshot, AShutdownSavesAsItsOptionsAndTheRulesSay) {
  struct Case {
    const char* rules;
    const char* on_sigterm;
    const char* command;
    bool saves;
  };
  for (const Case& each : {Case{"3600 1", "default", nullptr, true},
                           {"3600 1", "nosave", nullptr, false},
                           {"", "save", nullptr, true},
                           {"3600 1", "nosave", "SHUTDOWN", true},
                           {"3600 1", "default", "SHUTDOWN NOSAVE", false},
                           {"", "default", "SHUTDOWN", false},
                           {"", "default", "SHUTDOWN SAVE FORCE", true}}) {
    Server server;
    Client client = server.connect();
    ASSERT_EQ(client({"CONFIG", "SET", "save", each.rules, "shutdown-on-sigterm", each.on_sigterm}), "OK");
    each.command != nullptr ? client.send(each.command) : static_cast<void>(kill(server.pid(), SIGTERM));
    EXPECT_EQ(server.wait(), 0);
    EXPECT_EQ(exists(server.path("dump.rdb")), each.saves) << server.log();
  }
}

TEST(Snapshot, AShutdownSavesEveryAcknowledgedWrite) {
  Server server({"--save", "3600 1", "--rdb-key-save-delay", "100"});
  Client client = server.connect();
  ASSERT_EQ(fill(client, "key", 300, "value"), "OK");
  client("INCR count");
  kill(server.pid(), SIGTERM);
  int acknowledged = 1;
  while (!client("INCR count").is_closed()) ++acknowledged;
  EXPECT_EQ(server.wait(), 0);
  EXPECT_GE(std::stoi(Restored(server).connect()("GET count").text), acknowledged);
}

TEST(Snapshot, FlushallEndsASaveAndEmptiesTheFile) {
  Server server({"--save", "3600 1", "--partitions", "1024"});
  Client client = server.connect();
  ASSERT_EQ(fill(client, "key", 5000, "value"), "OK");
  start_slow_save(server, client);
  EXPECT_EQ(client("FLUSHALL"), "OK");
  EXPECT_EQ(client.info("rdb_last_bgsave_status"), "ok");
  EXPECT_EQ(Restored(server).connect()("DBSIZE"), 0);
}

TEST(Snapshot, AReplicaIsTurnedAwayAndAQueuedSaveIsScheduled) {
  Server server;
  Client client = server.connect();
  EXPECT_TRUE(client("PSYNC ? -1").is_error("NOMASTERLINK "));
  EXPECT_EQ(client.pipeline({"MULTI", "BGSAVE", "SET key value", "EXEC"}).back(), "[Background saving scheduled, OK]");
  ASSERT_TRUE(finishes_saving(client));
  EXPECT_EQ(Restored(server).connect()("GET key"), "value");
}

}  // namespace
}  // namespace shmdis::test

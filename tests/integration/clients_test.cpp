// Authentication, and what Redis keeps for the whole server: every worker must see the same.
#include <gtest/gtest.h>

#include <chrono>
#include <map>
#include <set>
#include <thread>

#include "tests/support/assertions.h"
#include "tests/support/eventually.h"
#include "tests/support/server.h"

namespace shmdis::test {
namespace {

constexpr const char* kNoAuth = "-NOAUTH Authentication required.";
constexpr const char* kWrongPassword = "-WRONGPASS invalid username-password pair or user is disabled.";

TEST(Auth, GuardsEveryCommandUntilThePasswordIsGiven) {
  const Server server({"--requirepass", "secret"});
  Client client = server.connect();
  for (const char* command : {"PING", "SET k v", "CONFIG GET requirepass", "INFO", "SHUTDOWN"}) {
    EXPECT_EQ(client(command), kNoAuth);
  }
  for (const char* command : {"AUTH secre", "AUTH secret2", "AUTH other secret", "HELLO 3 AUTH default wrong"}) {
    EXPECT_EQ(client(command), kWrongPassword);
  }
  EXPECT_TRUE(client("HELLO 3").is_error("NOAUTH "));
  EXPECT_EQ(client("GET k"), kNoAuth);
  EXPECT_EQ(client("AUTH secret"), "OK");
  EXPECT_EQ(client("GET k").describe(), "$nil");
  EXPECT_EQ(client("AUTH wrong"), kWrongPassword);
  EXPECT_EQ(client("PING"), "PONG");
  EXPECT_EQ(server.connect()("AUTH default secret"), "OK");
  EXPECT_EQ(server.connect()("QUIT"), "OK");
}

TEST(Auth, ResetUndoesHelloAndSelect) {
  const Server server({"--requirepass", "secret"});
  Client client = server.connect();
  EXPECT_EQ(client("HELLO 4 AUTH default secret"), "-NOPROTO unsupported protocol version");
  EXPECT_EQ(client("HELLO 3 AUTH default secret SETNAME tester").field("proto"), 3);
  EXPECT_EQ(client("CLIENT GETNAME"), "tester");
  EXPECT_EQ(client.pipeline({"SELECT 5", "SET k v", "RESET"}).back(), "RESET");
  EXPECT_EQ(client("GET k"), kNoAuth);
  EXPECT_EQ(client("AUTH secret"), "OK");
  EXPECT_EQ(client("GET k").describe(), "$nil");
  EXPECT_EQ(client("CLIENT GETNAME"), "(nil)");
}

TEST(Auth, ANewPasswordBindsNewConnectionsOnEveryWorker) {
  const Server server;
  std::vector<Client> clients = server.connect_to_each_worker();
  EXPECT_TRUE(clients[0]("AUTH secret").is_error("ERR AUTH <password> called without any password configured"));
  EXPECT_EQ(clients[0]("CONFIG SET requirepass secret"), "OK");
  for (Client& client : clients) EXPECT_EQ(client("PING"), "PONG");
  for (int i = 0; i < 4; ++i) {
    Client& client = clients.emplace_back(server.connect());
    EXPECT_EQ(client("PING"), kNoAuth);
    EXPECT_EQ(client("AUTH secret"), "OK");
  }
}

TEST(Clients, ListAndKillReachOtherWorkers) {
  const Server server({"--workers", "4"});
  std::vector<Client> clients = server.connect_to_each_worker();
  std::set<std::string> ids;
  for (Client& client : clients) {
    const std::string id = client("CLIENT ID").text;
    EXPECT_TRUE(ids.insert(id).second);
    EXPECT_EQ(client({"CLIENT", "SETNAME", "client-" + id}), "OK");
  }
  for (Client& client : clients) {
    const std::string list = client("CLIENT LIST").text;
    for (const std::string& id : ids) EXPECT_TRUE(mentions(list, " name=client-" + id + " "));
  }

  Client& killer = clients.at(0);
  EXPECT_EQ(killer({"CLIENT", "KILL", "ID", clients.at(1)("CLIENT ID").text}), 1);
  EXPECT_EQ(clients[1].read(), "(closed)");
  const std::string address = clients.at(2).client_info("addr");
  EXPECT_EQ(killer({"CLIENT", "KILL", address}), "OK");
  EXPECT_EQ(clients[2].read(), "(closed)");
  EXPECT_TRUE(eventually([&] { return split(killer("CLIENT LIST").text, '\n').size() == 2; }));
  EXPECT_EQ(killer({"CLIENT", "KILL", address}), "-ERR No such client");
  EXPECT_EQ(killer("CLIENT KILL TYPE normal"), 1);
  EXPECT_EQ(clients.at(3).read(), "(closed)");
  EXPECT_EQ(killer("CLIENT KILL TYPE normal SKIPME no"), 1);
  EXPECT_EQ(killer.read(), "(closed)");
}

TEST(Clients, AreSpreadEvenlyOverTheWorkers) {
  const ScratchDirectory scratch;
  const Server server({"--workers", "4", "--unixsocket", scratch / "socket"});
  std::vector<Client> clients;
  for (const bool unix_socket : {false, true}) {
    std::map<std::string, int> counts;
    for (int i = 0; i < 32; ++i) {
      ++counts[clients.emplace_back(unix_socket ? Client(scratch / "socket") : server.connect())
                   .client_info("io-thread")];
    }
    EXPECT_EQ(counts.size(), 4);
    // The connection that saw the server start may still have been counted.
    for (const auto& [worker, count] : counts) EXPECT_NEAR(count, 8, 1) << "worker " << worker;
  }
}

TEST(Clients, ConfigSetIsSeenAtOnceByEveryWorker) {
  const Server server;
  std::vector<Client> clients = server.connect_to_each_worker();
  for (int round = 0; round < 50; ++round) {
    Client& setter = clients[round % clients.size()];
    Client& other = clients[(round + 1) % clients.size()];
    ASSERT_EQ(setter({"CONFIG", "SET", "timeout", 1000 + round}), "OK");
    ASSERT_EQ(other("CONFIG GET timeout")[1].number(), 1000 + round);
  }
  EXPECT_EQ(clients.front()("CONFIG SET proto-max-bulk-len 1mb"), "OK");
  EXPECT_TRUE(clients.back()("SETRANGE k 2000000 v").is_error("ERR string exceeds maximum allowed size"));
  EXPECT_TRUE(clients.front()("CONFIG SET timeout 5 maxmemory-policy nonesuch").is_error("ERR CONFIG SET failed"));
  EXPECT_EQ(clients.back()("CONFIG GET timeout"), "[timeout, 1049]");
}

TEST(Clients, StatisticsAddUpOverTheWorkers) {
  const Server server;
  std::vector<Client> clients = server.connect_to_each_worker();
  clients[0]("SET present 1");
  for (std::size_t i = 0; i < 100; ++i) clients[i % clients.size()](i < 30 ? "GET present" : "GET absent");
  for (Client& client : clients) {
    EXPECT_TRUE(mentions(client("INFO commandstats").text, "cmdstat_get:calls=100,"));
    EXPECT_EQ(client.info_number("keyspace_hits"), 30);
    EXPECT_EQ(client.info_number("keyspace_misses"), 70);
    EXPECT_EQ(client.info_number("process_id"), server.pid());
    EXPECT_EQ(client.info("redis_version"), "8.8.0");
  }
  EXPECT_EQ(clients.front()("CONFIG RESETSTAT"), "OK");
  EXPECT_EQ(clients.back().info_number("keyspace_hits"), 0);
}

TEST(Clients, TimeoutClosesOnlyIdleConnections) {
  using Clock = std::chrono::steady_clock;
  const Server server({"--timeout", "1", "--workers", "1"});
  auto last_active = Clock::now();
  Client busy = server.connect();
  Client idle = server.connect();
  const std::jthread pinger([&](const std::stop_token& stop) {
    for (bool is_last = false; !is_last; sleep_ms(20)) {
      is_last = stop.stop_requested();
      const auto sent = Clock::now();
      if (busy("PING") != "PONG") {
        EXPECT_GE(Clock::now() - last_active, std::chrono::seconds(1)) << "only a stall makes this one idle";
        return;
      }
      last_active = sent;
    }
  });
  EXPECT_EQ(idle.read(), "(closed)");
}

TEST(Clients, MaxclientsCountsAllWorkersTogether) {
  const Server server;
  std::vector<Client> clients = server.connect_to_each_worker();
  const auto all_counted = [&] { return clients[0].info_number("connected_clients") == std::ssize(clients); };
  ASSERT_TRUE(eventually(all_counted));
  ASSERT_EQ(clients[0]("CONFIG SET maxclients 5"), "OK");
  while (clients.size() < 5) ASSERT_EQ(clients.emplace_back(server.connect())("PING"), "PONG");

  Client surplus = server.connect();
  EXPECT_EQ(surplus.read(), "-ERR max number of clients reached");
  EXPECT_EQ(surplus.read(), "(closed)");
  EXPECT_EQ(clients[0].info_number("rejected_connections"), 1);
  clients.pop_back();
  EXPECT_TRUE(eventually([&] { return server.connect()("PING") == "PONG"; }));
}

TEST(Clients, OneThatDoesNotReadIsCutOffAtItsOutputLimit) {
  Command huge_reply = "MGET";
  huge_reply.words.resize(300, "k");
  for (const char* limit : {"normal 1mb 0 0", "normal 0 1mb 1"}) {
    SCOPED_TRACE(limit);
    const Server server;
    Client other = server.connect();
    ASSERT_EQ(other({"CONFIG", "SET", "client-output-buffer-limit", limit}), "OK");
    ASSERT_EQ(other({"SET", "k", std::string(100'000, 'v')}), "OK");
    Client stalled = server.connect();
    stalled.send(huge_reply);
    EXPECT_TRUE(eventually([&] {
      stalled.send("PING");  // Redis looks at the soft limit only as it adds a reply.
      return other.info_number("client_output_buffer_limit_disconnections") == 1;
    }));
    EXPECT_TRUE(stalled.read().is_closed());
    EXPECT_EQ(other("GET k").text.size(), 100'000);
  }
}

TEST(Clients, ManyWorkersOnOneKeyCountExactlyAndThenSleep) {
  constexpr int kBatches = 200;
  const std::vector<Command> batch(50, "INCR hot");
  const Server server({"--workers", "8"});
  std::vector<Client> clients = server.connect_to_each_worker();
  {
    std::vector<std::jthread> threads;
    threads.reserve(clients.size());
    for (Client& client : clients) {
      threads.emplace_back([&] {
        for (int i = 0; i < kBatches; ++i) client.pipeline(batch);
      });
    }
  }
  EXPECT_EQ(clients[0]("GET hot").number(), clients.size() * kBatches * batch.size());

  // One spinning process would use all 200 ms, or a good share of it on a busy machine.
  const auto used_ms = [&] {
    long total_ms = cpu_time_ms(server.pid());
    for (const pid_t worker : server.workers()) total_ms += cpu_time_ms(worker);
    return total_ms;
  };
  EXPECT_TRUE(eventually([&] {
    const long before_ms = used_ms();
    sleep_ms(200);
    return used_ms() - before_ms <= 20;
  }));
}

}  // namespace
}  // namespace shmdis::test

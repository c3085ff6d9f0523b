// CLIENT PAUSE, REPLY, NO-TOUCH, UNBLOCK and KILL, from one worker to another.
#include <gtest/gtest.h>

#include <atomic>
#include <thread>

#include "tests/support/assertions.h"
#include "tests/support/eventually.h"
#include "tests/support/server.h"

namespace shmdis::test {
namespace {

class ClientModes : public testing::Test {
 protected:
  [[nodiscard]] bool blocked_clients_become(int64_t count) {
    return eventually([&] { return admin.info_number("blocked_clients") == count; });
  }

  Server server;
  std::vector<Client> clients = server.connect_to_each_worker();
  Client& admin = clients[0];
  Client& client = clients[1];
};

TEST_F(ClientModes, APauseOfWritesHoldsBackWhateverMayWrite) {
  client.pipeline({"MULTI", "SET queued 1"});
  EXPECT_EQ(admin("CLIENT PAUSE 100000 WRITE"), "OK");
  EXPECT_EQ(admin("CLIENT PAUSE 1 WRITE"), "OK");
  client.send("EXEC");
  Client publisher = server.connect();
  publisher.send("PUBLISH channel message");
  std::optional<Client> impatient = server.connect();
  impatient->send("SET abandoned 1");
  ASSERT_TRUE(blocked_clients_become(3));
  impatient.reset();
  ASSERT_TRUE(blocked_clients_become(2));
  EXPECT_EQ(admin.pipeline({"MULTI", "GET queued", "EXEC"}).back(), "[(nil)]");
  EXPECT_TRUE(admin("SET k").is_error("ERR wrong number"));
  EXPECT_EQ(admin("CLIENT UNPAUSE"), "OK");
  EXPECT_EQ(client.read(), "[OK]");
  EXPECT_EQ(publisher.read(), 0);
  EXPECT_EQ(admin("KEYS *"), "[queued]");
}

TEST_F(ClientModes, APauseOfWritesLetsThroughScriptsThatDeclareNoWrites) {
  const std::string script = "#!lua flags=no-writes\nreturn 1";
  const std::string digest = admin({"SCRIPT", "LOAD", script}).text;
  admin({"FUNCTION", "LOAD",
         "#!lua name=library\nlocal function one() return 1 end redis.register_function('may_write', one) "
         "redis.register_function{function_name='reads', callback=one, flags={'no-writes'}}"});
  admin("CLIENT PAUSE 100000 WRITE");
  EXPECT_EQ(client({"EVAL", script, 0}), 1);
  EXPECT_EQ(client.pipeline({"MULTI", {"EVALSHA", digest, 0}, "FCALL reads 0", "EXEC"}).back(), "[1, 1]");
  std::vector<Client> held;
  for (const Command& command : {Command("FCALL may_write 0"), Command("FCALL unknown 0"), {"EVAL", "return 1", 0}}) {
    held.emplace_back(server.connect()).send(command);
  }
  ASSERT_TRUE(blocked_clients_become(3));
  admin("CLIENT UNPAUSE");
  EXPECT_EQ(held[0].read(), 1);
  EXPECT_EQ(held[1].read(), "-ERR Function not found");
  EXPECT_EQ(held[2].read(), 1);
}

TEST_F(ClientModes, ACommandIsCountedWhenItEndsAndSoAreThoseThatItRuns) {
  const int64_t id = client("CLIENT ID").number();
  const auto commands = [&] {
    const std::string line = admin({"CLIENT", "LIST", "ID", id}).text;
    return std::stoi(line.substr(line.find('=', line.find("tot-cmds")) + 1));
  };
  const int before = commands();
  client.pipeline({"MULTI", {"EVAL", "redis.call('PING')", 0}, "EXEC"});
  EXPECT_EQ(commands(), before + 4);
  client.send("BLPOP q 0");
  ASSERT_TRUE(blocked_clients_become(1));
  EXPECT_EQ(commands(), before + 4);
  admin("RPUSH q job");
  client.read();
  EXPECT_EQ(commands(), before + 5);
}

TEST_F(ClientModes, APauseOfEverythingEndsByItself) {
  const auto start = std::chrono::steady_clock::now();
  admin("CLIENT PAUSE 100");
  EXPECT_EQ(client("PING"), "PONG");
  EXPECT_GE(std::chrono::steady_clock::now() - start, std::chrono::milliseconds(99));
}

TEST_F(ClientModes, NothingIsWrittenOnceAPauseHasReplied) {
  std::atomic<bool> done = false;
  const std::jthread writing([&] {
    const std::vector<Command> writes(2000, "INCR n");
    while (!done) client.pipeline(writes);
  });
  for (int round = 0; round < 30; ++round) {
    const Reply first = admin.pipeline({"CLIENT PAUSE 100000 WRITE", "GET n"}).back();
    sleep_ms(1);
    EXPECT_EQ(admin("GET n"), first);
    admin("CLIENT UNPAUSE");
    sleep_ms(1);
  }
  done = true;
}

TEST_F(ClientModes, APauseHidesExpiredKeysButLeavesThemAndEndsWithTheServer) {
  admin.pipeline({"MULTI", "SET k v PX 1", "CLIENT PAUSE 100000 WRITE", "EXEC"});
  sleep_ms(250);
  EXPECT_EQ(client("GET k"), "(nil)");
  EXPECT_EQ(client.info("expired_keys"), "0");
  server.stop();
  server.start();
  EXPECT_EQ(server.connect()("SET k new NX"), "OK");
}

TEST_F(ClientModes, RepliesCanBeSkippedOrTurnedOff) {
  for (const char* command : {"CLIENT REPLY SKIP", "INCR n", "INCR n", "CLIENT REPLY OFF", "INCR n", "NOSUCH",
                              "CLIENT REPLY SKIP", "CLIENT REPLY ON", "INCR n", "CLIENT REPLY SKIP", "BLPOP q 0.001",
                              "INCR n", "CLIENT REPLY OFF", "RESET", "INCR n"}) {
    client.send(command);
  }
  for (const char* reply : {"2", "OK", "4", "5", "RESET", "6"}) EXPECT_EQ(client.read(), reply);
}

TEST_F(ClientModes, PushesArriveWithRepliesOff) {
  client.pipeline({"HELLO 3", "CLIENT TRACKING ON", "GET k"});
  client.send("CLIENT REPLY OFF");
  EXPECT_EQ(client("SET k v"), "[invalidate, [k]]");
  EXPECT_EQ(client("SUBSCRIBE news"), "[subscribe, news, 1]");
  EXPECT_EQ(client("PUBLISH news text"), "[message, news, text]");
  EXPECT_EQ(client("CLIENT REPLY ON"), "OK");
}

TEST_F(ClientModes, NoTouchLeavesTheCountOfUsesToTouch) {
  admin.pipeline({"CONFIG SET maxmemory-policy allkeys-lfu lfu-log-factor 0 lfu-decay-time 0", "SET k v"});
  const int64_t uses = admin("OBJECT FREQ k").number();
  client.pipeline({"CLIENT NO-TOUCH ON", "CLIENT NO-EVICT ON", "GET k", "APPEND k v"});
  EXPECT_EQ(client.client_info("flags"), "eT");
  EXPECT_EQ(admin("OBJECT FREQ k"), uses);
  client.pipeline({"TOUCH k", "RESET", "GET k"});
  EXPECT_EQ(client.client_info("flags"), "N");
  EXPECT_EQ(admin("OBJECT FREQ k"), uses + 2);
}

TEST_F(ClientModes, AWaiterCanBeUnblockedOrKilled) {
  const int64_t id = client("CLIENT ID").number();
  EXPECT_EQ(admin({"CLIENT", "UNBLOCK", id}), 0);
  for (const auto& [how, reply] :
       {std::pair("TIMEOUT", "(nil)"), {"ERROR", "-UNBLOCKED client unblocked via CLIENT UNBLOCK"}}) {
    client.send("BLPOP q 0");
    ASSERT_TRUE(blocked_clients_become(1));
    EXPECT_EQ(admin({"CLIENT", "UNBLOCK", id, how}), 1);
    EXPECT_EQ(client.read(), reply);
  }
  client.send("BLPOP q 0");
  ASSERT_TRUE(blocked_clients_become(1));
  const std::vector<Reply> replies =
      admin.pipeline({{"CLIENT", "KILL", "ID", id}, "RPUSH q job", "LLEN q", {"CLIENT", "LIST", "ID", id}});
  EXPECT_EQ(replies[0], 1);
  EXPECT_EQ(replies[2], 1);
  EXPECT_EQ(replies[3], "");
  EXPECT_TRUE(client.read().is_closed());
}

TEST_F(ClientModes, KillTakesOnlyThoseThatMatchEveryFilter) {
  const std::string local_address = client.client_info("laddr");
  client("SUBSCRIBE news");
  EXPECT_TRUE(mentions(admin("CLIENT LIST TYPE pubsub").text, "flags=P db=0 sub=1"));
  EXPECT_EQ(admin("CLIENT KILL TYPE pubsub MAXAGE 1000"), 0);
  EXPECT_EQ(admin("CLIENT KILL TYPE pubsub LADDR 127.0.0.1:1"), 0);
  EXPECT_EQ(admin({"CLIENT", "KILL", "TYPE", "pubsub", "USER", "default", "LADDR", local_address}), 1);
  EXPECT_TRUE(client.read().is_closed());
  const std::string address = admin.client_info("addr");
  EXPECT_EQ(admin({"CLIENT", "KILL", "ADDR", address}), 0);
  EXPECT_EQ(admin({"CLIENT", "KILL", address}), "OK");
  EXPECT_TRUE(admin("PING").is_closed());
}

}  // namespace
}  // namespace shmdis::test

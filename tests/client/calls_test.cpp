#include <gtest/gtest.h>

#include <atomic>
#include <future>
#include <thread>

#include "tests/client/attached.h"
#include "tests/support/assertions.h"
#include "tests/support/eventually.h"

namespace shmdis::test {
namespace {

using namespace std::chrono_literals;

class Calls : public testing::Test {
 protected:
  Server server{{"--dict", "cache 1mb allkeys-lru"}};
  Client client = server.connect();
  Attached attached{server.store()};
};

TEST_F(Calls, RunPipelinesOfAnyLength) {
  EXPECT_EQ(attached.execute(""), "");
  EXPECT_EQ(attached.execute("*1\r\n$4\r\nPING\r\nECHO hi\r\n\r\n"), "+PONG\r\n$2\r\nhi\r\n");
  std::string requests;
  std::string replies;
  for (int count = 1; count <= 1000; ++count) {
    requests += Command("INCR n").encode() + (count == 500 ? "MONITOR now\r\n" : "");
    replies += ":" + std::to_string(count) + "\r\n";
    if (count == 500) replies += "-ERR wrong number of arguments for 'monitor' command\r\n";
  }
  EXPECT_EQ(attached.execute(requests), replies);
  EXPECT_EQ(client("GET n"), "1000");

  const std::string large(3'000'000, 'x');
  attached.set("large", large);
  EXPECT_EQ(attached.execute("GET large\r\nGET large\r\nGET large\r\n").size(), 3 * (large.size() + 12));
  EXPECT_EQ(attached.command({"MSET", "a", "1", "b", "2", "c", "3", "d", "4", "e", "5"}), "+OK\r\n");
  EXPECT_EQ(attached.execute("MULTI\r\nINCR a\r\nINCR b\r\nEXEC\r\n"),
            "+OK\r\n+QUEUED\r\n+QUEUED\r\n*2\r\n:2\r\n:3\r\n");
}

TEST_F(Calls, RunNothingOfMalformedInput) {
  EXPECT_TRUE(mentions(error_of([&] { attached.execute("SET k 1\r\n*2\r\n$3\r\nGET\r\n$1\r"); }), "unfinished"));
  EXPECT_TRUE(mentions(error_of([&] { attached.execute("SET k 1\r\n*1\r\n$x\r\n"); }), "invalid bulk length"));
  EXPECT_TRUE(mentions(error_of([&] { attached.command({}); }), "at least one word"));
  EXPECT_EQ(attached.command({"EXISTS", "k"}), ":0\r\n");
  EXPECT_EQ(shmdis_delete(nullptr, "k", 1), SHMDIS_FAILED);
  EXPECT_EQ(client("CONFIG SET proto-max-bulk-len 1mb"), "OK");
  EXPECT_TRUE(mentions(error_of([&] { attached.set("k", std::string(2'000'000, 'x')); }), "proto-max-bulk-len"));
}

TEST_F(Calls, AreTypedInEitherProtocol) {
  for (const char* protocol : {"2", "3"}) {
    client("FLUSHALL");
    attached.command({"HELLO", protocol});
    EXPECT_EQ(attached.get("k"), std::nullopt);
    EXPECT_TRUE(attached.add("k", "-1", 100s));
    EXPECT_FALSE(attached.add("k", "other"));
    EXPECT_GT(client("PTTL k").number(), 50'000);
    attached.set("copy", attached.get("k").value_or("none"));
    EXPECT_EQ(attached.get("copy"), "-1");
    attached.set("k", "");
    EXPECT_EQ(attached.get("k"), "");
    EXPECT_EQ(client("PTTL k"), -1);
    EXPECT_TRUE(attached.remove("k"));
    EXPECT_FALSE(attached.remove("k"));

    EXPECT_EQ(attached.incr("n", -5, 2, 100s), -3);
    EXPECT_EQ(attached.incr("n", 1, 50, 9000s), -2);
    EXPECT_LE(client("PTTL n").number(), 100'000);
    EXPECT_TRUE(mentions(error_of([&] { attached.incr("m", 1, INT64_MAX); }), "overflow"));
    EXPECT_EQ(client("EXISTS m"), 0);
    EXPECT_TRUE(mentions(error_of([&] { attached.set("m", "v", -1ms); }), "invalid expire time"));
    client("LPUSH list a");
    EXPECT_TRUE(error_of([&] { attached.get("list"); }).starts_with("WRONGTYPE"));
  }
  attached.command({"MULTI"});
  EXPECT_TRUE(mentions(error_of([&] { attached.set("k", "v"); }), "MULTI"));
}

TEST_F(Calls, LimitRatesAndHoldLocks) {
  attached.select("cache");
  EXPECT_TRUE(mentions(error_of([&] { attached.rate_hit("ip", "api"); }), "policy"));
  ASSERT_EQ(client("RATE.SET api FIXED 3 100000"), "OK");
  EXPECT_EQ(attached.rate_hit("ip", "api", 2).remaining, 1);
  EXPECT_TRUE(attached.rate_hit("ip", "api").allowed);
  const shmdispp::Hit refused = attached.rate_hit("ip", "api");
  EXPECT_FALSE(refused.allowed);
  EXPECT_GT(refused.wait_ms, 50'000);

  const int64_t token = attached.lock("job", 100s).value_or(0);
  EXPECT_EQ(attached.lock("job", 100s), std::nullopt);
  EXPECT_EQ(attached.lock("job", 100s, 20ms), std::nullopt);
  EXPECT_TRUE(attached.renew("job", token, 100s));
  auto next = std::async([&] { return attached.lock("job", 30ms, 100s); });
  ASSERT_TRUE(come_to_block(client, 1));
  client("SELECT cache");
  EXPECT_EQ(client({"LOCK.RELEASE", "job", token}), 1);
  const int64_t second = next.get().value_or(0);
  EXPECT_GT(second, token);
  EXPECT_FALSE(attached.unlock("job", token));
  EXPECT_GT(attached.lock("job", 100s, 100s), second) << "a lock that runs out goes to its waiter";
}

TEST_F(Calls, ReachOtherClients) {
  client("CONFIG SET notify-keyspace-events KEA");
  Client popper = server.connect();
  popper.send("BLPOP jobs 0");
  Client subscriber = server.connect();
  subscriber("SUBSCRIBE __keyspace@0__:k news");
  subscriber.read();
  Client cache = server.connect();
  cache.pipeline({"HELLO 3", "CLIENT TRACKING ON", "GET k"});
  ASSERT_TRUE(come_to_block(client, 1));
  client.pipeline({"CONFIG RESETSTAT", "WATCH k", "MULTI"});

  attached.set("k", "v");
  attached.command({"RPUSH", "jobs", "one"});
  EXPECT_EQ(attached.command({"PUBLISH", "news", "hello"}), ":1\r\n");
  EXPECT_TRUE(client("EXEC").nil);
  EXPECT_EQ(popper.read(), "[jobs, one]");
  EXPECT_EQ(subscriber.read(), "[message, __keyspace@0__:k, set]");
  EXPECT_EQ(subscriber.read(), "[message, news, hello]");
  EXPECT_EQ(cache.read(), "[invalidate, [k]]");
  EXPECT_TRUE(mentions(client("INFO commandstats").text, "cmdstat_set:calls=1,"));
  EXPECT_TRUE(mentions(client("CLIENT LIST").text, "addr=attached:" + std::to_string(getpid())));

  attached.command({"WATCH", "k"});
  client("SET k w");
  EXPECT_EQ(attached.execute("MULTI\r\nEXEC\r\n"), "+OK\r\n*-1\r\n");
}

TEST_F(Calls, WaitForKeys) {
  EXPECT_EQ(attached.execute("BLPOP jobs 0.02\r\nPING\r\n"), "*-1\r\n+PONG\r\n");
  auto popped = std::async([&] { return std::string(attached.execute("BLPOP jobs 0\r\nBLPOP jobs 0\r\nPING\r\n")); });
  ASSERT_TRUE(come_to_block(client, 1));
  client("RPUSH jobs a");
  Attached(server.store()).command({"RPUSH", "jobs", "b"});
  EXPECT_EQ(popped.get(), "*2\r\n$4\r\njobs\r\n$1\r\na\r\n*2\r\n$4\r\njobs\r\n$1\r\nb\r\n+PONG\r\n");
}

TEST_F(Calls, StopWaitingWhenAsked) {
  std::atomic<int> stop = 0;
  shmdis_set_interrupt(
      attached.handle(), [](void* flag) { return static_cast<std::atomic<int>*>(flag)->load(); }, &stop);
  auto error = std::async([&] { return error_of([&] { attached.execute("BLPOP jobs 0\r\nSET late 1\r\n"); }); });
  ASSERT_TRUE(come_to_block(client, 1));
  stop = 1;
  EXPECT_TRUE(mentions(error.get(), "interrupted"));
  client("RPUSH jobs a");
  EXPECT_EQ(attached.execute("LLEN jobs\r\nEXISTS late\r\n"), ":1\r\n:0\r\n");
}

TEST_F(Calls, WaitOutAPause) {
  client("CLIENT PAUSE 100000 WRITE");
  EXPECT_EQ(attached.get("k"), std::nullopt);
  auto written = std::async([&] { attached.set("k", "v"); });
  EXPECT_EQ(written.wait_for(50ms), std::future_status::timeout);
  client("CLIENT UNPAUSE");
  written.get();
  EXPECT_EQ(client("GET k"), "v");
}

TEST_F(Calls, RefuseWhatNeedsAConnection) {
  for (const char* request : {"SUBSCRIBE a", "PSUBSCRIBE a", "MONITOR", "CLIENT TRACKING ON", "CLIENT REPLY OFF",
                              "SHUTDOWN", "SAVE", "MIGRATE 127.0.0.1 1 k 0 1"}) {
    EXPECT_TRUE(mentions(attached.execute(Command(request).encode()), "needs a connection")) << request;
  }
  EXPECT_TRUE(mentions(attached.execute("MULTI\r\nSET a 1\r\nSUBSCRIBE a\r\nEXEC\r\n"), "EXECABORT"));
  EXPECT_EQ(attached.command({"EXISTS", "a"}), ":0\r\n");
}

TEST_F(Calls, AreNotSubjectToAccessControl) {
  client("ACL SETUSER admin on >secret ~* +@all");
  client("AUTH admin secret");
  ASSERT_EQ(client("ACL SETUSER default resetpass >other -@all resetkeys"), "OK");
  attached.set("k", "v");
  EXPECT_EQ(Attached(server.store()).get("k"), "v");
  EXPECT_EQ(attached.execute("AUTH other\r\nGET k\r\nRESET\r\nGET k\r\n"), "+OK\r\n$1\r\nv\r\n+RESET\r\n$1\r\nv\r\n");
  auto popped = std::async([&] { return std::string(attached.command({"BLPOP", "jobs", "0"})); });
  ASSERT_TRUE(come_to_block(client, 1));
  client("RPUSH jobs a");
  EXPECT_EQ(popped.get(), "*2\r\n$4\r\njobs\r\n$1\r\na\r\n");
}

TEST_F(Calls, AttachAfreshAfterAKill) {
  attached.select("cache");
  attached.set("k", "v");
  const std::string id(attached.command({"CLIENT", "ID"}).substr(1));
  auto error = std::async([&] { return error_of([&] { attached.command({"BLPOP", "jobs", "0"}); }); });
  ASSERT_TRUE(come_to_block(client, 1));
  EXPECT_EQ(client({"CLIENT", "KILL", "ID", std::stoll(id)}), 1);
  EXPECT_TRUE(mentions(error.get(), "CLIENT KILL"));
  EXPECT_EQ(attached.get("k"), "v");
}

TEST_F(Calls, AreAtomicAcrossThreads) {
  constexpr int kThreads = 4;
  constexpr int kRounds = 5000;
  std::vector<std::jthread> threads;
  threads.reserve(kThreads);
  for (int index = 0; index < kThreads; ++index) {
    threads.emplace_back([&] {
      for (int handles = 0; handles < 10; ++handles) {
        Attached own(server.store());
        for (int round = 0; round < kRounds / 10; ++round) own.incr("n");
      }
    });
  }
  threads.clear();
  EXPECT_EQ(client("GET n"), std::to_string(kThreads * kRounds));
  EXPECT_TRUE(eventually([&] { return client.info_number("connected_clients") == 2; }));
}

}  // namespace
}  // namespace shmdis::test

// Client-side caching. The cache and the writer are on different workers.
#include <gtest/gtest.h>

#include <atomic>
#include <thread>

#include "tests/support/eventually.h"
#include "tests/support/server.h"

namespace shmdis::test {
namespace {

// What has been pushed to a connection so far. A change is mailed before it is acknowledged, so this needs no waiting.
std::string pushes(Client& client) {
  client.send("PING marker");
  std::string text;
  for (Reply reply = client.read(); !reply.is_closed(); reply = client.read()) {
    if (reply == "marker" || reply == "[pong, marker]") break;
    text += reply.plain();
  }
  return text;
}

class Tracking : public testing::Test {
 protected:
  Tracking() { cache("HELLO 3"); }

  // Makes `reader` a RESP2 subscriber, and returns its id.
  static int64_t listen(Client& reader) {
    const int64_t id = reader("CLIENT ID").number();
    reader("SUBSCRIBE __redis__:invalidate");
    return id;
  }

  Server server;
  std::vector<Client> clients = server.connect_to_each_worker();
  Client& cache = clients[0];
  Client& writer = clients[1];
};

TEST_F(Tracking, InvalidatesOnceForEachReadHitOrMiss) {
  writer("MSET hit 1 unread 1");
  EXPECT_EQ(cache("CLIENT TRACKING ON"), "OK");
  EXPECT_EQ(cache("MGET hit miss hit"), "[1, (nil), 1]");
  EXPECT_EQ(writer.info("tracking_total_keys"), "2");
  EXPECT_EQ(writer.info("tracking_total_items"), "2");
  EXPECT_EQ(writer.info("tracking_clients"), "1");
  writer.pipeline({"INCR unread", "INCR hit", "INCR hit", "MULTI", "LPUSH miss a b", "EXEC"});
  EXPECT_EQ(pushes(cache), "[invalidate, [hit]][invalidate, [miss]]");
  EXPECT_EQ(writer.info("tracking_total_keys"), "0");

  cache.pipeline({"GET hit", "CLIENT TRACKING OFF", "GET unread"});
  writer("INCR hit");
  EXPECT_EQ(pushes(cache), "");
  EXPECT_TRUE(eventually([&] { return writer.info("tracking_total_items") == "0"; }));
}

TEST_F(Tracking, FollowsTheReplyThatItSpoils) {
  cache("CLIENT TRACKING ON");
  EXPECT_EQ(cache.pipeline({"MULTI", "GET k", "SET k 1", "EXEC"}).back(), "[(nil), OK]");
  EXPECT_EQ(pushes(cache), "[invalidate, [k]]");
  EXPECT_EQ(cache("GET k"), "1");
  EXPECT_TRUE(writer("LPUSH k a").is_error("WRONGTYPE"));
  EXPECT_EQ(pushes(cache), "");
}

TEST_F(Tracking, GoesByNameWhateverTheDatabase) {
  cache.pipeline({"CLIENT TRACKING ON", "GET a", "SELECT 3", "GET b", "GET c"});
  writer.pipeline({"SET b 1", "SELECT 3", "SET c 1", "SELECT 5", "SET a 1"});
  EXPECT_EQ(pushes(cache), "[invalidate, [b]][invalidate, [c]][invalidate, [a]]");
}

TEST_F(Tracking, FlushesAndSwapsInvalidateEverythingAndSpareOtherNotes) {
  cache("CLIENT TRACKING ON");
  Client watcher = server.connect();
  watcher("WATCH k");
  for (const char* command : {"FLUSHDB", "FLUSHALL", "SWAPDB 0 1"}) {
    cache("MGET k other");
    writer(command);
    EXPECT_EQ(pushes(cache), "[invalidate, (nil)]") << command;
    EXPECT_EQ(writer.info("tracking_total_keys"), "0");
  }
  EXPECT_EQ(watcher.pipeline({"MULTI", "PING", "EXEC"}).back(), "[PONG]");
  EXPECT_EQ(server.check().status, 0);
}

TEST_F(Tracking, AFlushForgetsWhatWasReadBeforeTrackingWasTurnedOff) {
  cache.pipeline({"CLIENT TRACKING ON", "GET k", "CLIENT TRACKING OFF", "FLUSHALL", "CLIENT TRACKING ON"});
  writer("SET k v");
  EXPECT_EQ(pushes(cache), "");
}

TEST_F(Tracking, GoesByWhatAScriptReadsAndWritesNotWhatItDeclares) {
  cache.pipeline({"CLIENT TRACKING ON", {"EVAL", "return redis.call('GET', 'read')", 1, "declared"}});
  writer({"EVAL", "redis.call('MSET', 'declared', 1, 'read', 1)", 0});
  EXPECT_EQ(pushes(cache), "[invalidate, [read]]");
}

TEST_F(Tracking, HearsOfExpiryWithNobodyReadingEvenWithNoloop) {
  cache("CLIENT TRACKING ON NOLOOP");
  cache.pipeline({"GET own", "SET own 1", "MULTI", "SET k v PX 20", "GET k", "EXEC"});
  EXPECT_EQ(cache.read(), "[invalidate, [k]]");
  cache.pipeline({"MULTI", "HSET h a 1 b 2", "HPEXPIRE h 20 FIELDS 1 a", "HGETALL h", "EXEC"});
  EXPECT_EQ(cache.read(), "[invalidate, [h]]");
}

TEST_F(Tracking, HearsOfEviction) {
  writer.pipeline({"CONFIG SET maxmemory 4mb maxmemory-policy volatile-ttl", "SET k v EX 100"});
  cache.pipeline({"CLIENT TRACKING ON", "GET k"});
  for (int i = 0; i < 100; ++i) writer({"SET", i, std::string(100'000, 'x'), "EX", 1000});
  EXPECT_EQ(pushes(cache), "[invalidate, [k]]");
}

TEST_F(Tracking, CachingChoosesForOneCommandOrTransaction) {
  cache.pipeline({"CLIENT TRACKING ON OPTIN", "GET a", "CLIENT CACHING YES", "GET b", "GET c", "CLIENT CACHING YES",
                  "MULTI", "GET d", "GET e", "EXEC", "GET f"});
  writer("MSET a 1 b 1 c 1 d 1 e 1 f 1");
  EXPECT_EQ(pushes(cache), "[invalidate, [b]][invalidate, [d]][invalidate, [e]]");
  EXPECT_TRUE(cache("CLIENT TRACKING ON OPTOUT").is_error("ERR You can't switch OPTIN/OPTOUT"));
  cache.pipeline({"CLIENT TRACKING OFF", "CLIENT TRACKING ON OPTOUT", "CLIENT CACHING NO", "GET a", "GET b"});
  writer("DEL a b");
  EXPECT_EQ(pushes(cache), "[invalidate, [b]]");
}

TEST_F(Tracking, BroadcastsEachTransactionsKeysByPrefix) {
  EXPECT_EQ(cache("CLIENT TRACKING ON BCAST PREFIX a: PREFIX bb: NOLOOP"), "OK");
  EXPECT_TRUE(
      cache("CLIENT TRACKING ON BCAST PREFIX b").is_error("ERR Prefix 'b' overlaps with an existing prefix 'bb:'"));
  EXPECT_EQ(cache("CLIENT TRACKINGINFO"), "[flags, [on, bcast, noloop], redirect, 0, prefixes, [a:, bb:]]");
  EXPECT_EQ(writer.info("tracking_total_prefixes"), "2");
  cache("SET a:own 1");
  writer.pipeline({"SELECT 9", "MSET a:2 1 bb:1 1 b 1 a:1 1 a:2 2"});
  EXPECT_EQ(pushes(cache), "[invalidate, [a:1, a:2]][invalidate, [bb:1]]");
  EXPECT_EQ(cache("RESET"), "RESET");
  EXPECT_EQ(cache("CLIENT GETREDIR"), -1);
  EXPECT_EQ(writer.info("tracking_total_prefixes"), "0");
}

TEST_F(Tracking, RedirectsToASubscriberOnAnyWorkerUntilItGoes) {
  for (Client& reader : server.connect_to_each_worker()) {
    const int64_t id = listen(reader);
    cache.pipeline({{"CLIENT", "TRACKING", "ON", "REDIRECT", id}, "MGET a b"});
    EXPECT_EQ(cache.client_info("redir"), std::to_string(id));
    writer("SET a 1");
    EXPECT_EQ(pushes(reader), "[message, __redis__:invalidate, [a]]");
    EXPECT_EQ(pushes(cache), "");
    EXPECT_EQ(reader("QUIT"), "OK");
    writer("SET b 1");
    EXPECT_EQ(cache.read(), "[tracking-redir-broken, " + std::to_string(id) + "]");
    EXPECT_EQ(cache.client_info("flags"), "tR");
  }
}

TEST_F(Tracking, WarnsTheSurvivorWhenEitherEndOfARedirectionDies) {
  for (const bool first_dies : {true, false}) {
    std::vector<Client> ends = server.connect_to_each_worker();
    const int64_t id = listen(ends[1]);
    ends[0].pipeline({"HELLO 3", {"CLIENT", "TRACKING", "ON", "REDIRECT", id}, "GET k"});
    std::vector<Client> mirrored = server.connect_to_each_worker();
    const int64_t mirrored_id = listen(mirrored[0]);
    mirrored[1].pipeline({"HELLO 3", {"CLIENT", "TRACKING", "ON", "REDIRECT", mirrored_id}, "GET k"});

    const std::vector<pid_t> workers = server.workers();
    server.kill_worker(first_dies ? workers.front() : workers.back());
    const Reply first = ends[0].read();
    const size_t alive = first.is_closed() ? 1 : 0;
    EXPECT_EQ(alive == 0 ? first : mirrored[1].read(),
              "[tracking-redir-broken, " + std::to_string(alive == 0 ? id : mirrored_id) + "]");
    EXPECT_EQ((alive == 0 ? mirrored[0] : ends[1]).read(), "[message, __redis__:invalidate, (nil)]");
  }
  EXPECT_EQ(server.check().status, 0);
}

TEST_F(Tracking, InvalidatesWhatTheTableHasNoRoomFor) {
  writer("CONFIG SET tracking-table-max-keys 10");
  cache("CLIENT TRACKING ON");
  Command read = "MGET";
  for (int i = 0; i < 2000; ++i) read.words.push_back("{one}" + std::to_string(i));
  cache(read);
  for (int i = 0; i < 1990; ++i) ASSERT_EQ(cache.read()[0], "invalidate");
  EXPECT_EQ(writer.info("tracking_total_keys"), "10");
  EXPECT_EQ(pushes(cache), "");
}

TEST_F(Tracking, ForgetsClientsThatHaveGone) {
  cache("CLIENT TRACKING ON");
  for (int i = 0; i < 200; ++i) server.connect().pipeline({"CLIENT TRACKING ON", "GET k", "CLIENT TRACKING OFF"});
  EXPECT_LE(writer.info_number("tracking_total_items"), 64);
}

TEST_F(Tracking, ACacheIsNeverStaleOnceAWriteIsAcknowledged) {
  cache.pipeline({"SELECT 1", "SET n 0", "CLIENT TRACKING ON"});
  writer("SELECT 1");
  std::atomic<int64_t> acknowledged = 0;
  constexpr int64_t kWrites = 3000;
  const std::jthread writing([&] {
    for (int i = 0; i < kWrites; ++i) acknowledged = writer("INCR n").number();
  });
  std::optional<int64_t> cached;
  const auto ask = [&](const char* command) {
    Reply reply = cache(command);
    for (; reply.type == Reply::Type::push; reply = cache.read()) cached.reset();
    return reply;
  };
  for (int64_t least = 0; least < kWrites;) {
    if (!cached) cached = std::stoll(ask("GET n").text);
    least = acknowledged;
    ask("PING");
    ASSERT_GE(cached.value_or(least), least);
  }
}

}  // namespace
}  // namespace shmdis::test

// Clients that ask for too much are refused, and others go on.
#include <gtest/gtest.h>
#include <sys/resource.h>

#include "tests/support/assertions.h"
#include "tests/support/eventually.h"
#include "tests/support/server.h"

namespace shmdis::test {
namespace {

using namespace std::string_literals;

std::string repeated(std::string_view piece, size_t times) {
  std::string text;
  text.reserve(piece.size() * times);
  while (times-- > 0) text += piece;
  return text;
}

// The kernel holds each worker to 96 MB of its own, so one that took more would fail. ASan needs far more than that.
class MemoryCap : public testing::Test {
 protected:
  MemoryCap() {
    constexpr rlimit kCap{96 << 20, 96 << 20};
    for (const pid_t worker : server_.workers()) {
      if (!SHMDIS_SANITIZED) prlimit(worker, RLIMIT_DATA, &kCap, nullptr);
    }
    other()({"SET", "large", large_});
  }

  void TearDown() override {
    for (Client& bystander : bystanders_) EXPECT_TRUE(bystander("GET large") == large_);
  }

  Client& other() { return bystanders_[0]; }
  bool come_to_be_evicted(int count) {
    return eventually([&] { return other().info_number("evicted_clients") >= count; });
  }
  // Sends the bytes on a new connection, and returns the first error.
  Reply refusal_of(const std::string& bytes) {
    Client client = server_.connect();
    client.send_raw(bytes);
    Reply reply;
    while (reply = client.read(), !reply.is_closed() && !reply.is_error()) continue;
    return reply;
  }

  // Has each worker take up its cap, and returns whether there is one.
  bool spare_memory_is_small() {
    EXPECT_EQ(other()("CONFIG SET maxmemory 64mb"), "OK");
    for (Client& bystander : bystanders_) bystander("PING");
    return !SHMDIS_SANITIZED;
  }

  const std::string large_ = std::string(100'000, 'v');
  Server server_{{"--maxmemory", "16mb", "--maxmemory-clients", "50%", "--lua-memory-limit", "16mb"}};
  std::vector<Client> bystanders_ = server_.connect_to_each_worker();
};

TEST_F(MemoryCap, APipelineThatIsNeverReadIsCutOff) {
  const Client stalled = server_.connect();
  stalled.send_raw(repeated("GET large\r\n", 5000));
  EXPECT_TRUE(come_to_be_evicted(1));
  EXPECT_TRUE(mentions(server_.log(), "clients may hold only 8 MB"));
}

TEST_F(MemoryCap, SlowReadersShareOneLimit) {
  std::vector<Client> subscribers;
  for (int each = 0; each < 20; ++each) subscribers.emplace_back(server_.connect())("SUBSCRIBE news");
  EXPECT_TRUE(eventually([&] {
    for (int message = 0; message < 10; ++message) other()({"PUBLISH", "news", large_});
    return other().info_number("evicted_clients") == 20;
  }));
  EXPECT_EQ(other().info_number("client_output_buffer_limit_disconnections"), 0);
}

TEST_F(MemoryCap, AClientCanAskNotToBeEvicted) {
  Client exempt = server_.connect();
  ASSERT_EQ(exempt("CLIENT NO-EVICT ON"), "OK");
  EXPECT_EQ(exempt("MGET" + repeated(" large", 120)).elements.size(), 120);
}

TEST_F(MemoryCap, AHugeReplyIsRefusedAndItsTransactionUndone) {
  const std::string read = "MGET" + repeated(" large", 2000);
  EXPECT_TRUE(refusal_of("MULTI\r\nSET k v\r\n" + read + "\r\nEXEC\r\n").is_error("OOM Closing the connection"));
  EXPECT_TRUE(
      refusal_of("EVAL \"redis.call('SET', 'k', 'v') redis.call(unpack(ARGV))\" 0 " + read + "\r\n").is_error("OOM"));
  EXPECT_EQ(other()("EXISTS k"), 0);
}

TEST_F(MemoryCap, HugeRequestsAreRefused) {
  const std::string requests[] = {
      "*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$500000000\r\n" + repeated(large_, 100),
      "*100000000\r\n$3\r\nDEL\r\n" + repeated("$0\r\n\r\n", 400'000),
      "BLPOP nothing 0\r\n" + repeated(Command{"ECHO", large_}.encode(), 100),
      "MULTI\r\n" + repeated("DEL" + repeated(" ''", 10'000) + "\r\n", 120),
  };
  for (const std::string& request : requests) {
    EXPECT_TRUE(refusal_of(request).is_error("OOM Closing the connection")) << quote(request);
  }
}

TEST_F(MemoryCap, InputOverTheQueryBufferLimitIsRefused) {
  ASSERT_EQ(other()("CONFIG SET client-query-buffer-limit 1mb"), "OK");
  EXPECT_TRUE(mentions(refusal_of("*1\r\n$5000000\r\n" + repeated(large_, 20)).text, "client-query-buffer-limit"));
}

TEST_F(MemoryCap, SmallRequestsForHugeValuesAreRefused) {
  for (const char* command : {"SETRANGE k 500000000 v", "SETBIT k 4000000000 1", "BITFIELD k SET u8 4000000000 1"}) {
    EXPECT_TRUE(other()(command).is_error("OOM")) << command;
  }
  EXPECT_TRUE(other()("LCS large large").is_error("ERR Insufficient memory"));
  EXPECT_TRUE(mentions(other()({"EVAL", "return ('v'):rep(1e9)", 0}).text, "not enough memory"));
  other()("SADD set member");
  EXPECT_TRUE(refusal_of("SRANDMEMBER set -80000000\r\n").is_error("OOM"));
}

TEST_F(MemoryCap, SmallRequestsForHugeWorkingSpaceAreRefused) {
  if (!spare_memory_is_small()) GTEST_SKIP() << "ASan cannot run under the cap";
  other()("RPUSH list" + repeated(" large", 2000));
  other()({"EVAL", "for i = 1, 500 do redis.call('SADD', 'set', i) end", 0});
  other()("SETRANGE wide 10000000 v");
  other()("SET narrow v");
  other()({"CLIENT", "SETNAME", large_});
  Client listener = server_.connect();
  for (size_t stars = 1; stars <= 600; ++stars) listener({"PSUBSCRIBE", repeated("*", stars)});
  const std::string sets = repeated(" set", 10'000);
  const Command commands[] = {
      "SORT list BY * ALPHA LIMIT 0 1",
      "SORT list BY nosort GET * STORE k",
      "SORT list ALPHA STORE k" + repeated(" GET #", 5000),
      "SUNION" + sets,
      "SUNIONSTORE k" + sets,
      "ZUNIONSTORE k 10000" + sets,
      "LCS wide narrow",
      "CLIENT LIST ID" + repeated(" " + other()("CLIENT ID").plain(), 2000),
      {"PUBLISH", "news", large_},
  };
  for (const Command& command : commands) {
    EXPECT_TRUE(other()(command).is_error("OOM command needs more working space")) << command.words[0];
  }
  EXPECT_EQ(other()("EXISTS k"), 0);
  EXPECT_EQ(other()("SUNIONSTORE k set set"), 500);
}

TEST_F(MemoryCap, AScriptCannotPublishWithoutEnd) {
  if (!spare_memory_is_small()) GTEST_SKIP() << "ASan cannot run under the cap";
  Client listener = server_.connect();
  listener("SUBSCRIBE news");
  const Command script = {"EVAL", "while true do redis.call('PUBLISH', 'news', ARGV[1]) end", 0, large_};
  EXPECT_TRUE(other()(script).is_error("OOM command needs more working space"));
}

TEST_F(MemoryCap, APayloadThatExpandsTooFarIsRefused) {
  if (!spare_memory_is_small()) GTEST_SKIP() << "ASan cannot run under the cap";
  // A string in LZF: one byte, and then 300,000 copies of 264 more. The footer has version 11 and no checksum.
  const std::string payload = "\0\xc3\x80\x00\x0d\xbb\xa2\x80\x04\xb8\x7f\x01\0v"s + repeated("\xe0\xff\0"s, 300'000) +
                              "\x0b" + std::string(9, '\0');
  EXPECT_TRUE(mentions(other()({"RESTORE", "k", 0, payload}).text, "more memory than the server can spare"));
}

TEST_F(MemoryCap, AWaiterWhoseReplyIsHugeDoesNotCostTheWriter) {
  if (!spare_memory_is_small()) GTEST_SKIP() << "ASan cannot run under the cap";
  Client waiter = server_.connect();
  waiter.send_raw("XREAD BLOCK 0 STREAMS" + repeated(" s", 2000) + repeated(" $", 2000) + "\r\n");
  ASSERT_TRUE(eventually([&] { return other().info_number("blocked_clients") == 1; }));
  EXPECT_EQ(other()({"XADD", "s", "1-1", "field", large_}), "1-1");
  EXPECT_TRUE(waiter.read().is_error("OOM command needs more working space"));
}

TEST_F(MemoryCap, AnIdleClientKeepsNothingOfItsTransaction) {
  const std::vector<Command> transaction = {"MULTI", {"ECHO", repeated(large_, 20)}, "DISCARD"};
  std::vector<Client> clients;
  for (int each = 0; each < 120; ++each) {
    ASSERT_EQ(clients.emplace_back(server_.connect()).pipeline(transaction).back(), "OK") << each;
  }
}

TEST_F(MemoryCap, ChunksThatAreBeingLoadedCountAsTheScriptsMemory) {
  const char* script =
      "local piece, depth = (' '):rep(1e6), 0 "
      "local function nest() local given depth = depth + 1 "
      "return load(function() if not given then given = true return piece .. depth end if depth < 30 then "
      "assert(nest()) end end) end "
      "assert(nest())";
  EXPECT_TRUE(mentions(other()({"EVAL", script, 0}).text, "not enough memory"));
  EXPECT_EQ(
      other()(
          {"EVAL",
           "local t = {'1', ' +', (' '):rep(1e5), 2, 'return '} return load(function() return table.remove(t) end)()",
           0}),
      3);
}

TEST_F(MemoryCap, WhatTheSystemRefusesCostsOnlyOneConnection) {
  if (SHMDIS_SANITIZED) GTEST_SKIP() << "ASan cannot run under the cap";
  ASSERT_EQ(other()("CONFIG SET maxmemory-clients 1gb lua-memory-limit 1gb"), "OK");
  EXPECT_TRUE(refusal_of("*1\r\n$500000000\r\n" + repeated(large_, 1000)).is_error("OOM"));
  EXPECT_TRUE(refusal_of("MGET" + repeated(" large", 2000) + "\r\n").is_error("OOM"));
  EXPECT_TRUE(mentions(other()({"EVAL", "return ('v'):rep(1e9)", 0}).text, "not enough memory"));
}

TEST_F(MemoryCap, AScriptIsNotRefusedForTheGarbageOfEarlierOnes) {
  ASSERT_EQ(other()("CONFIG SET lua-memory-limit 1mb"), "OK");
  const std::vector<Command> scripts(500, {"EVAL", "local t = {} for i = 1, 1000 do t[i] = {} end return #t", 0});
  for (const Reply& reply : other().pipeline(scripts)) ASSERT_EQ(reply, 1000);
}

TEST_F(MemoryCap, DeepNestingIsRefused) {
  const std::string deep = "local t = {} for i = 1, 1e5 do t = {t} end ";
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"local function f() return 1 + f() end return f()", "stack overflow"},
      {"local function f() string.gsub('a', 'a', f) end f()", "stack overflow"},
      {"local function f() coroutine.wrap(f)() end f()", "stack overflow"},
      {"return " + repeated("(", 100'000), "too many syntax levels"},
      {deep + "return cjson.encode(t)", "nesting"},
      {deep + "cjson.encode_max_depth(1e9) return cjson.encode(t)", "nesting"},
      {"return cjson.decode(('{\"a\":'):rep(1e5))", "nested"},
      {"return cmsgpack.unpack(('\\129\\1'):rep(1e5))", "stack overflow"},
      {deep + "return t", "stack limit"},
      {"local t = {} t.map = {a = t} return t", "stack limit"},
  };
  for (const auto& [script, error] : cases) {
    EXPECT_TRUE(mentions(other()({"EVAL", script, 0}).plain(), error)) << quote(script);
  }
  EXPECT_EQ(other()({"EVAL", deep + "return #cmsgpack.pack(t)", 0}), 17);  // As in Redis, it stops at 16 levels.
  EXPECT_TRUE(other()({"PARTITION.RANGES", repeated("[", 500'000)}).is_error("ERR"));
  EXPECT_EQ(refusal_of(repeated("*1\r\n", 100'000)), "-ERR Protocol error: expected '$', got '*'");
}

TEST_F(MemoryCap, AFloodOfConnectionsIsTurnedAway) {
  ASSERT_EQ(other()("CONFIG SET maxclients 100"), "OK");
  std::vector<Client> flood;
  flood.reserve(600);
  while (flood.size() < 600) flood.push_back(server_.connect());
  const auto served = std::erase_if(flood, [](Client& client) {
    const Reply reply = client("PING");
    EXPECT_TRUE(reply == "PONG" || reply == "-ERR max number of clients reached") << reply;
    return reply == "PONG";
  });
  EXPECT_LE(served, 100);
  EXPECT_TRUE(eventually([&] { return server_.connect()("PING") == "PONG"; }));
}

TEST_F(MemoryCap, AFloodOfUnfinishedRequestsSharesOneLimit) {
  const std::string start = "*1\r\n$1000000\r\n" + repeated(large_, 5);
  std::vector<Client> flood;
  for (int each = 0; each < 250; ++each) flood.emplace_back(server_.connect()).send_raw(start);
  EXPECT_TRUE(come_to_be_evicted(225));
}

}  // namespace
}  // namespace shmdis::test

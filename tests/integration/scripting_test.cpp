#include <gtest/gtest.h>

#include <atomic>

#include "tests/support/assertions.h"
#include "tests/support/eventually.h"
#include "tests/support/kill_loop.h"

namespace shmdis::test {
namespace {

Reply eval(Client& client, const std::string& script) { return client({"EVAL", script, 0}); }

std::string library(const std::string& name, const std::string& body, const std::string& before = "") {
  return "#!lua name=" + name + "\n" + before + " redis.register_function('" + name + "', function(keys, args) " +
         body + " end)";
}

bool becomes_busy(Client& client) {
  return eventually([&] { return client("PING").is_error("BUSY "); });
}

TEST(Scripts, AreKnownToEveryWorkerAndOutliveTheServer) {
  Server server;
  std::vector<Client> clients = server.connect_to_each_worker();
  const std::string digest = clients[0]({"SCRIPT", "LOAD", "return 'n'..(8/2)..'u'..cjson.decode('[7]')[1]"}).text;
  EXPECT_EQ(clients[0]({"FUNCTION", "LOAD", library("f", "return 1")}), "f");
  EXPECT_EQ(clients[1]({"EVALSHA", digest, 0}), "n4u7");
  EXPECT_EQ(clients[1]("FCALL f 0"), 1);
  EXPECT_EQ(clients[0]({"FUNCTION", "LOAD", "REPLACE", library("f", "return 2")}), "f");
  EXPECT_EQ(clients[1]("FCALL f 0"), 2);

  server.kill_all();
  server.start();
  clients = server.connect_to_each_worker();
  EXPECT_EQ(clients[1]({"EVALSHA", digest, 0}), "n4u7");
  EXPECT_EQ(clients[1]("FCALL f 0"), 2);
  EXPECT_EQ(clients[0]("SCRIPT FLUSH"), "OK");
  EXPECT_TRUE(clients[1]({"EVALSHA", digest, 0}).is_error("NOSCRIPT "));
}

TEST(Scripts, LibrariesComeBackFromASnapshot) {
  Server server;
  EXPECT_EQ(server.connect()({"FUNCTION", "LOAD", library("f", "return 7")}), "f");
  EXPECT_EQ(server.connect()("SAVE"), "OK");
  server.stop();
  ASSERT_TRUE(succeeded(run_tool({"destroy", server.store()})));
  server.start();
  Client client = server.connect();
  EXPECT_EQ(client("FCALL nothing 0"), "-ERR Function not found");
  EXPECT_EQ(client("FCALL f 0"), 7);
  EXPECT_EQ(client.info_number("number_of_functions"), 1);
}

TEST(Scripts, DoNotSeeWhatTheLastOneDidToItsArguments) {
  Server server({"--workers", "1"});
  Client client = server.connect();
  for (const char* spoiler : {"KEYS.x = 1", "KEYS[2] = 1", "KEYS[1] = nil", "setmetatable(KEYS, {__index = type})"}) {
    client({"EVAL", spoiler, 1, "old"});
    EXPECT_EQ(client({"EVAL", "return {KEYS[1], #KEYS, KEYS.x}", 1, "new"}), "[new, 1]") << spoiler;
  }
}

TEST(Scripts, KeepEarlierWritesWhenACommandFails) {
  Server server;
  Client client = server.connect();
  EXPECT_TRUE(eval(client, "redis.call('SET','a','x') redis.call('INCR','a') redis.call('SET','b',1)").is_error("ERR"));
  EXPECT_EQ(client("MGET a b"), "[x, (nil)]");
}

TEST(Scripts, GiveTheSameResultAsACommandRunDirectlyOrInMulti) {
  Server server;
  Client client = server.connect();
  for (const char* line :
       {"SET s 5 GET",    "INCRBY s 3",   "MGET s none", "RPUSH l a b c", "BLPOP l 0",      "LRANGE l 0 -1",
        "HSET h f v",     "HGETALL h",    "SADD t 1 2",  "SINTER t t",    "ZADD z 1.5 m",   "ZRANGE z 0 -1 WITHSCORES",
        "XADD x 1-1 f v", "XRANGE x - +", "PFADD p a",   "SETBIT b 9 1",  "GEOADD g 1 2 m", "GEOHASH g m",
        "INCR l",         "RENAME s r",   "TYPE r"}) {
    const Command command = line;
    Command scripted = {"EVAL", "return redis.pcall(unpack(ARGV))", 0};
    scripted.words.insert(scripted.words.end(), command.words.begin(), command.words.end());
    const std::vector<Reply> replies =
        client.pipeline({"SELECT 0", command, "SELECT 1", "MULTI", command, "EXEC", "SELECT 2", scripted});
    EXPECT_EQ(replies[5][0], replies[1]) << line;
    EXPECT_EQ(replies[7], replies[1]) << line;
  }
}

TEST(Scripts, EndlessDistinctBodiesKeepMemoryBounded) {
  Server server;
  Client client = server.connect();
  const std::string kept = client({"SCRIPT", "LOAD", "return 'kept'"}).text;
  std::vector<Command> commands;
  for (int n = 0; n < 5000; ++n)
    commands.push_back({"EVAL", "return '" + std::string(1000, 'x') + std::to_string(n) + "'", 0});
  client.pipeline(commands);
  EXPECT_EQ(client.info_number("number_of_cached_scripts"), 501);
  EXPECT_EQ(client.info_number("evicted_scripts"), 4500);
  EXPECT_LT(client.info_number("used_memory_lua"), 3'000'000);
  EXPECT_EQ(client({"EVALSHA", kept, 0}), "kept");
}

// The first use of a database makes the engine undo a script and run it again.
TEST(Scripts, ARunThatIsRestartedCannotBeCaughtAndLeavesNoTrace) {
  Server server({"--workers", "1"});
  Client client = server.connect();
  int database = 0;
  for (const std::string catcher :
       {"pcall(f)", "xpcall(f, f)", "coroutine.resume(coroutine.create(f))", "pcall(coroutine.wrap(f))", "load(f)"}) {
    const std::string body =
        "runs = runs + 1 redis.call('INCR', 'n') local r = math.random(1e9) local function f() "
        "redis.call('SELECT', " +
        std::to_string(++database) + ") done = true end " + catcher + " return {runs, done, r}";
    client({"FUNCTION", "LOAD", "REPLACE", library("seed", "math.randomseed(5) return math.random(1e9)")});
    const std::string first_random = client("FCALL seed 0").plain();
    client({"FUNCTION", "LOAD", "REPLACE", library("seed", "math.randomseed(5)")});
    client("FCALL seed 0");
    ASSERT_EQ(client({"FUNCTION", "LOAD", "REPLACE", library("f", body, "local runs, done = 0")}), "f");
    EXPECT_EQ(client("FCALL f 0"), "[1, 1, " + first_random + "]") << catcher;
    EXPECT_EQ(client("GET n"), std::to_string(database));
  }
}

TEST(Scripts, TheSandboxRefusesCleanly) {
  Server server({"--lua-memory-limit", "8mb"});
  Client client = server.connect();
  const std::string doubling = "local t = {} for i = 1, 15 do t = {t, t, t, t} end ";
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"return io", "nonexistent global"},
      {"return debug", "nonexistent global"},
      {"os.execute('true')", "nil value"},
      {"assert(loadstring(string.dump(function() end)))", "unexpected symbol"},
      {"rawset(string, 'len', 1)", "readonly"},
      {"select(2, pairs(math)).pi = 3", "readonly"},
      {"getmetatable('').__index.len = 1", "readonly"},
      {"unpack({}, -2^31, 2^31 - 1)", "too many results"},
      {"string.find(('a'):rep(3e5), ('a?'):rep(3e5))", "too complex"},
      {"cjson.decode_max_depth(1e9) cjson.decode(('['):rep(1e6))", "nested"},
      {"cmsgpack.unpack(('\\145'):rep(1e6))", "nested"},
      {"cmsgpack.unpack('\\221\\255\\255\\255\\255')", "Missing bytes"},
      {"struct.unpack('c2000000000', 'a')", "too short"},
      {"local t = {} while true do t[#t + 1] = {} end", "not enough memory"},
      {doubling + "cjson.encode(t)", "not enough memory"},
      {doubling + "return t", "larger than"},
  };
  for (const auto& [script, error] : cases) {
    const Reply reply = eval(client, script);
    EXPECT_TRUE(reply.is_error() && mentions(reply.text, error)) << script << " gave " << reply;
  }
  EXPECT_EQ(eval(client, "return #('abc'):rep(1000)"), 3000);
}

class BusyScript : public testing::TestWithParam<const char*> {
 protected:
  Server server_{{"--workers", GetParam(), "--busy-reply-threshold", "20"}};
  Client runner_ = server_.connect();
};

TEST_P(BusyScript, CanBeKilledFromANewConnection) {
  runner_.send_raw(Command{"EVAL", "while true do pcall(function() while true do end end) end", 0}.encode() +
                   "PING\r\n");
  Client other = server_.connect();
  ASSERT_TRUE(becomes_busy(other));
  for (int each = 0; each < 4; ++each) EXPECT_TRUE(server_.connect()("GET k").is_error("BUSY "));
  Client killer = server_.connect();
  EXPECT_FALSE(killer("HELLO 3 SETNAME killer").is_error());
  EXPECT_TRUE(killer("FUNCTION KILL").is_error("BUSY "));
  EXPECT_EQ(killer("SCRIPT KILL"), "OK");
  EXPECT_TRUE(runner_.read().is_error("ERR Script killed by user"));
  EXPECT_EQ(runner_.read(), "PONG");
  EXPECT_EQ(killer("PING"), "PONG");
  EXPECT_TRUE(mentions(other("CLIENT LIST").text, "name=killer"));
}

TEST_P(BusyScript, ThatHasWrittenIsUndoneByShutdown) {
  runner_.send({"EVAL", "redis.call('SET', 'k', 1) while true do end", 0});
  Client other = server_.connect();
  ASSERT_TRUE(becomes_busy(other));
  EXPECT_TRUE(other("SCRIPT KILL").is_error("UNKILLABLE "));
  EXPECT_TRUE(other("SHUTDOWN NOSAVE").is_closed());
  EXPECT_EQ(server_.wait(), 0);
  server_.start();
  EXPECT_EQ(server_.connect()("EXISTS k"), 0);
}

INSTANTIATE_TEST_SUITE_P(Workers, BusyScript, testing::Values("1", "2"));

// Each script adds one to twenty undeclared keys, in an order of its own, so scripts also conflict.
class WholeScripts : public Workload {
 public:
  bool step(int /*index*/, Client& client, Random& random) override {
    const Reply reply = client({"EVAL",
                                "local all for i = 1, 20 do "
                                "  local ok, n = pcall(redis.call, 'INCR', 'n' .. (i * 7 + ARGV[1]) % 20) "
                                "  assert(ok and n == (all or n), 'torn') all = n "
                                "end return all",
                                0, random.below(20)});
    if (reply.is_closed()) return false;
    EXPECT_FALSE(reply.is_error()) << reply;
    ++acknowledged_;
    return true;
  }

  void verify(Client& client) override {
    const std::int64_t count = client("GET n0").number();
    EXPECT_GE(count, acknowledged_);
    for (int key = 1; key < 20; ++key) EXPECT_EQ(client("GET n" + std::to_string(key)).number(), count);
  }

 private:
  std::atomic<std::int64_t> acknowledged_ = 0;
};

TEST(Scripts, AreAllOrNothingWhenTheirWorkerIsKilled) {
  Server server;
  WholeScripts workload;
  run_kill_loop(server, workload, {Victim::worker}, 12);
}

}  // namespace
}  // namespace shmdis::test

#include <sys/stat.h>

#include <filesystem>

#include "tests/support/assertions.h"
#include "tests/support/eventually.h"
#include "tests/support/server.h"

namespace shmdis::test {
namespace {

class Monitoring : public testing::Test {
 protected:
  Server server;
  std::vector<Client> clients = server.connect_to_each_worker();
  Client& a = clients.at(0);
  Client& b = clients.at(1);
};

TEST_F(Monitoring, CountersAreSummedAndStartFromZero) {
  const auto work = [](Client& client) {
    EXPECT_EQ(client("GET missing"), "(nil)");
    EXPECT_TRUE(client("SET k v EX never").is_error());
  };
  work(a);
  work(b);
  EXPECT_EQ(a.info_number("keyspace_misses"), 2);
  EXPECT_EQ(a.info("errorstat_ERR"), "count=2");
  EXPECT_TRUE(b.info("cmdstat_set").ends_with("rejected_calls=0,failed_calls=2"));
  EXPECT_EQ(b("LATENCY HISTOGRAM get").field("get").field("calls"), 2);

  EXPECT_EQ(a("CONFIG RESETSTAT"), "OK");
  EXPECT_EQ(a.info_number("total_error_replies"), 0);
  work(b);
  EXPECT_EQ(a.info_number("keyspace_misses"), 1);
  EXPECT_TRUE(a.info("cmdstat_get").starts_with("calls=1,"));

  server.stop();
  server.start();
  EXPECT_EQ(server.connect().info_number("keyspace_misses"), 0);
  EXPECT_EQ(server.connect().info_number("total_error_replies"), 0);
}

TEST_F(Monitoring, MemoryAndRatesAreMeasured) {
  EXPECT_EQ(a({"SET", "k", std::string(1'000'000, 'x')}), "OK");
  EXPECT_GE(b("MEMORY USAGE k").number(), 1'000'000);
  EXPECT_GE(b.info_number("used_memory"), 1'000'000);
  EXPECT_EQ(a("DEL k"), 1);
  EXPECT_LT(b.info_number("used_memory"), 1'000'000);
  EXPECT_GE(b.info_number("used_memory_peak"), 1'000'000);
  EXPECT_EQ(b("MEMORY PURGE"), "OK");
  EXPECT_TRUE(eventually([&] { return b.info_number("instantaneous_ops_per_sec") > 0; }));
}

TEST_F(Monitoring, SlowLogIsSharedAndHidesSecrets) {
  EXPECT_EQ(a("CONFIG SET slowlog-log-slower-than 0 slowlog-max-len 3"), "OK");
  a("PING");
  b("AUTH someone secret");
  a({"SET", "k", std::string(130, 'x')});
  b({"CONFIG", "SET", "masterauth", "secret"});
  const Reply log = a("SLOWLOG GET -1");
  ASSERT_EQ(log.elements.size(), 3);
  EXPECT_EQ(log[0][3], "[CONFIG, SET, masterauth, (redacted)]");
  EXPECT_EQ(log[1][3][2], std::string(128, 'x') + "... (2 more bytes)");
  EXPECT_EQ(log[2][3], "[AUTH, (redacted), (redacted)]");
  EXPECT_TRUE(succeeded(server.check()));
}

TEST_F(Monitoring, ASlowLogEntryMayEndBeforeItsSecrets) {
  EXPECT_EQ(a("CONFIG SET slowlog-log-slower-than 0 slowlog-entry-max-argc 2"), "OK");
  EXPECT_EQ(a("ACL SETUSER someone >secret"), "OK");
  EXPECT_EQ(a("SLOWLOG GET 1")[0][3], "[ACL, ... (3 more arguments)]");
}

TEST_F(Monitoring, QuickCommandsOnHugeInputAreTimed) {
  EXPECT_EQ(a("CONFIG SET slowlog-log-slower-than 1000 latency-monitor-threshold 1"), "OK");
  EXPECT_EQ(a("SADD s first"), 1);  // takes the call that is sampled
  Command add("SADD s");
  for (int member = 0; member < 100'000; ++member) add.words.push_back("m" + std::to_string(member));
  EXPECT_EQ(a(add), 100'000);
  EXPECT_TRUE(mentions(b("SLOWLOG GET").plain(), "... (99971 more arguments)"));
  EXPECT_TRUE(mentions(b("LATENCY GRAPH fast-command").text, "all time high"));
  EXPECT_EQ(b("LATENCY RESET fast-command"), 1);
}

TEST_F(Monitoring, MonitorSeesOtherWorkers) {
  EXPECT_EQ(a("MONITOR"), "OK");
  b.pipeline({"MULTI", {"SET", "k", "two\r\nlines"}, "INCR k", "EXEC", "CONFIG GET port", "AUTH secret"});
  for (const char* end :
       {R"("MULTI")", R"("SET" "k" "two\r\nlines")", R"("INCR" "k")", R"("EXEC")", R"x("AUTH" "(redacted)")x"}) {
    EXPECT_TRUE(mentions(a.read().text, end));
  }
  EXPECT_TRUE(a("GET k").is_error());
  EXPECT_EQ(a("RESET"), "RESET");
  EXPECT_EQ(b("PING"), "PONG");
  EXPECT_EQ(a("EXISTS k"), 1);
}

TEST_F(Monitoring, MonitorShowsAScriptBeforeItsCommands) {
  EXPECT_EQ(a("MONITOR"), "OK");
  b({"EVAL", "redis.call('SELECT', 2) redis.call('GET', 'k')", 0});
  for (const char* part : {R"(] "EVAL")", R"([2 lua] "SELECT" "2")", R"([2 lua] "GET" "k")"}) {
    EXPECT_TRUE(mentions(a.read().text, part));
  }
}

TEST_F(Monitoring, WaitFindsNoReplicas) {
  EXPECT_EQ(a("WAIT 0 0"), 0);
  EXPECT_EQ(a("WAIT 1 5"), 0);
  EXPECT_EQ(a("WAITAOF 0 1 5"), "[0, 0]");
  a.send("WAIT 1 0");
  EXPECT_TRUE(eventually([&] { return b.info_number("blocked_clients") == 1; }));
}

TEST_F(Monitoring, CommandDocsFollowTheSyntax) {
  const Reply arguments = a("COMMAND DOCS mset").field("mset").field("arguments");
  ASSERT_EQ(arguments.elements.size(), 1);
  EXPECT_EQ(arguments[0].field("flags"), "[multiple]");
  EXPECT_EQ(arguments[0].field("arguments")[0].field("type"), "key");
  EXPECT_EQ(a("COMMAND DOCS").elements.size(), 2 * a("COMMAND COUNT").number());
  EXPECT_EQ(a("COMMAND GETKEYS zunionstore to 2 x y"), "[to, x, y]");
}

TEST(ConfigRewrite, KeepsWhatTheUserWrote) {
  const ScratchDirectory directory;
  const std::string path = directory / "redis.conf";
  const std::string kept = "\xEF\xBB\xBF# It's mine\r\nMAXMEMORY 10mb\r\n\r\n";
  write_file(path, kept + "timeout 500\r\n# End\r\ntimeout 600\r\n");
  chmod(path.c_str(), 0640);
  Server server({path});
  Client client = server.connect();
  EXPECT_EQ(client({"CONFIG", "SET", "timeout", "700", "masterauth", "a \"b\"\nc"}), "OK");
  EXPECT_EQ(client("CONFIG REWRITE"), "OK");
  const std::string text = read_file(path);
  EXPECT_TRUE(text.starts_with(kept + "timeout 700\r\n# End\r\n# Generated")) << text;
  EXPECT_EQ(static_cast<int>(std::filesystem::status(path).permissions()), 0640);
  EXPECT_EQ(client("CONFIG REWRITE"), "OK");
  EXPECT_EQ(read_file(path), text);
  server.stop();
  server.start();
  EXPECT_EQ(server.connect()("CONFIG GET masterauth")[1], "a \"b\"\nc");
}

TEST(ConfigRewrite, KeepsUsers) {
  const ScratchDirectory directory;
  write_file(directory / "users.conf", "user included on nopass +get\n");
  write_file(directory / "shmdis.conf", "user gone on\ninclude " + directory / "users.conf" + "\n");
  Server server({directory / "shmdis.conf"});
  Client client = server.connect();
  EXPECT_EQ(client({"ACL", "SETUSER", "web", "on", ">secret", "~it's:*", "+@read", "(~\"b\" +set)"}), "OK");
  EXPECT_EQ(client("ACL SETUSER included +set"), "OK");
  EXPECT_EQ(client("ACL DELUSER gone").number(), 1);
  const Reply users = client("ACL LIST");
  EXPECT_EQ(client("CONFIG REWRITE"), "OK");
  server.stop();
  server.start();
  EXPECT_EQ(server.connect()("ACL LIST"), users);
}

}  // namespace
}  // namespace shmdis::test

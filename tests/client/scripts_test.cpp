// Scripts that run in the application's own thread.
#include <gtest/gtest.h>

#include <clocale>
#include <future>

#include "tests/client/attached.h"
#include "tests/support/assertions.h"
#include "tests/support/eventually.h"

namespace shmdis::test {
namespace {

class AttachedScripts : public testing::Test {
 protected:
  std::string eval(const char* script) { return std::string(attached.execute(Command{"EVAL", script, 0}.encode())); }

  Server server;
  Client client = server.connect();
  Attached attached{server.store()};
};

TEST_F(AttachedScripts, AreSharedWithTheServerAndRunWithoutIt) {
  const std::string digest = client({"SCRIPT", "LOAD", "return redis.call('INCR', KEYS[1])"}).text;
  EXPECT_EQ(attached.command({"EVALSHA", digest, "1", "n"}), ":1\r\n");
  attached.command({"FUNCTION", "LOAD", "#!lua name=mine\nredis.register_function('one', function() return 1 end)"});
  EXPECT_EQ(client("FCALL one 0"), 1);
  client("SCRIPT FLUSH");
  EXPECT_TRUE(attached.command({"EVALSHA", digest, "1", "n"}).starts_with("-NOSCRIPT"));
  server.stop();
  EXPECT_EQ(attached.execute("MULTI\r\nFCALL one 0\r\nEXEC\r\n"), "+OK\r\n+QUEUED\r\n*1\r\n:1\r\n");
  EXPECT_EQ(eval("return redis.call('INCR', 'n')"), ":2\r\n");
}

TEST_F(AttachedScripts, WakeClientsAndKeepWhatTheyWroteBeforeAnError) {
  Client popper = server.connect();
  popper.send("BLPOP jobs 0");
  ASSERT_TRUE(come_to_block(client, 1));
  EXPECT_TRUE(eval("redis.call('RPUSH', 'jobs', 'a') redis.call('GET', 'jobs')").starts_with("-WRONGTYPE"));
  EXPECT_EQ(popper.read(), "[jobs, a]");
}

TEST_F(AttachedScripts, CannotReachWhatNeedsAConnection) {
  for (const char* command : {"'SAVE'", "'SHUTDOWN'", "'SUBSCRIBE', 'a'", "'MONITOR'", "'CLIENT', 'TRACKING', 'ON'"}) {
    EXPECT_TRUE(mentions(eval(("return redis.call(" + std::string(command) + ")").c_str()), "not allowed")) << command;
  }
  attached.set("k", "v");
  const std::string migrate =
      "return redis.call('MIGRATE', '127.0.0.1', " + std::to_string(server.port()) + ", 'k', 1, 10)";
  EXPECT_TRUE(mentions(eval(migrate.c_str()), "cannot run inside"));
}

TEST_F(AttachedScripts, CanBeKilledFromASocket) {
  auto reply = std::async([&] { return eval("while true do end"); });
  EXPECT_TRUE(eventually([&] { return client("SCRIPT KILL") == "OK"; }));
  EXPECT_TRUE(mentions(reply.get(), "Script killed"));
  EXPECT_EQ(eval("return 1"), ":1\r\n");
}

TEST_F(AttachedScripts, LeaveNobodyBusyWhenTheirProcessIsKilled) {
  client("CONFIG SET busy-reply-threshold 10");
  Fork runner([&] { return !eval("redis.call('SET', 'k', 1) while true do end").empty(); });
  ASSERT_TRUE(eventually([&] { return client("GET other").is_error("BUSY"); }));
  runner.kill();
  EXPECT_EQ(client("EXISTS k"), 0);
}

TEST_F(AttachedScripts, IgnoreTheApplicationsLocale) {
  write_file(server.path("source"),
             "LC_NUMERIC\ndecimal_point \",\"\nthousands_sep \"\"\ngrouping -1\nEND LC_NUMERIC\n");
  write_file(server.path("map"),
             "<code_set_name> ANSI_X3.4-1968\n<escape_char> /\nCHARMAP\n<U0000>..<U007F> /x00\nEND CHARMAP\n");
  run({"localedef", "--force", "--charmap", server.path("map"), "--inputfile", server.path("source"),
       server.path("comma")});
  Fork application([&] {
    setenv("LOCPATH", server.path("").c_str(), 1);
    if (std::setlocale(LC_NUMERIC, "comma") == nullptr) return false;
    eval("redis.call('SET', 'text', tostring(1.25 + tonumber('0.25')))");
    attached.command({"INCRBYFLOAT", "sum", "1.5"});
    return std::to_string(1.5) == "1,500000";
  });
  EXPECT_EQ(application.wait(), 0);
  EXPECT_EQ(client("MGET text sum"), "[1.5, 1.5]");
}

}  // namespace
}  // namespace shmdis::test

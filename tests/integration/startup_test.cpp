#include <gtest/gtest.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <csignal>

#include "tests/support/assertions.h"
#include "tests/support/eventually.h"
#include "tests/support/server.h"

namespace shmdis::test {
namespace {

TEST(Startup, ReadsAFileThenItsIncludesThenOptions) {
  const ScratchDirectory scratch;
  write_file(scratch / "included.conf", "maxclients 77\ndatabases 3\n");
  write_file(scratch / "redis.conf", "# A comment\r\n\r\nTimeOut 100\r\nMAXMEMORY 64MB\r\nmaxclients 1\r\ninclude " +
                                         (scratch / "included.conf") +
                                         "\r\nrequirepass \"two words\"\r\nhash-max-listpack-entries 99\r\nhz 50");
  const Server server({scratch / "redis.conf", "--timeout", "200"});
  Client client = server.connect();
  EXPECT_EQ(client({"AUTH", "two words"}), "OK");
  const Reply settings = client("CONFIG GET timeout max* hash-max-listpack-entries hz");
  EXPECT_EQ(settings.field("timeout"), "200");
  EXPECT_EQ(settings.field("maxmemory"), "67108864");
  EXPECT_EQ(settings.field("maxmemory-policy"), "noeviction");
  EXPECT_EQ(settings.field("maxclients"), "77");
  EXPECT_EQ(settings.field("hash-max-listpack-entries"), "99");
  EXPECT_EQ(settings.field("hz"), "50");
  EXPECT_EQ(client("SELECT 2"), "OK");
  EXPECT_EQ(client("SELECT 3"), "-ERR DB index is out of range");
}

TEST(Startup, SkipsAByteOrderMark) {
  const ScratchDirectory scratch;
  write_file(scratch / "redis.conf", "\xEF\xBB\xBFtimeout 100\n");
  const Server server({scratch / "redis.conf"});
  EXPECT_EQ(server.connect()("CONFIG GET timeout"), "[timeout, 100]");
}

TEST(Startup, NamesTheFileAndLineOfABadDirective) {
  const ScratchDirectory scratch;
  write_file(scratch / "outer.conf", "include " + (scratch / "inner.conf") + "\n");
  const Server server({scratch / "outer.conf"}, {.start = false});
  for (const std::string line : {"maxmemroy 1gb", "maxmemory lots", "maxmemory-policy nonesuch", "timeout",
                                 "port 70000", "appendonly yes", "tls-port 6380", "loadmodule /nonesuch.so"}) {
    write_file(scratch / "inner.conf", std::string(122, '\n') + line + "\n");
    EXPECT_TRUE(refused(run(server.command_line()), {"inner.conf", "123", split(line, ' ')[0]}));
    EXPECT_FALSE(exists(server.store())) << line;
  }
}

TEST(Startup, NamesWhatIsWrongWithAnOption) {
  const Server server({}, {.start = false});
  const std::vector<std::pair<Arguments, std::string>> cases = {
      {{server.path("missing.conf")}, "missing.conf"},
      {{"--nonesuch", "1"}, "nonesuch"},
      {{"--dir", server.path("no-directory")}, "no-directory"},
      {{"--unixsocket", server.path("no-directory/socket")}, "no-directory"},
      {{"--workers", "-1"}, "workers"},
      {{"--partitions", "many"}, "partitions"},
  };
  for (const auto& [options, word] : cases) EXPECT_TRUE(refused(run(server.command_line(options)), {word}));
}

TEST(Startup, RefusesAPortInUse) {
  const Server first;
  const std::string port = std::to_string(first.port());
  const Server second({"--port", port}, {.start = false});
  EXPECT_TRUE(refused(run(second.command_line()), {port, "in use"}));
  EXPECT_EQ(first.connect()("PING"), "PONG");
}

TEST(Startup, ReplacesAStaleUnixSocket) {
  const ScratchDirectory scratch;
  const std::string path = scratch / "socket";
  Server server({"--unixsocket", path, "--unixsocketperm", "640"});
  server.kill_all();
  ASSERT_TRUE(exists(path));
  server.start();
  EXPECT_EQ(Client(path)("PING"), "PONG");
  struct stat status {};
  ASSERT_EQ(stat(path.c_str(), &status), 0);
  EXPECT_EQ(status.st_mode & ALLPERMS, 0640);
  server.stop();
  EXPECT_FALSE(exists(path));
}

TEST(Startup, DaemonizesWithAPidfileAndALogfile) {
  const Server server({}, {.start = false});
  // A daemon leaves its process group, so only the pidfile leads to it. That must outlast the scratch directories.
  const ScratchDirectory scratch;
  const std::string pidfile = scratch.path() + ".pid";
  const Cleanup killer(R"sh([ -f "$1" ] && kill -KILL "$(cat "$1")"; rm -f "$1")sh", pidfile);
  const Process launcher(
      server.command_line({"--daemonize", "yes", "--pidfile", pidfile, "--logfile", scratch / "log"}),
      scratch / "output");
  ASSERT_EQ(launcher.wait(), 0) << read_file(scratch / "output");
  ASSERT_TRUE(eventually([&] { return server.connect()("PING") == "PONG"; })) << read_file(scratch / "log");

  const pid_t daemon = std::stoi(read_file(pidfile));
  ASSERT_EQ(server.connect().info_number("process_id"), daemon);
  EXPECT_NE(getsid(daemon), getsid(0));
  kill(daemon, SIGTERM);
  EXPECT_TRUE(eventually([&] { return waitpid(daemon, nullptr, WNOHANG) == daemon; }));
  EXPECT_FALSE(exists(pidfile));
  EXPECT_TRUE(mentions(read_file(scratch / "log"), "Ready to accept connections"));
  EXPECT_FALSE(mentions(read_file(scratch / "output"), "Ready to accept connections"));
}

TEST(Shutdown, ASignalToTheWholeGroupIsLeftToTheSupervisor) {
  for (const int signal : {SIGTERM, SIGINT}) {
    Server server({"--save", "3600 1", "--rdb-key-save-delay", "50000"});
    ASSERT_EQ(server.connect()("SET k v"), "OK");
    kill(-server.pid(), signal);
    EXPECT_EQ(server.wait(), 0);
    EXPECT_TRUE(mentions(server.log(), "Saved 1 keys"));
    EXPECT_FALSE(mentions(server.log(), "died"));
  }
}

TEST(Shutdown, EndsEveryProcess) {
  Server server;
  for (const bool by_signal : {false, true}) {
    const std::vector<pid_t> workers = server.workers();
    if (by_signal) {
      kill(-server.pid(), SIGINT);  // To the whole group, as Ctrl-C does.
    } else {
      EXPECT_EQ(server.connect()("SHUTDOWN NOSAVE"), "(closed)");
    }
    EXPECT_EQ(server.wait(), 0) << server.log();
    for (const pid_t worker : workers) EXPECT_FALSE(is_alive(worker));
    server.start();
  }
}

}  // namespace
}  // namespace shmdis::test

// Handles, as servers, stores and processes come and go.
#include <grp.h>
#include <gtest/gtest.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <filesystem>
#include <fstream>
#include <future>

#include "shm/hash.h"
#include "shm/layout.h"
#include "tests/client/attached.h"
#include "tests/support/assertions.h"
#include "tests/support/eventually.h"
#include "tests/support/random.h"

namespace shmdis::test {
namespace {

using namespace std::chrono_literals;

std::string open_error(const std::string& directory) {
  return error_of([&] { Attached attached(directory); });
}

TEST(Lifetime, AHandleWorksThroughRestarts) {
  Server server({"--notify-keyspace-events", "KEA", "--save", "3600 1"});
  Attached attached(server.store());
  auto popped = std::async([&] { return std::string(Attached(server.store()).command({"BLPOP", "jobs", "0"})); });
  Client subscriber = server.connect();
  ASSERT_TRUE(come_to_block(subscriber, 1));
  subscriber("PSUBSCRIBE *");

  server.kill_all();
  for (int count = 1; count <= 2000; ++count) ASSERT_EQ(attached.incr("n"), count);
  server.start();
  EXPECT_EQ(server.connect()("INCR n"), 2001);
  server.stop();
  EXPECT_EQ(attached.incr("n"), 2002);
  EXPECT_EQ(attached.command({"FLUSHALL"}), "+OK\r\n");
  server.start();
  EXPECT_EQ(server.connect()("RPUSH jobs a"), 1);
  EXPECT_EQ(popped.get(), "*2\r\n$4\r\njobs\r\n$1\r\na\r\n");
  EXPECT_TRUE(succeeded(server.check()));
}

TEST(Lifetime, WritesReachSnapshots) {
  Server server({"--save", "1 1"});
  Attached attached(server.store());
  attached.set("by rule", "v");
  EXPECT_TRUE(eventually([&] { return mentions(read_file(server.path("dump.rdb")), "by rule"); }));
  server.stop();
  attached.set("with no server", "v");
  server.start();
  server.stop();
  EXPECT_TRUE(mentions(read_file(server.path("dump.rdb")), "with no server"));
}

TEST(Lifetime, ASnapshotCatchesNoTransferHalfDone) {
  constexpr int kAccounts = 5000;
  const Server server;
  Client client = server.connect();
  const Fork mover([&] {
    Attached attached(server.store());
    for (Random random(1);;) {
      attached.command({"EVAL", "redis.call('INCR', KEYS[1]) redis.call('DECR', KEYS[2])", "2",
                        std::to_string(random.below(kAccounts)), std::to_string(random.below(kAccounts))});
    }
    return true;
  });
  ASSERT_TRUE(eventually([&] { return client("DBSIZE") == kAccounts; }));
  const Command sum = {"EVAL",
                       "local sum = 0 for key = 0, ARGV[1] - 1 do sum = sum + redis.call('GET', key) end return sum", 0,
                       kAccounts};
  for (int round = 0; round < 3; ++round) {
    ASSERT_EQ(client("SAVE"), "OK");
    Server restored({}, {.start = false});
    std::filesystem::copy_file(server.path("dump.rdb"), restored.path("dump.rdb"));
    restored.start();
    EXPECT_EQ(restored.connect()(sum), 0);
  }
}

TEST(Lifetime, KeysExpireAndAreEvictedWithNoServer) {
  Server server({"--dict", "cache 1mb allkeys-lru", "--dict", "strict 1mb noeviction"});
  server.stop();
  Attached attached(server.store());
  const std::string value(500, 'x');
  attached.select("cache");
  for (int index = 0; index < 10'000; ++index) attached.set(std::to_string(index), value);
  EXPECT_EQ(attached.get("9999"), value);

  attached.select("strict");
  for (int index = 0; index < 500; ++index) attached.set(std::to_string(index), value, 1ms);
  EXPECT_TRUE(eventually([&] { return attached.command({"DBSIZE"}) == ":0\r\n"; }));
  const auto fill = [&] {
    for (int index = 0; index < 10'000; ++index) attached.set(std::to_string(index), value);
  };
  EXPECT_TRUE(error_of(fill).starts_with("OOM"));
  EXPECT_TRUE(attached.remove("0"));
}

TEST(Lifetime, AForkAttachesAfresh) {
  const Server server({"--dict", "cache 1mb allkeys-lru"});
  Attached attached(server.store());
  attached.select("cache");
  const std::string id(attached.command({"CLIENT", "ID"}));
  const auto count = [&] {
    for (int round = 0; round < 5000; ++round) attached.incr("n");
    return attached.command({"CLIENT", "ID"}) != id;
  };
  Fork first(count);
  Fork second([&] { return Fork(count).wait() == 0 && count(); });
  Fork closer([&] { return Attached(std::move(attached)).handle() != nullptr; });
  EXPECT_FALSE(count());
  for (Fork* child : {&first, &second, &closer}) EXPECT_EQ(child->wait(), 0);
  EXPECT_EQ(server.connect().pipeline({"SELECT cache", "GET n"})[1], "20000");
}

TEST(Lifetime, TheDeadAreClearedAwayThoughTheirChildrenLive) {
  const Server server;
  Client client = server.connect();
  std::array<int, 2> lifeline{};
  ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, lifeline.data()), 0);
  char byte = 0;
  Fork parent([&] {
    Attached attached(server.store());
    attached.command({"WATCH", "watched"});
    if (fork() == 0) {
      close(lifeline[1]);
      _exit(write(lifeline[0], &byte, 1) == 1 && read(lifeline[0], &byte, 1) == 0 ? 0 : 1);
    }
    return !attached.command({"BLPOP", "jobs", "0"}).empty();
  });
  ASSERT_TRUE(come_to_block(client, 1));
  ASSERT_EQ(read(lifeline[1], &byte, 1), 1);  // Until it first runs, the child holds its parent's slot.
  parent.kill();
  EXPECT_EQ(client.pipeline({"RPUSH jobs a", "LLEN jobs"})[1], 1) << "nothing is handed to the dead";
  EXPECT_TRUE(eventually([&] { return client.info_number("connected_clients") == 1; }));
  EXPECT_TRUE(succeeded(server.check()));
  for (const int end : lifeline) close(end);
}

TEST(Lifetime, ADestroyedStoreIsAnError) {
  Server server({"--shm-keep", "no"});
  Attached attached(server.store());
  attached.set("k", "v");
  server.stop();
  EXPECT_TRUE(mentions(error_of([&] { attached.get("k"); }), "has been destroyed"));
  EXPECT_TRUE(mentions(error_of([&] { attached.get("k"); }), "No such file"));

  server.start({"--shm-keep", "yes"});
  EXPECT_EQ(attached.get("k"), std::nullopt);
  server.kill_all();
  EXPECT_TRUE(refused(run_tool({"destroy", server.store()}), {"in use", "attached"}));
  std::filesystem::remove_all(server.store());
  EXPECT_TRUE(eventually([&] { return mentions(error_of([&] { attached.get("k"); }), "has been destroyed"); }));
}

TEST(Lifetime, OnlyASoundStoreOpens) {
  Server server;
  server.stop();
  EXPECT_TRUE(mentions(open_error(server.path("nothing")), "No such file"));
  EXPECT_TRUE(mentions(open_error(""), "no directory"));
  EXPECT_EQ(shmdis_open(nullptr), nullptr);

  std::fstream control(server.store() + "/control", std::ios::in | std::ios::out | std::ios::binary);
  shm::Header header{};
  char* const bytes = reinterpret_cast<char*>(&header);
  control.read(bytes, sizeof header);
  header.format_version = 999;
  header.checksum = shm::hash_bytes({bytes, offsetof(shm::Header, checksum)}, 0);
  control.seekp(0).write(bytes, sizeof header).flush();
  EXPECT_TRUE(mentions(open_error(server.store()), "format version 999"));
}

TEST(Lifetime, AGroupMayBeLetIn) {
  if (geteuid() != 0) GTEST_SKIP() << "only root can become another user";
  constexpr id_t kStranger = 54321;
  Server server;
  chmod(std::filesystem::path(server.store()).parent_path().c_str(), 0755);
  const auto as_stranger = [&](const std::function<bool()>& body) {
    return Fork([&] { return setgroups(0, nullptr) + setgid(kStranger) + setuid(kStranger) == 0 && body(); }).wait();
  };
  const auto is_refused = [&] { return mentions(open_error(server.store()), "--shm-group"); };
  EXPECT_EQ(as_stranger(is_refused), 0);

  server.stop();
  server.start({"--shm-group", std::to_string(kStranger)});
  EXPECT_EQ(as_stranger([&] { return Attached(server.store()).add("k", "v"); }), 0);
  EXPECT_EQ(as_stranger([&] { return access((server.store() + "/doorbell-0").c_str(), R_OK | W_OK) == 0; }), 0);
  server.stop();
  server.start();
  EXPECT_EQ(as_stranger(is_refused), 0);
  server.stop();
  EXPECT_TRUE(refused(run(server.command_line({"--shm-group", "no-such-group"})), {"no group 'no-such-group'"}));
}

TEST(Library, ExportsOnlyItsOwnSymbols) {
  const Outcome outcome = run({"nm", "--dynamic", "--defined-only", "--format=just-symbols", SHMDIS_LIBRARY});
  ASSERT_TRUE(mentions(outcome.output, "shmdis_execute"));
  std::istringstream symbols(outcome.output);
  for (std::string symbol; symbols >> symbol;) EXPECT_TRUE(symbol.starts_with("shmdis_")) << symbol;
  // Inside nginx, a reference to Lua would find LuaJIT.
  EXPECT_FALSE(mentions(run({"nm", "--dynamic", "--undefined-only", SHMDIS_LIBRARY}).output, " lua"));
}

}  // namespace
}  // namespace shmdis::test

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <atomic>
#include <filesystem>
#include <thread>

#include "shm/transaction.h"
#include "tests/support/assertions.h"
#include "tests/support/eventually.h"
#include "tests/support/samples.h"
#include "tests/support/server.h"

namespace shmdis::test {
namespace {

namespace fs = std::filesystem;

// The same server, but for its store's format version.
constexpr const char* kNextServer = SHMDIS_NEXT_SERVER;

class Upgrade : public testing::Test {
 protected:
  Outcome upgrade() const { return run_tool({"upgrade", server_.store()}); }
  Outcome upgrade(const std::string& program) const { return run_tool({"upgrade", server_.store(), program}); }
  fs::path program() const { return fs::read_symlink(fmt::format("/proc/{}/exe", server_.pid())); }

  std::string script(const std::string& body) const {
    const std::string path = server_.path("program");
    write_file(path, "#!/bin/sh\n" + body + "\n");
    fs::permissions(path, fs::perms::owner_all);
    return path;
  }

  // Runs `change` while some clients count over one connection each, and others over a new one every time.
  void under_load(const std::function<void()>& change) const {
    constexpr int kClients = 4;
    std::vector<std::jthread> threads;
    threads.reserve(kClients);
    std::atomic<int> started = 0;
    for (int index = 0; index < kClients; ++index) {
      threads.emplace_back([this, index, &started](const std::stop_token& stop) {
        const Command count = {"INCR", fmt::format("counter{}", index)};
        Client client = server_.connect();
        ++started;
        for (int64_t expected = 1; !stop.stop_requested(); sleep_ms(1)) {
          if (index == 0) client = server_.connect();
          const std::vector<Command> commands = index == 1 ? std::vector<Command>(50, count) : std::vector{count};
          if (index == 2) {
            ASSERT_EQ(client("MULTI"), "OK");
          }
          std::vector<Reply> replies = client.pipeline(commands);
          if (index == 2) replies = client("EXEC").elements;
          ASSERT_EQ(replies.size(), commands.size());
          for (const Reply& reply : replies) ASSERT_EQ(reply, expected++) << "client " << index;
        }
      });
    }
    ASSERT_TRUE(eventually([&] { return started == kClients; }));
    change();
    sleep_ms(20);
  }

  Server server_{{"--dict", "cache 4mb allkeys-lru db 3"}};
};

TEST_F(Upgrade, LosesNoConnectionAndNoWriteUnderLoad) {
  const std::vector<pid_t> workers = server_.workers();
  under_load([&] {
    for (int count = 0; count < 5; ++count) EXPECT_TRUE(succeeded(upgrade()));
  });
  for (const pid_t worker : workers) EXPECT_FALSE(is_alive(worker));
  EXPECT_FALSE(exists(server_.path("dump.rdb")));
  server_.stop();
  EXPECT_TRUE(succeeded(server_.check()));
}

TEST_F(Upgrade, KeepsWhatCommandsHaveSetUp) {
  for (const std::string& next : {program().string(), std::string(kNextServer)}) {
    Client admin = server_.connect();
    admin("AUTH secret");
    admin.pipeline({"CONFIG SET timeout 500 requirepass secret", "ACL SETUSER ann on >pw ~a* +@all", "FLUSHALL",
                    "DICT.CREATE locks 1mb noeviction DB 5", "RATE.SET api FIXED 5 1000"});
    Client ann = server_.connect();
    ann.pipeline({"HELLO 3 AUTH ann pw SETNAME mine", "SELECT cache", "SET a 1"});
    Client waiter = server_.connect();
    Client subscriber = server_.connect();
    Client stranger = server_.connect();
    EXPECT_TRUE(stranger("GET a").is_error("NOAUTH"));
    waiter("AUTH secret");
    waiter.send("BLPOP jobs 0");
    subscriber.pipeline({"AUTH secret", "SUBSCRIBE news"});
    ann.send_raw("*2\r\n$3\r\nGE");
    ASSERT_TRUE(eventually([&] { return admin.info("blocked_clients") == "1"; }));

    ASSERT_TRUE(succeeded(upgrade(next)));
    EXPECT_EQ(program(), next);
    ann.send_raw("T\r\n$1\r\na\r\n");
    EXPECT_EQ(ann.read(), "1");
    EXPECT_EQ(ann("GET absent").type, Reply::Type::null);
    EXPECT_TRUE(ann("GET b").is_error("NOPERM"));
    EXPECT_EQ(ann.client_info("name"), "mine");
    EXPECT_TRUE(stranger("GET a").is_error("NOAUTH"));
    EXPECT_TRUE(subscriber.read().is_closed());
    admin("RPUSH jobs first");
    EXPECT_EQ(waiter.read(), "[jobs, first]");
    EXPECT_EQ(admin("CONFIG GET timeout")[1], "500");
    EXPECT_EQ(admin("DICT.LIST"), "[cache, locks]");
    EXPECT_EQ(admin("RATE.LIST").elements.size(), 1);
  }
}

TEST_F(Upgrade, CarriesTheKeysIntoAnotherFormatAndBack) {
  Client client = server_.connect();
  client("DICT.RESIZE cache 64mb");
  write_samples(client, 300);
  const Contents before = describe_contents(client);
  under_load([&] {
    EXPECT_TRUE(succeeded(upgrade(kNextServer)));
    EXPECT_TRUE(refused(server_.check(), {"format version 1000"}));
    EXPECT_TRUE(succeeded(upgrade()));
  });
  client("DEL counter0 counter1 counter2 counter3");
  EXPECT_EQ(first_difference(describe_contents(client), before), "");
}

TEST_F(Upgrade, LeavesTheServerAsItWasIfItCannotBeDone) {
  const fs::path old_program = program();
  under_load([&] {
    EXPECT_TRUE(refused(upgrade(server_.path("missing")), {"goes on as it was", "No such file"}));
    EXPECT_TRUE(refused(upgrade(script("echo unknown directive")), {"cannot take over: unknown directive"}));
    // This one passes its rehearsal, and is then gone.
    EXPECT_TRUE(refused(upgrade(script(fmt::format("rm $0; exec {} \"$@\"", old_program.string()))), {"cannot run"}));
    // This one finds that the snapshot has been damaged.
    EXPECT_TRUE(refused(upgrade(script(fmt::format("echo >> dump.rdb; exec {} \"$@\"", kNextServer))), {"gone back"}));

    fs::remove(server_.path("dump.rdb"));
    fs::create_directory(server_.path("dump.rdb"));
    EXPECT_TRUE(refused(upgrade(kNextServer), {"snapshot could not be saved"}));
    fs::remove(server_.path("dump.rdb"));

    const shm::Segment segment(server_.store(), shm::Segment::Mode::open);
    const auto application = shm::Transaction::claim_any(segment, shm::kSlots - 1);
    EXPECT_TRUE(refused(upgrade(kNextServer), {"applications are attached"}));
  });
  EXPECT_EQ(program(), old_program);
  server_.stop();
  EXPECT_TRUE(refused(upgrade(), {"no server is running"}));
}

TEST_F(Upgrade, AStartReplacesAStoreInAnotherFormatOnlyIfItIsAllSaved) {
  Arguments next = server_.command_line();
  next[0] = kNextServer;
  const auto shut_down = [&](const char* command) {
    server_.connect().pipeline({"SAVE", "INCR n", command});
    EXPECT_EQ(server_.wait(), 0);
  };
  shut_down("SHUTDOWN NOSAVE");
  EXPECT_TRUE(refused(run(next), {"format version 1,", "left untouched", "shmdis upgrade", "SHUTDOWN SAVE"}));

  server_.start();
  shut_down("SHUTDOWN SAVE");
  {
    const shm::Segment segment(server_.store(), shm::Segment::Mode::open);
    shm::Transaction::claim_any(segment, shm::kSlots - 1);
  }
  EXPECT_TRUE(refused(run(next), {"left untouched"})) << "an application may have written";

  server_.start();
  shut_down("SHUTDOWN SAVE");
  const Process process(next, server_.path("output"));
  EXPECT_TRUE(eventually([&] { return server_.connect()("GET n") == "3"; })) << server_.log();
}

}  // namespace
}  // namespace shmdis::test

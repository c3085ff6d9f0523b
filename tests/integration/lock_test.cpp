#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <mutex>

#include "tests/support/assertions.h"
#include "tests/support/bulk.h"
#include "tests/support/eventually.h"
#include "tests/support/kill_loop.h"
#include "tests/support/recipe.h"

namespace shmdis::test {
namespace {

class Lock : public testing::Test {
 protected:
  // A new client of a worker, once its command is waiting.
  Client waiter(int worker, const Command& command) {
    Client client = std::move(server_.connect_to_each_worker()[worker]);
    const int64_t before = waiting();
    client.send(command);
    EXPECT_TRUE(eventually([&] { return waiting() > before; })) << command.describe();
    return client;
  }
  int64_t waiting() { return client_.info_number("blocked_clients"); }
  int64_t acquire(const Command& command = "LOCK.ACQUIRE k 600000") { return client_(command).number(); }

  Server server_;
  Client client_ = server_.connect();
};

TEST_F(Lock, IsAKeyOfItsOwnType) {
  const int64_t token = acquire();
  EXPECT_EQ(client_("TYPE k"), "lock");
  EXPECT_EQ(client_("SCAN 0 TYPE lock COUNT 1000"), "[0, [k]]");
  EXPECT_GT(client_("PTTL k").number(), 500'000);
  EXPECT_EQ(client_("SET k v NX PX 100"), "(nil)");
  EXPECT_TRUE(client_("GET k").is_error("WRONGTYPE"));
  EXPECT_EQ(client_({"RESTORE", "moved", 0, client_("DUMP k").text}), "OK");
  EXPECT_EQ(client_("PEXPIRETIME moved"), client_("PEXPIRETIME k"));
  EXPECT_EQ(client_({"LOCK.RELEASE", "moved", token}), 1);
  EXPECT_EQ(client_("DEL k moved"), 1);
  EXPECT_EQ(client_({"LOCK.RENEW", "k", token, 100}), 0);
}

TEST_F(Lock, BadInputIsRefusedWithItsCause) {
  client_("SET text v");
  for (const auto& [command, cause] : std::initializer_list<std::pair<const char*, const char*>>{
           {"LOCK.ACQUIRE k 0", "ttl_ms must be"},
           {"LOCK.ACQUIRE k 9223372036854775807", "ttl_ms must be"},
           {"LOCK.ACQUIRE k 1 WAIT -1", "WAIT must be"},
           {"LOCK.ACQUIRE k 1 PERMITS 0", "PERMITS must be"},
           {"LOCK.ACQUIRE k 1 PERMITS 65536", "PERMITS must be"},
           {"LOCK.ACQUIRE k 1 WAIT", "syntax"},
           {"LOCK.RENEW k x 1", "not an integer"},
           {"LOCK.ACQUIRE text 1", "WRONGTYPE"},
           {"LOCK.RELEASE text 1", "WRONGTYPE"},
       }) {
    const Reply reply = client_(command);
    EXPECT_TRUE(reply.is_error() && mentions(reply.text, cause)) << command << ": " << reply;
  }
  EXPECT_EQ(client_("KEYS *"), "[text]");
}

TEST_F(Lock, WaitersAreServedInOrderAcrossWorkersAndNobodyJumpsTheQueue) {
  int64_t token = acquire();
  std::vector<Client> waiters;
  for (const int worker : {0, 1, 1, 0, 1, 0}) waiters.push_back(waiter(worker, "LOCK.ACQUIRE k 600000 WAIT 600000"));
  for (Client& next : waiters) {
    const Command release = {"LOCK.RELEASE", "k", token};
    EXPECT_EQ(client_.pipeline({"MULTI", release, "LOCK.ACQUIRE k 1 WAIT 9999", "EXEC"}).back(), "[1, (nil)]");
    EXPECT_EQ(client_("LOCK.ACQUIRE k 1"), "(nil)");
    const int64_t granted = next.read().number();
    EXPECT_GT(granted, std::exchange(token, granted));
  }
  EXPECT_EQ(client_("LOCK.ACQUIRE k 1 WAIT 10"), "(nil)");
}

// One lease outlasts the test, so the key never expires and only the waiters' timers can serve them.
TEST_F(Lock, APermitComesBackWhenItsLeaseEndsEvenIfThatWasBroughtForward) {
  acquire("LOCK.ACQUIRE k 600000 PERMITS 2");
  int64_t token = acquire("LOCK.ACQUIRE k 600000 PERMITS 2");
  std::vector<Client> waiters;
  for (const int worker : {1, 0, 0, 1}) waiters.push_back(waiter(worker, "LOCK.ACQUIRE k 10 WAIT 600000 PERMITS 2"));
  EXPECT_EQ(client_({"LOCK.RENEW", "k", token, 10}), 1);
  for (Client& next : waiters) {
    const int64_t granted = next.read().number();
    EXPECT_GT(granted, std::exchange(token, granted));
  }
}

TEST_F(Lock, TheQueueMovesOnWhenItsFirstLeavesOrDies) {
  acquire("LOCK.ACQUIRE k 600000 PERMITS 2");
  std::optional<Client> exclusive = waiter(0, "LOCK.ACQUIRE k 600000 WAIT 600000");
  Client second = waiter(0, "LOCK.ACQUIRE k 600000 WAIT 600000 PERMITS 2");
  exclusive.reset();
  const int64_t token = second.read().number();

  Client doomed = waiter(0, "LOCK.ACQUIRE k 600000 WAIT 600000 PERMITS 2");
  Client survivor = waiter(1, "LOCK.ACQUIRE k 600000 WAIT 600000 PERMITS 2");
  server_.kill_worker(std::ranges::min(server_.workers()));
  EXPECT_TRUE(eventually([&] { return (client_ = server_.connect())("PING") == "PONG" && waiting() == 1; }));
  for (Client& each : server_.connect_to_each_worker()) each({"LOCK.RENEW", "k", token, 10});
  EXPECT_NE(doomed.read().is_closed(), survivor.read().is_closed());
}

TEST_F(Lock, AWaiterHearsOfAFlushAndOfAnotherType) {
  const int64_t token = acquire();
  Client first = waiter(0, "LOCK.ACQUIRE k 600000 WAIT 600000");
  Client second = waiter(1, "LOCK.ACQUIRE k 600000 WAIT 600000");
  EXPECT_EQ(client_("FLUSHALL"), "OK");
  EXPECT_GT(first.read().number(), token);
  EXPECT_EQ(client_("SET k v"), "OK");
  EXPECT_TRUE(second.read().is_error("WRONGTYPE"));
}

TEST_F(Lock, TokensRiseOverAColdStartFromAnOldSnapshotOrNone) {
  const int64_t held = acquire("LOCK.ACQUIRE held 600000");
  ASSERT_EQ(client_("SAVE"), "OK");
  int64_t token = acquire();
  for (const bool has_snapshot : {true, false}) {
    server_.stop();
    ASSERT_TRUE(succeeded(run_tool({"destroy", server_.store()})));
    if (!has_snapshot) std::filesystem::remove(server_.path("dump.rdb"));
    server_.start();
    client_ = server_.connect();
    EXPECT_EQ(client_({"LOCK.RENEW", "held", held, 600'000}), has_snapshot ? 1 : 0);
    const int64_t granted = acquire();
    EXPECT_GT(granted, std::exchange(token, granted));
  }
}

TEST_F(Lock, HoldsWhileACacheIsFloodedAndFlushed) {
  client_.pipeline({"DICT.CREATE cache 256kb allkeys-lru", "DICT.CREATE locks 64kb noeviction", "SELECT locks"});
  const int64_t token = acquire();
  client_("SELECT cache");
  ASSERT_EQ(fill(client_, "page", 5000, std::string(200, 'v')), "OK");
  client_.pipeline({"FLUSHDB", "SELECT locks"});
  EXPECT_EQ(client_({"LOCK.RELEASE", "k", token}), 1);
}

TEST_F(Lock, IsNeverEvictedUnderAnyPolicy) {
  for (const char* policy : {"allkeys-lru", "allkeys-lfu", "allkeys-random", "volatile-ttl", "volatile-lru"}) {
    ASSERT_EQ(client_.pipeline({{"DICT.CREATE", policy, "128kb", policy}, {"SELECT", policy}}).back(), "OK");
    const int64_t token = acquire();
    ASSERT_EQ(fill(client_, "page", 2000, std::string(200, 'v'), 6'000'000), "OK");
    // Locks push out everything else, and are then refused.
    std::vector<Command> commands;
    commands.reserve(1200);
    for (int index = 0; index < 1200; ++index) {
      commands.push_back({"LOCK.ACQUIRE", std::string(100, 'k') + std::to_string(index), 600'000});
    }
    const std::vector<Reply> replies = client_.pipeline(commands);
    EXPECT_TRUE(replies.back().is_error("OOM")) << policy;
    const auto granted = std::ranges::count_if(replies, [](const Reply& reply) { return !reply.is_error(); });
    EXPECT_EQ(std::ssize(client_("KEYS k*").elements), granted + 1) << policy;
    EXPECT_EQ(client_({"LOCK.RELEASE", "k", token}), 1) << policy;
  }
}

// A holder writes its token and reads it back, then shows by releasing that its lease covered both.
class Exclusion : public Workload {
 public:
  bool step(int /*index*/, Client& client, Random& random) override {
    const int64_t before = highest();
    const Reply token = client("LOCK.ACQUIRE k 40 WAIT 200");
    if (token.is_closed() || token.nil) return !token.is_closed();
    EXPECT_GT(token.number(), before);
    const bool fenced_out = highest(token.number()) > token.number();
    if (random.percent(1)) return true;  // abandons it
    const Reply previous = client({"SET", "holder", token.text, "GET"});
    const bool overlapped = fenced_out || highest() > token.number();
    const Reply released = client({"LOCK.RELEASE", "k", token.text});
    if (released == 1) {
      EXPECT_FALSE(overlapped) << "two held the lock at once";
      EXPECT_TRUE(previous.nil || std::stoll(previous.text) < token.number());
      ++turns_;
    }
    return !released.is_closed();
  }

  void verify(Client& client) override {
    EXPECT_GT(turns_, 0);
    const int64_t token = client("LOCK.ACQUIRE k 1 WAIT 20000").number();
    EXPECT_GT(token, highest());
    highest(token);
  }

 private:
  // The highest token that any client has had.
  int64_t highest(int64_t token = 0) {
    const std::lock_guard guard(mutex_);
    return highest_ = std::max(highest_, token);
  }

  std::mutex mutex_;
  int64_t highest_ = 0;
  std::atomic<int> turns_ = 0;
};

TEST_F(Lock, ExcludesAndFencesWhileProcessesAreKilled) {
  Exclusion workload;
  run_kill_loop(server_, workload, {Victim::worker, Victim::worker, Victim::supervisor, Victim::everything}, 20);
}

TEST(LockRecipe, ALock) { run_recipe(SHMDIS_SOURCE_DIRECTORY "/docs/limits-and-locks.md", "## Recipe: a lock"); }

TEST(LockRecipe, LeaderElection) {
  run_recipe(SHMDIS_SOURCE_DIRECTORY "/docs/limits-and-locks.md", "## Recipe: leader election");
}

}  // namespace
}  // namespace shmdis::test

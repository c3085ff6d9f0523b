#include <gtest/gtest.h>

#include <chrono>
#include <numeric>

#include "tests/support/assertions.h"
#include "tests/support/eventually.h"
#include "tests/support/random.h"
#include "tests/support/server.h"

namespace shmdis::test {
namespace {

class Blocking : public testing::Test {
 protected:
  // Returns once the command is waiting.
  void block(Client& client, const Command& command) {
    const std::int64_t before = waiting();
    client.send(command);
    ASSERT_TRUE(eventually([&] { return waiting() > before; })) << command.describe();
  }
  std::int64_t waiting() { return others_[0].info_number("blocked_clients"); }

  Server server_;
  std::vector<Client> waiters_ = server_.connect_to_each_worker();
  std::vector<Client> others_ = server_.connect_to_each_worker();
};

TEST_F(Blocking, ServesInOrderOfArrivalAcrossWorkers) {
  for (int round = 0; round < 3; ++round) std::ranges::move(server_.connect_to_each_worker(), back_inserter(waiters_));
  for (Client& waiter : waiters_) block(waiter, "BLPOP idle q 0");
  EXPECT_EQ(others_[0]("RPUSH q 0 1 2"), 3);
  for (int element = 3; element < 9; ++element) EXPECT_EQ(others_[element % 2]({"RPUSH", "q", element}), 1);
  for (std::size_t i = 0; i < waiters_.size(); ++i) EXPECT_EQ(waiters_[i].read(), "[q, " + std::to_string(i) + "]");
  EXPECT_EQ(others_[1]("LRANGE q 0 -1"), "[8]");
  EXPECT_EQ(others_[1]("RPUSH idle x"), 1);
  EXPECT_EQ(others_[1]("LLEN idle"), 1);
}

TEST_F(Blocking, ALongQueueKeepsItsOrderAsWaitersLeaveFromAnyPlace) {
  std::vector<Client> queue;
  for (int i = 0; i < 40; ++i) block(queue.emplace_back(server_.connect()), {"BLPOP", "q", i, 0});
  Random random(1);
  std::vector<int> left(queue.size());
  std::iota(left.begin(), left.end(), 0);
  while (!left.empty()) {
    const auto next = left.begin() + (random.percent(50) ? 0 : random.below(left.size()));
    const std::string key = next == left.begin() ? "q" : std::to_string(*next);
    others_[0]({"RPUSH", key, "a"});
    ASSERT_EQ(queue[*next].read(), "[" + key + ", a]");
    left.erase(next);
  }
}

TEST_F(Blocking, EachCommandIsWokenAndAnswersInItsProtocol) {
  struct Case {
    const char* command;
    const char* write;
    const char* reply;
  };
  waiters_[0]("HELLO 3");
  for (const auto& [command, write, reply] : {
           Case{"BRPOP k 0", "RPUSH k a b", R"(*["k", "b"])"},
           Case{"BLMPOP 0 2 idle k LEFT COUNT 2", "RPUSH k a b c", R"(*["k", *["a", "b"]])"},
           Case{"BLMOVE k out LEFT LEFT 0", "RPUSH k a b", R"("a")"},
           Case{"BRPOPLPUSH k k 0", "RPUSH k a b", R"("b")"},
           Case{"BZPOPMIN k 0", "ZADD k 1.5 a 2 b", R"(*["k", "a", ,1.5])"},
           Case{"BZPOPMAX k 0", "ZADD k 1.5 a 2 b", R"(*["k", "b", ,2])"},
           Case{"BZMPOP 0 1 k MIN COUNT 5", "ZADD k 1 a", R"(*["k", *[*["a", ,1]]])"},
           Case{"BLPOP k 0", "SORT out ALPHA STORE k", R"(*["k", "a"])"},
           Case{"BLPOP k 0", "RENAME out k", R"(*["k", "a"])"},
       }) {
    others_[1]("DEL k");
    block(waiters_[0], command);
    others_[1](write);
    EXPECT_EQ(waiters_[0].read().describe(), reply) << command;
  }
}

TEST_F(Blocking, AWaiterSeesOnlyWhatATransactionLeaves) {
  block(waiters_[0], "BLPOP q 0");
  others_[1].pipeline({"MULTI", "RPUSH q gone", "DEL q", "EXEC", "SET q text", "DEL q"});
  EXPECT_EQ(others_[1].pipeline({"MULTI", "LPUSH q a", "LPUSH q b", "LLEN q", "EXEC"}).back(), "[1, 2, 2]");
  EXPECT_EQ(waiters_[0].read(), "[q, b]");
}

TEST_F(Blocking, AKeyThatArrivesFromAnotherDatabaseWakesIt) {
  others_[1].pipeline({"SELECT 1", "RPUSH moved a", "RPUSH swapped b"});
  block(waiters_[0], "BLPOP moved 0");
  block(waiters_[1], "BLPOP swapped 0");
  others_[1].pipeline({"MOVE moved 0", "SWAPDB 0 1"});
  EXPECT_EQ(waiters_[0].read(), "[moved, a]");
  EXPECT_EQ(waiters_[1].read(), "[swapped, b]");
}

TEST_F(Blocking, AChainOfMovesIsFollowedWhateverThePartitions) {
  for (int i = 0; i < 10; ++i) {
    const std::string in = "in" + std::to_string(i);
    const std::string out = "out" + std::to_string(i);
    block(waiters_[0], {"BLPOP", out, 0});
    block(waiters_[1], {"BLMOVE", in, out, "RIGHT", "LEFT", 0});
    EXPECT_EQ(others_[i % 2].pipeline({{"RPUSH", in, "j"}, {"EXISTS", in, out}}).back(), 0);
    EXPECT_EQ(waiters_[1].read(), "j");
    EXPECT_EQ(waiters_[0].read(), "[" + out + ", j]");
  }
}

TEST_F(Blocking, AMoveThatFailsLeavesTheElementForTheNext) {
  others_[0]("SET text x");
  block(waiters_[0], "BLMOVE q text LEFT LEFT 0");
  block(waiters_[1], "BLPOP q 0");
  others_[0]("RPUSH q j");
  EXPECT_TRUE(waiters_[0].read().is_error("WRONGTYPE "));
  EXPECT_EQ(waiters_[1].read(), "[q, j]");
}

TEST_F(Blocking, AReplyIsNotHeldBackByTheNextWaitInThePacket) {
  waiters_[0].send_raw("BLPOP q 0\r\nBLPOP q 0\r\nPING\r\n");
  ASSERT_TRUE(eventually([&] { return waiting() == 1; }));
  others_[1].pipeline({"MULTI", "RPUSH q a", "EXEC"});
  EXPECT_EQ(waiters_[0].read(), "[q, a]");
  others_[1]("RPUSH q b");
  EXPECT_EQ(waiters_[0].read(), "[q, b]");
  EXPECT_EQ(waiters_[0].read(), "PONG");
}

TEST_F(Blocking, TimesOutNoSoonerThanAskedAndTakesNothingAfterwards) {
  for (const auto& [seconds, least_ms] : {std::pair("0.0001", 0), {"0.003", 3}, {"0.025", 25}}) {
    const auto start = std::chrono::system_clock::now();
    EXPECT_EQ(waiters_[0]({"BLPOP", "q", seconds}).describe(), "*nil");
    EXPECT_GE(std::chrono::system_clock::now() - start, std::chrono::milliseconds(least_ms));
  }
  EXPECT_EQ(others_[1].pipeline({"RPUSH q a", "LLEN q"}).back(), 1);
}

TEST_F(Blocking, AnElementThatRacesATimeoutGoesOneWayOrTheOther) {
  for (int i = 0; i < 100; ++i) {
    waiters_[0].send("BLPOP q 0.001");
    usleep(i * 30);
    others_[1]("RPUSH q a");
    const bool timed_out = waiters_[0].read().nil;
    ASSERT_EQ(others_[1]("DEL q"), timed_out ? 1 : 0);
  }
}

TEST_F(Blocking, ClientUnblockReachesAnotherWorker) {
  const std::int64_t id = waiters_[0]("CLIENT ID").number();
  EXPECT_EQ(others_[1]({"CLIENT", "UNBLOCK", id}), 0);
  block(waiters_[0], "BZPOPMIN q 0");
  EXPECT_EQ(others_[1]({"CLIENT", "UNBLOCK", id}), 1);
  EXPECT_EQ(waiters_[0].read().describe(), "*nil");
  block(waiters_[0], "BLPOP q 0");
  EXPECT_EQ(others_[1]({"CLIENT", "UNBLOCK", id, "ERROR"}), 1);
  EXPECT_TRUE(waiters_[0].read().is_error("UNBLOCKED "));
  EXPECT_EQ(others_[1].pipeline({"RPUSH q a", "LLEN q"}).back(), 1);
}

TEST_F(Blocking, AWaiterThatHangsUpLosesItsPlace) {
  block(waiters_[1], "BLPOP q 0");
  block(waiters_[0], "BLPOP q 0");
  waiters_.pop_back();
  ASSERT_TRUE(eventually([&] { return waiting() == 1; }));
  others_[0]("RPUSH q a");
  EXPECT_EQ(waiters_[0].read(), "[q, a]");
}

TEST_F(Blocking, TheWaitersOfADeadWorkerTakeNothingAndTheOthersGoOnWaiting) {
  for (Client& waiter : waiters_) block(waiter, "BLPOP q 0");
  server_.kill_worker(server_.workers().at(0));
  others_ = server_.connect_to_each_worker();
  ASSERT_TRUE(eventually([&] { return waiting() == 1; }));
  EXPECT_EQ(others_[0].pipeline({"RPUSH q a b", "LRANGE q 0 -1"}).back(), "[b]");
  EXPECT_EQ(std::minmax({waiters_[0].read().plain(), waiters_[1].read().plain()}),
            std::pair(std::string("(closed)"), std::string("[q, a]")));
  server_.stop();
  EXPECT_TRUE(succeeded(server_.check()));
}

}  // namespace
}  // namespace shmdis::test

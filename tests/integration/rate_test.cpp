#include <gtest/gtest.h>

#include <chrono>
#include <future>

#include "tests/support/assertions.h"
#include "tests/support/bulk.h"
#include "tests/support/eventually.h"
#include "tests/support/recipe.h"
#include "tests/support/server.h"

namespace shmdis::test {
namespace {

class Rate : public testing::Test {
 protected:
  Server server_;
  std::vector<Client> workers_ = server_.connect_to_each_worker();
  Client& client_ = workers_[0];
};

TEST_F(Rate, PoliciesAreSetReadListedAndRemoved) {
  EXPECT_EQ(client_("RATE.LIST"), "[]");
  EXPECT_EQ(client_("RATE.SET web Token 100 1000"), "OK");
  EXPECT_EQ(client_("rate.set api LEAKY 5 60000 burst 2"), "OK");
  EXPECT_EQ(client_("FLUSHALL"), "OK");
  EXPECT_EQ(workers_[1]("RATE.LIST"), "[api, web]");
  EXPECT_EQ(workers_[1]("RATE.GET web"), "[algorithm, token, limit, 100, period_ms, 1000, burst, 100]");
  EXPECT_EQ(workers_[1]("RATE.HIT k api"), "[1, 1, 0, 12000]");
  EXPECT_EQ(client_("RATE.DEL api"), 1);
  EXPECT_EQ(client_("RATE.DEL api"), 0);
  EXPECT_EQ(client_("RATE.GET api"), "(nil)");
  EXPECT_EQ(workers_[1]("RATE.HIT k api"), "-ERR no such rate policy 'api'");
}

TEST_F(Rate, BadInputIsRefusedWithItsCause) {
  client_.pipeline({"RATE.SET p FIXED 2 60000", "SET text v", "RPUSH list v", "RATE.HIT rate p"});
  for (const auto& [command, cause] : std::initializer_list<std::pair<Command, const char*>>{
           {"RATE.SET p GCRA 1 1", "algorithm must be"},
           {"RATE.SET p FIXED 0 1", "limit must be between 1"},
           {"RATE.SET p FIXED 1 1000000000001", "period_ms must be"},
           {"RATE.SET p FIXED 1.5 1", "not an integer"},
           {"RATE.SET p SLIDING 1 1 BURST 2", "only to TOKEN and LEAKY"},
           {"RATE.SET p TOKEN 1 1 BURST -1", "burst must be"},
           {"RATE.SET p TOKEN 1 1 BURST", "syntax"},
           {{"RATE.SET", std::string(129, 'n'), "FIXED", 1, 1}, "name"},
           {"RATE.HIT k p COST -1", "cost must be"},
           {"RATE.HIT k p PRICE 1", "syntax"},
           {"RATE.HIT text p", "WRONGTYPE"},
           {"INCR rate", "WRONGTYPE"},
           {"CL.THROTTLE list 1 1 1", "WRONGTYPE"},
           {"CL.THROTTLE text 1 1 1", "not an integer"},
           {"CL.THROTTLE k 1 0 1", "not an integer"},
           {"CL.THROTTLE k -1 1 1", "not an integer"},
           {"CL.THROTTLE k 9223372036854775807 1 1", "out of range"},
           {"CL.THROTTLE k 1 1 0", "zero rates"},
           {"CL.THROTTLE k 1 1 1 1 1", "wrong number"},
       }) {
    const Reply reply = client_(command);
    EXPECT_TRUE(reply.is_error() && mentions(reply.text, cause)) << command.describe() << ": " << reply;
  }
  EXPECT_EQ(client_("RATE.GET p").field("limit"), 2);
  EXPECT_EQ(client_("DBSIZE"), 3);
}

TEST_F(Rate, AChangeIsInForceAtTheNextRequestOnEveryWorker) {
  for (int limit = 1; limit < 200; ++limit) {
    ASSERT_EQ(workers_[limit % 2]({"RATE.SET", "p", "FIXED", limit, 600'000}), "OK");
    ASSERT_EQ(workers_[1 - limit % 2]("RATE.HIT k p")[0], 1);
    ASSERT_EQ(workers_[limit % 2]("RATE.HIT k p")[0], 0);
  }
  const Reply replies = client_.pipeline({"MULTI", "RATE.SET p FIXED 500 600000", "RATE.HIT k p", "EXEC"}).back();
  EXPECT_EQ(replies[1][1], 300);
}

TEST_F(Rate, OnlyAnAllowedHitUsesQuotaAndStateGoesByItself) {
  client_.pipeline({"RATE.SET p SLIDING 5 600000", "RATE.SET brief TOKEN 1 20"});
  EXPECT_EQ(client_("RATE.HIT k p COST 6"), "[0, 5, -1, 0]");
  EXPECT_EQ(client_("RATE.HIT k p COST 0"), "[1, 5, 0, 0]");
  EXPECT_EQ(client_("EXISTS k"), 0);
  EXPECT_EQ(client_("RATE.HIT k p COST 3"), "[1, 2, 0, 600000]");
  EXPECT_EQ(client_("RATE.HIT k p COST 3")[0], 0);
  EXPECT_EQ(client_("TYPE k"), "rate");
  EXPECT_EQ(client_({"RESTORE", "copy", 1000'000, client_("DUMP k").text}), "OK");
  EXPECT_EQ(client_("RATE.HIT copy p COST 0")[1], 2);
  EXPECT_EQ(client_("RATE.HIT k p COST 2")[0], 1);
  EXPECT_EQ(client_("DEL k copy"), 2);
  EXPECT_EQ(client_("RATE.HIT k brief")[0], 1);
  EXPECT_TRUE(eventually([&] { return client_("DBSIZE") == 0; }));
}

TEST_F(Rate, AllWorkersTogetherNeverPassMoreThanTheLimit) {
  using Clock = std::chrono::system_clock;
  client_.pipeline({"RATE.SET bucket TOKEN 5000 1000 BURST 500", "RATE.SET window SLIDING 700 600000"});
  const auto start = Clock::now();
  const auto flood = [&](Client& client) {
    std::vector<Command> commands(200, "RATE.HIT b bucket");
    commands.resize(400, "RATE.HIT w window");
    std::array<int64_t, 2> allowed{};
    for (int rounds = 0; rounds < 4 || Clock::now() - start < std::chrono::milliseconds(500); ++rounds) {
      const std::vector<Reply> replies = client.pipeline(commands);
      for (size_t index = 0; index < replies.size(); ++index) allowed[index / 200] += replies[index][0].number();
    }
    return allowed;
  };
  auto other = std::async(std::launch::async, flood, std::ref(workers_[1]));
  const auto first = flood(client_);
  const auto second = other.get();
  EXPECT_LE(first[0] + second[0], 500 + (Clock::now() - start) / std::chrono::microseconds(200));
  EXPECT_GT(first[0] + second[0], 500);
  EXPECT_EQ(first[1] + second[1], 700);
}

TEST_F(Rate, ThrottleAnswersAsRedisCellDoes) {
  EXPECT_EQ(client_("CL.THROTTLE user 15 30 60 1"), "[0, 16, 15, -1, 2]");
  EXPECT_EQ(client_("CL.THROTTLE k 1 1 1000 3"), "[1, 2, 2, -1, 0]");
  EXPECT_EQ(client_("CL.THROTTLE k 1 1 1000 0"), "[0, 2, 2, -1, 0]");
  EXPECT_EQ(client_("EXISTS k"), 0);
  EXPECT_EQ(client_("CL.THROTTLE k 1 1 1000 2"), "[0, 2, 0, -1, 2000]");
  const Reply refused = workers_[1]("CL.THROTTLE k 1 1 1000");
  EXPECT_EQ(refused[0], 1);
  EXPECT_EQ(refused[3].number() + 1000, refused[4].number());
  EXPECT_EQ(client_("PEXPIRETIME k"), std::stoll(client_("GET k").text) / 1'000'000);
}

TEST(RateSnapshot, PoliciesAndWhatWasUsedComeBackFromAColdStart) {
  Server server({"--save", "3600 1"});
  Client client = server.connect();
  client.pipeline({"RATE.SET p LEAKY 1 600000 BURST 9", "SELECT 3", "RATE.HIT k p COST 4", "SAVE"});
  ASSERT_EQ(client("RATE.SET other FIXED 1 1"), "OK");
  EXPECT_EQ(client.info("rdb_changes_since_last_save"), "1");
  server.stop();
  ASSERT_TRUE(succeeded(run_tool({"destroy", server.store()})));
  server.start();
  client = server.connect();
  EXPECT_EQ(client("RATE.LIST"), "[other, p]");
  EXPECT_EQ(client("RATE.GET p"), "[algorithm, leaky, limit, 1, period_ms, 600000, burst, 9]");
  EXPECT_EQ(client.pipeline({"SELECT 3", "RATE.HIT k p"}).back()[1], 4);
  EXPECT_TRUE(succeeded(server.check()));
}

TEST(RateRecipe, APerIpLimitChangedLive) {
  run_recipe(SHMDIS_SOURCE_DIRECTORY "/docs/limits-and-locks.md", "## Recipe: a per-IP limit");
}

}  // namespace
}  // namespace shmdis::test

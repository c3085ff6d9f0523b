// Budgets, eviction, and a tmpfs that is too small.
#include <gtest/gtest.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/statvfs.h>

#include <fstream>

#include "tests/support/assertions.h"
#include "tests/support/bulk.h"
#include "tests/support/eventually.h"
#include "tests/support/server.h"

namespace shmdis::test {
namespace {

constexpr int kMegabyte = 1 << 20;
constexpr int kBudgetBytes = 16 * kMegabyte;
constexpr int kHourMs = 3'600'000;

Arguments budget(const std::string& policy, int size_bytes = kBudgetBytes) {
  return {"--maxmemory", std::to_string(size_bytes), "--maxmemory-policy", policy};
}

std::string bytes(int count) { return std::string(count, 'v'); }

void stop_and_audit(Server& server) {
  server.stop();
  EXPECT_TRUE(succeeded(server.check()));
}

class Eviction : public testing::TestWithParam<std::string> {};

TEST_P(Eviction, HoldsTheLimit) {
  Server server(budget(GetParam()));
  std::vector<Client> clients = server.connect_to_each_worker();
  ASSERT_EQ(fill(clients[0], "lasting:", 500, bytes(1000)), "OK");
  // Three budgets' worth, in sizes that change, so that room freed by one must serve another.
  for (int round = 0; round < 48; ++round) {
    Client& client = clients[round % clients.size()];
    const int size_bytes = 300 << (round / 6);
    ASSERT_EQ(fill(client, std::to_string(round) + ":", kMegabyte / size_bytes, bytes(size_bytes), kHourMs), "OK");
    ASSERT_LE(client.info_number("used_memory"), kBudgetBytes) << "round " << round;
  }
  EXPECT_GT(clients[0].info_number("evicted_keys"), 0);
  EXPECT_GT(clients[0].info_number("used_memory"), kBudgetBytes / 2);
  if (GetParam().starts_with("volatile")) {
    const int stored = fill_until_full(clients[0], "more:", bytes(10'000));
    EXPECT_GT(stored, kBudgetBytes / 2 / 10'000);
    EXPECT_EQ(count_holding(clients[0], "more:", stored, bytes(10'000)), stored);
    EXPECT_EQ(count_holding(clients[0], "lasting:", 500, bytes(1000)), 500);
  }
  stop_and_audit(server);
}

INSTANTIATE_TEST_SUITE_P(Policies, Eviction,
                         testing::Values("allkeys-lru", "allkeys-lfu", "allkeys-lrm", "allkeys-random", "volatile-lru",
                                         "volatile-lfu", "volatile-lrm", "volatile-random", "volatile-ttl"));

TEST(Budget, LargeValuesDisplaceOnlyTheirShareOfCounters) {
  Server server(budget("allkeys-lru", kBudgetBytes / 2));
  Client client = server.connect();
  for (int round = 0; client.info_number("evicted_keys") == 0; ++round) {
    ASSERT_LT(round, 200);
    ASSERT_EQ(fill(client, std::to_string(round) + ":", 10'000, "1"), "OK");
  }
  for (int i = 0; i < 10'000; i += 37) client({"GET", "3:" + std::to_string(i)});
  const std::int64_t counters = client("DBSIZE").number();
  for (const int size_bytes : {4096, 100'000, kMegabyte}) {
    EXPECT_EQ(client({"SET", size_bytes, bytes(size_bytes)}), "OK");
    EXPECT_EQ(client({"STRLEN", size_bytes}), size_bytes);
  }
  EXPECT_GT(client("DBSIZE").number(), counters / 2);
  stop_and_audit(server);
}

TEST(Budget, OneKeyCanSwingBetweenLargeAndSmall) {
  Server server(budget("noeviction"));
  Client client = server.connect();
  for (int round = 0; round < 30; ++round) {
    ASSERT_EQ(client({"SET", "k", bytes(kBudgetBytes / (round % 2 == 0 ? 3 : 30))}), "OK") << round;
  }
  stop_and_audit(server);
}

TEST(Budget, ARefusedWriteChangesNothing) {
  Server server(budget("noeviction"));
  Client client = server.connect();
  ASSERT_EQ(client("SET k old PXAT 99999999999999"), "OK");
  const int stored = fill_until_full(client, "filler:", bytes(4000));
  const std::string large = bytes(kMegabyte);
  for (const Command& write : {Command{"SET", "k", large}, {"APPEND", "k", large}, {"MSET", "k", "new", "j", large}}) {
    EXPECT_EQ(client(write), "-OOM command not allowed when used memory > 'maxmemory'.");
  }
  EXPECT_EQ(client("MGET k j"), "[old, (nil)]");
  EXPECT_EQ(client("PEXPIRETIME k"), 99'999'999'999'999);
  EXPECT_EQ(count_holding(client, "filler:", stored, bytes(4000)), stored);
  for (int i = 0; i < 100; ++i) ASSERT_EQ(client({"EXPIRE", "filler:" + std::to_string(i), 1000}), 1);
  for (int i = 0; i < stored / 2; ++i) ASSERT_EQ(client({"DEL", "filler:" + std::to_string(i)}), 1);
  EXPECT_EQ(client({"SET", "k", large}), "OK");
  stop_and_audit(server);
}

TEST(Budget, KeysWithOneTagCanUseMostOfIt) {
  const Server server(budget("noeviction"));
  Client client = server.connect();
  EXPECT_GT(fill_until_full(client, "{tag}", bytes(3000)) * 3000, kBudgetBytes * 7 / 10);
}

TEST(Budget, LoweringItEvicts) {
  const Server server(budget("allkeys-random"));
  Client client = server.connect();
  ASSERT_EQ(fill(client, "key:", 12'000, bytes(1000)), "OK");
  ASSERT_EQ(client({"CONFIG", "SET", "maxmemory", kBudgetBytes / 4}), "OK");
  EXPECT_TRUE(eventually([&] { return client.info_number("used_memory") <= kBudgetBytes / 4; }));
  EXPECT_GT(client("DBSIZE").number(), 0);
}

TEST(Budget, MemoryComesBackWithNobodyReading) {
  Server server;
  Client client = server.connect();
  const std::int64_t empty_bytes = client.info_number("used_memory");
  ASSERT_EQ(fill(client, "key:", 100'000, bytes(200), 1000), "OK");
  EXPECT_TRUE(eventually([&] { return client.info_number("expired_keys") == 100'000; }));
  EXPECT_TRUE(eventually([&] { return client.info_number("used_memory") < empty_bytes + 4L * kMegabyte; }));
  stop_and_audit(server);
}

// A tmpfs of Docker's default size. It is mounted in a namespace of this process's own, so it cannot be left behind.
class SmallTmpfs : public testing::Test {
 protected:
  void SetUp() override {
    mounted_ = unshare(CLONE_NEWNS) == 0 && mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) == 0 &&
               mount("tmpfs", mount_point_.path().c_str(), "tmpfs", 0, "size=64m,mode=700") == 0;
    if (!mounted_) GTEST_SKIP() << "Not permitted to mount a tmpfs.";
  }

  void TearDown() override {
    if (mounted_) umount2(mount_point_.path().c_str(), MNT_DETACH);
  }

  Arguments on_tmpfs(Arguments options) const {
    options.insert(options.end(), {"--shm-dir", mount_point_ / "store"});
    return options;
  }

  std::int64_t free_bytes() const {
    struct statvfs status {};
    EXPECT_EQ(statvfs(mount_point_.path().c_str(), &status), 0);
    return static_cast<std::int64_t>(status.f_bavail * status.f_frsize);
  }

  void take_all_free_space() const {
    // The server may be giving some back.
    ASSERT_TRUE(eventually([&] {
      std::ofstream(mount_point_ / "ballast", std::ios::app) << bytes(64 * kMegabyte);
      return free_bytes() == 0;
    }));
  }

  ScratchDirectory mount_point_;
  bool mounted_ = false;
};

TEST_F(SmallTmpfs, ABudgetThatCannotFitStopsStartUp) {
  const Server server(on_tmpfs({"--maxmemory", "256mb"}), {.start = false});
  EXPECT_TRUE(refused(run(server.command_line()), {"maxmemory", "shm-size"}));
}

TEST_F(SmallTmpfs, ManyWorkersStartAndUseMostOfItAndGiveItBack) {
  Server server(on_tmpfs({"--workers", "16"}));
  EXPECT_TRUE(mentions(server.log(), "up to"));
  Client client = server.connect();
  EXPECT_GT(fill_until_full(client, "key:", bytes(20'000)) * 20'000, 32 * kMegabyte);
  EXPECT_EQ(client("FLUSHALL"), "OK");
  EXPECT_TRUE(eventually([&] { return free_bytes() > 32L * kMegabyte; })) << free_bytes();
  stop_and_audit(server);
}

TEST_F(SmallTmpfs, RunningOutOfSpaceIsAnErrorAndNotACrash) {
  Server server(on_tmpfs({}));
  Client client = server.connect();
  ASSERT_EQ(fill(client, "early:", 4000, bytes(1000)), "OK");
  take_all_free_space();
  const int stored = fill_until_full(client, "late:", bytes(3000));

  // New connections, a new worker, reads and deletions all need no new space.
  server.kill_worker(server.workers().at(0));
  ASSERT_TRUE(eventually([&] { return mentions(server.log(), "died") && server.workers().size() == 2; }));
  std::vector<Client> clients = server.connect_to_each_worker();
  while (clients.size() < 200) clients.push_back(server.connect());
  for (Client& other : clients) ASSERT_EQ(other("STRLEN early:0"), 1000);
  EXPECT_EQ(count_holding(clients[0], "early:", 4000, bytes(1000)), 4000);
  EXPECT_EQ(count_holding(clients[1], "late:", stored, bytes(3000)), stored);
  EXPECT_EQ(clients[0]("DEL early:0"), 1);

  ASSERT_EQ(unlink((mount_point_ / "ballast").c_str()), 0);
  EXPECT_EQ(fill(clients[0], "after:", 4000, bytes(1000)), "OK");
  stop_and_audit(server);
}

TEST_F(SmallTmpfs, RunningOutOfSpaceEvictsIfAllowed) {
  Server server(on_tmpfs(budget("allkeys-lru", 2 * kBudgetBytes)));
  Client client = server.connect();
  ASSERT_EQ(fill(client, "early:", 8000, bytes(1000)), "OK");
  take_all_free_space();
  EXPECT_EQ(fill(client, "late:", 40'000, bytes(1000)), "OK");
  EXPECT_GT(client.info_number("evicted_keys"), 0);
  stop_and_audit(server);
}

}  // namespace
}  // namespace shmdis::test

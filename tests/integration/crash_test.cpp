#include <gtest/gtest.h>

#include <array>
#include <atomic>

#include "tests/support/eventually.h"
#include "tests/support/kill_loop.h"

namespace shmdis::test {
namespace {

// A value that names its version, and whose every byte and size follow from it. A few are large.
std::string value_of(std::int64_t version) {
  const std::int64_t padding_bytes = version * 7919 % (version % 61 == 0 ? 100'000 : 300);
  return std::to_string(version) + std::string(padding_bytes, static_cast<char>('a' + version % 26));
}

// 0 for a missing key.
std::int64_t version_of(const Reply& reply) {
  if (reply.nil) return 0;
  const std::int64_t version = std::atoll(reply.text.c_str());
  EXPECT_TRUE(reply.text == value_of(version)) << "a torn value: " << reply;
  return version;
}

Command with_group(const char* name, const std::string& value = "") {
  Command command = name;
  for (int i = 0; i < 8; ++i) {
    command.words.push_back("group:" + std::to_string(i));
    if (!value.empty()) command.words.push_back(value);
  }
  return command;
}

// Counters, single keys and a group written by MSET. A write whose reply was lost may or may not have happened, so
// each lies between what was acknowledged and what was sent.
class AcknowledgedWrites : public Workload {
 public:
  bool step(int index, Client& client, Random& random) override {
    if (client("PING") != "PONG") return false;  // While the server is down, nothing counts as sent.
    Writer& writer = writers_[index];
    const int slot = random.below(kSlots);
    const std::int64_t version = ++writer.sent;
    const std::string value = value_of(version);
    ++increments_sent_;
    const std::int64_t increments_before = increments_acknowledged_;
    const std::vector<Reply> replies = client.pipeline(
        {"INCR counter", {"SET", key_of(index, slot), value, "GET"}, with_group("MSET", value), with_group("MGET")});

    if (replies[0].is_closed()) return false;
    ++increments_acknowledged_;
    EXPECT_GT(replies[0].number(), increments_before) << "an INCR was lost";
    EXPECT_LE(replies[0].number(), increments_sent_) << "an INCR ran twice";
    if (replies[1].is_closed()) return false;
    EXPECT_GE(version_of(replies[1]), writer.acknowledged[slot]) << "a SET was lost";
    writer.acknowledged[slot] = version;
    if (replies[3].is_closed()) return false;
    EXPECT_EQ(replies[2], "OK");
    expect_whole(replies[3]);
    return true;
  }

  void verify(Client& client) override {
    EXPECT_GE(client("GET counter").number(), increments_acknowledged_);
    EXPECT_LE(client("GET counter").number(), increments_sent_);
    expect_whole(client(with_group("MGET")));
    for (int index = 0; index < kClients; ++index) {
      for (int slot = 0; slot < kSlots; ++slot) {
        ASSERT_GE(version_of(client({"GET", key_of(index, slot)})), writers_[index].acknowledged[slot]);
      }
    }
  }

 private:
  static constexpr int kSlots = 300;

  struct Writer {
    std::int64_t sent = 0;
    std::array<std::int64_t, kSlots> acknowledged{};
  };

  static std::string key_of(int index, int slot) { return std::to_string(index) + ":" + std::to_string(slot); }

  static void expect_whole(const Reply& group) {
    EXPECT_GT(version_of(group[0]), 0);
    for (const Reply& member : group.elements) ASSERT_EQ(member, group[0]) << "an MSET was torn";
  }

  std::array<Writer, kClients> writers_;
  std::atomic<std::int64_t> increments_sent_ = 0;
  std::atomic<std::int64_t> increments_acknowledged_ = 0;
};

// Keeps the workers inside rehashes, evictions, expiry and flushes. Any key may be missing, but none may be damaged.
class Churn : public Workload {
 public:
  bool step(int /*index*/, Client& client, Random& random) override {
    std::vector<Command> batch;
    for (int i = 0; i < 50; ++i) {
      const int key = random.below(kKeys);
      batch.push_back({"SET", key, value_of(1 + random.below(100'000)), "GET", "PX", random.percent(20) ? 5 : 60'000});
      if (random.percent(10)) batch.push_back({"COPY", key, (key + 1) % kKeys, "REPLACE"});
      if (random.percent(10)) batch.push_back({"GETDEL", random.below(kKeys)});
    }
    if (random.below(1000) == 0) batch.emplace_back("FLUSHALL ASYNC");
    const std::vector<Reply> replies = client.pipeline(batch);
    for (const Reply& reply : replies) {
      EXPECT_FALSE(reply.is_error()) << reply;
      if (reply.type == Reply::Type::bulk) version_of(reply);
    }
    return !replies.back().is_closed();
  }

  void verify(Client& client) override {
    std::vector<Command> reads;
    for (const Reply& key : client("KEYS *").elements) reads.push_back({"GET", key.text});
    for (const Reply& value : client.pipeline(reads)) version_of(value);
  }

 private:
  static constexpr int kKeys = 100'000;
};

TEST(Crash, KillingWorkersLosesNoAcknowledgedWrite) {
  Server server;
  AcknowledgedWrites workload;
  run_kill_loop(server, workload, {Victim::worker}, 50);
}

TEST(Crash, KillingTheSupervisorLosesNoAcknowledgedWrite) {
  Server server;
  AcknowledgedWrites workload;
  run_kill_loop(server, workload, {Victim::supervisor}, 25);
}

TEST(Crash, KillingEverythingLosesNoAcknowledgedWrite) {
  Server server({"--workers", "4"});
  AcknowledgedWrites workload;
  run_kill_loop(server, workload, {Victim::everything}, 25);
}

TEST(Crash, KillsDuringHousekeepingDamageNothing) {
  Server server({"--maxmemory", "4mb", "--maxmemory-policy", "allkeys-lru"});
  Churn workload;
  run_kill_loop(server, workload, {Victim::worker, Victim::worker, Victim::supervisor, Victim::everything}, 60);
}

TEST(Crash, AWorkersDeathCostsOnlyItsOwnConnections) {
  Server server({"--workers", "3"});
  std::vector<Client> clients = server.connect_to_each_worker();
  const pid_t victim = server.workers().at(0);
  server.kill_worker(victim);
  ASSERT_TRUE(eventually([&] { return !is_alive(victim); }));
  std::erase_if(clients, [](Client& client) { return client("INCR survivors").is_closed(); });
  ASSERT_EQ(clients.size(), 2);
  EXPECT_EQ(clients[0]("GET survivors"), "2");
  EXPECT_TRUE(eventually([&] { return clients[0].info_number("connected_clients") == 2; }));
  ASSERT_TRUE(eventually([&] { return server.workers().size() == 3; }));
  for (Client& client : server.connect_to_each_worker()) EXPECT_EQ(client("GET survivors"), "2");
}

TEST(Crash, WorkersDieWithTheSupervisor) {
  Server server;
  const std::vector<pid_t> workers = server.workers();
  ASSERT_EQ(workers.size(), 2);
  server.kill_supervisor();
  for (const pid_t worker : workers) EXPECT_TRUE(eventually([&] { return !is_alive(worker); }));
}

}  // namespace
}  // namespace shmdis::test

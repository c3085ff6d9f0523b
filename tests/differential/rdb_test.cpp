// Snapshots and payloads go to real Redis and Valkey, and come from them.
#include <gtest/gtest.h>

#include <filesystem>

#include "tests/support/assertions.h"
#include "tests/support/samples.h"
#include "tests/support/server.h"

namespace shmdis::test {
namespace {

constexpr int kLargeSize = 2500;

// The parameter says whether the other server is Valkey.
class Rdb : public testing::TestWithParam<bool> {
 protected:
  void SetUp() override {
    if (!(is_valkey() ? Server::has_valkey() : Server::has_redis())) {
      GTEST_SKIP() << "set SHMDIS_TEST_REDIS and SHMDIS_TEST_VALKEY";
    }
  }

  static bool is_valkey() { return GetParam(); }
  static Launch theirs(bool start = true) { return {.start = start, .redis = true, .valkey = is_valkey()}; }
  static Arguments our_options() { return {"--rdb-dialect", is_valkey() ? "valkey" : "redis"}; }

  static Contents write_everything(Client& client) {
    write_samples(client, kLargeSize);
    write_expiring_fields(client, kLargeSize);
    if (!is_valkey()) write_redis_stream(client);
    return describe_contents(client);
  }

  static void carry_snapshot(const Server& from, Server& to) {
    ASSERT_EQ(from.connect()("SAVE"), "OK");
    std::filesystem::copy_file(from.path("dump.rdb"), to.path("dump.rdb"));
    to.start();
  }

  static void expect_holds(const Server& server, const Contents& expected) {
    Client client = server.connect();
    EXPECT_EQ(first_difference(describe_contents(client), expected), "");
    if (client("EXISTS jobs") == 0) return;
    EXPECT_EQ(client("XADD jobs IDMP producer message * n 4"), "9000000000000-1");
    EXPECT_EQ(client("XINFO STREAM jobs").field("idmp-maxsize"), 7);
    const Reply claimed = client("XREADGROUP GROUP group bob COUNT 2 CLAIM 99999999 STREAMS jobs >")[0][1];
    EXPECT_EQ(claimed[0][0].text + " " + claimed[1][0].text, "3-1 1-1");
  }
};

TEST_P(Rdb, SnapshotsGoThereAndBack) {
  Server source({}, theirs());
  Server ours(our_options(), {.start = false});
  Server target({"--sanitize-dump-payload", "yes"}, theirs(false));
  Client client = source.connect();
  const Contents expected = write_everything(client);
  ASSERT_EQ(
      client({"FUNCTION", "LOAD", "#!lua name=answers\nredis.register_function('ask', function() return 42 end)"}),
      "answers");

  carry_snapshot(source, ours);
  carry_snapshot(ours, target);
  expect_holds(ours, expected);
  expect_holds(target, expected);
  for (const Server* server : {&ours, &target}) EXPECT_EQ(server->connect()("FCALL ask 0"), 42);
  EXPECT_TRUE(succeeded(ours.check()));
}

TEST_P(Rdb, PayloadsGoThereAndBack) {
  Server ours(our_options());
  Server other({"--sanitize-dump-payload", "yes"}, theirs());
  Client here = ours.connect();
  Client there = other.connect();
  const Contents expected = write_everything(here);
  const auto copy_all = [&](Client& from, Client& to) {
    for (const auto& [place, description] : expected) {
      const std::string key = place.substr(2);
      for (Client* client : {&from, &to}) (*client)({"SELECT", place.substr(0, 1)});
      const int64_t deadline_ms = std::max<int64_t>(from({"PEXPIRETIME", key}).number(), 0);
      EXPECT_EQ(to({"RESTORE", key, deadline_ms, from({"DUMP", key}).text, "ABSTTL", "REPLACE"}), "OK") << key;
    }
  };
  copy_all(here, there);
  copy_all(there, here);
  expect_holds(other, expected);
  expect_holds(ours, expected);
  EXPECT_TRUE(succeeded(ours.check()));
}

TEST_P(Rdb, TheDefaultSnapshotIsOfTheSharedVersion) {
  Server ours({"--maxmemory-policy", "allkeys-lfu"});
  Server target({"--maxmemory-policy", "allkeys-lfu"}, theirs(false));
  Client client = ours.connect();
  write_samples(client, 10);
  const Contents expected = describe_contents(client);
  ASSERT_EQ(client({"RESTORE", "bits", 0, client("DUMP bits").text, "REPLACE", "FREQ", 200}), "OK");
  carry_snapshot(ours, target);
  EXPECT_EQ(read_file(target.path("dump.rdb")).substr(0, 9), "REDIS0011");
  EXPECT_GE(target.connect()("OBJECT FREQ bits").number(), 198);
  expect_holds(target, expected);
}

TEST_P(Rdb, TheirClientFetchesASnapshot) {
  Server ours;
  Server target({}, theirs(false));
  Client client = ours.connect();
  write_samples(client, 10);
  ASSERT_EQ(client({"SET", "several pieces", std::string(9 << 20, 'x')}), "OK");
  ASSERT_EQ(client("CONFIG SET rdbcompression no"), "OK");
  std::string program = target.command_line()[0];
  program.replace(program.rfind("server"), 6, "cli");
  ASSERT_TRUE(succeeded(run({program, "-p", std::to_string(ours.port()), "--rdb", target.path("dump.rdb")})));
  target.start();
  expect_holds(target, describe_contents(client));
}

TEST_P(Rdb, KeysMigrateThereAndBack) {
  Server ours;
  Server other({}, theirs());
  Client here = ours.connect();
  Client there = other.connect();
  here.pipeline({"RPUSH list a b", "SET string 1 EX 1000"});
  EXPECT_EQ(here({"MIGRATE", "127.0.0.1", other.port(), "", 0, 20000, "KEYS", "list", "string"}), "OK");
  EXPECT_EQ(here("DBSIZE"), 0);
  EXPECT_EQ(there({"MIGRATE", "127.0.0.1", ours.port(), "", 0, 20000, "KEYS", "list", "string"}), "OK");
  EXPECT_EQ(here("LRANGE list 0 -1"), "[a, b]");
  EXPECT_GT(here("TTL string").number(), 900);
}

TEST_P(Rdb, WhatValkeyLacksIsAdaptedAndWhatWeLackIsNamed) {
  Server ours(our_options());
  Server other({}, theirs());
  Client here = ours.connect();
  Client there = other.connect();
  if (is_valkey()) {
    write_redis_stream(here);
    ASSERT_EQ(there({"RESTORE", "jobs", 0, here("DUMP jobs").text}), "OK");
    EXPECT_EQ(there("XPENDING jobs group")[3], "[[ann, 1], [released, 2]]");
  } else {
    ASSERT_EQ(there("ARSET array 0 x"), 1);
    EXPECT_TRUE(mentions(here({"RESTORE", "key", 0, there("DUMP array").text}).text, "an array"));
  }
}

INSTANTIATE_TEST_SUITE_P(, Rdb, testing::Bool(), [](const auto& info) { return info.param ? "Valkey" : "Redis"; });

}  // namespace
}  // namespace shmdis::test

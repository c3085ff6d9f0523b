#include <gtest/gtest.h>

#include <filesystem>

#include "tests/support/server.h"

namespace shmdis::test {
namespace {

TEST(OwnTypes, RedisAndValkeyLoadASnapshotThatHasThemAndRefuseTheirPayloads) {
  if (!Server::has_redis() || !Server::has_valkey()) GTEST_SKIP() << "set SHMDIS_TEST_REDIS and SHMDIS_TEST_VALKEY";
  const Server ours;
  Client client = ours.connect();
  client.pipeline({"RATE.SET p TOKEN 1 600000", "RATE.HIT rate p", "LOCK.ACQUIRE lock 600000", "SET plain v"});
  ASSERT_EQ(client("DBSIZE"), 3);
  ASSERT_EQ(client("SAVE"), "OK");
  for (const bool valkey : {false, true}) {
    Server theirs({}, {.start = false, .redis = true, .valkey = valkey});
    std::filesystem::copy_file(ours.path("dump.rdb"), theirs.path("dump.rdb"));
    theirs.start();
    Client other = theirs.connect();
    EXPECT_EQ(other("KEYS *"), "[plain]");
    EXPECT_EQ(other("TTL plain"), -1);
    EXPECT_TRUE(other({"RESTORE", "lock", 0, client("DUMP lock").text}).is_error());
  }
}

}  // namespace
}  // namespace shmdis::test

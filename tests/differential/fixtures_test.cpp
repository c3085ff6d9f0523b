#include <gtest/gtest.h>

#include <filesystem>

#include "tests/support/samples.h"
#include "tests/support/server.h"
#include "tests/support/text.h"

namespace shmdis::test {
namespace {

// These files are never made again: every release must open them as they are.
TEST(Fixtures, OpenAndHoldWhatTheirCommandsMake) {
  for (const std::string name : {"shmdis-0.1", "redis-6.2"}) {
    const std::string fixture = SHMDIS_SOURCE_DIRECTORY "/tests/fixtures/" + name;
    Server model;
    Client client = model.connect();
    for (const std::string& line : split(read_file(fixture + ".txt"), '\n')) ASSERT_FALSE(client(line).is_error());
    const Contents expected = describe_contents(client);
    ASSERT_GT(expected.size(), 5);

    Server server({}, {.start = false});
    std::filesystem::copy_file(fixture + ".rdb", server.path("dump.rdb"));
    server.start();
    client = server.connect();
    EXPECT_EQ(first_difference(describe_contents(client), expected), "") << name;
  }
}

// An upgrade to another store format relies on these too.
TEST(Fixtures, KeepDictionariesPoliciesLocksAndFunctions) {
  Server server({"--dict", "ours 1mb allkeys-lru db 1"}, {.start = false});
  std::filesystem::copy_file(SHMDIS_SOURCE_DIRECTORY "/tests/fixtures/shmdis-0.1-extras.rdb", server.path("dump.rdb"));
  server.start();
  Client client = server.connect();
  EXPECT_EQ(client("FCALL answer 0"), 42);
  EXPECT_EQ(client("RATE.HIT visitor api")[0], 0);
  EXPECT_EQ(client("RATE.HIT newcomer api")[0], 1);
  EXPECT_TRUE(client("LOCK.ACQUIRE job 1000").nil);
  const int64_t token = std::stoll(client("GET token").text);
  EXPECT_EQ(client({"LOCK.RELEASE", "job", token}), 1);
  EXPECT_GT(client("LOCK.ACQUIRE job 1000").number(), token);
  EXPECT_EQ(client("PARTITION.OF user:7"), 3);
  EXPECT_EQ(client("DICT.INFO ours").field("policy"), "allkeys-lru");
  EXPECT_EQ(client.pipeline({"SELECT ours", "GET flagged"})[1], "41");
}

}  // namespace
}  // namespace shmdis::test

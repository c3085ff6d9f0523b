// What OBJECT says of a key, which the comparison with Redis checks only for its type.
#include <gtest/gtest.h>

#include "tests/support/eventually.h"
#include "tests/support/server.h"

namespace shmdis::test {
namespace {

TEST(Object, NamesTheEncodingsOfStrings) {
  Server server;
  Client client = server.connect();
  const std::pair<Command, const char*> steps[] = {
      {"SET k 12", "int"},
      {"APPEND k 3", "raw"},
      {"INCR k", "int"},
      {"SET k 012", "embstr"},
      {{"SET", "k", std::string(40, 'v')}, "embstr"},
      {{"SET", "k", std::string(41, 'v')}, "raw"},
      {"DEL k", "(nil)"},
      {"SETRANGE k 0 1", "raw"},
      {"PEXPIRE k 1000000", "raw"},
  };
  for (const auto& [command, encoding] : steps) {
    client(command);
    EXPECT_EQ(client("OBJECT ENCODING k"), encoding) << command.describe();
  }
}

TEST(Object, IdleTimeRunsUntilAKeyIsUsed) {
  Server server;
  Client client = server.connect();
  client("MSET inspected 1 read 1 touched 1 written 1");
  ASSERT_TRUE(eventually([&] { return client("OBJECT IDLETIME written").number() >= 2; }));
  client.pipeline({"EXISTS inspected", "TYPE inspected", "TTL inspected", "KEYS inspected", "SCAN 0", "GET read",
                   "INCR written", "CLIENT NO-TOUCH ON", "GET inspected", "TOUCH touched"});
  for (const char* used : {"read", "touched", "written"}) {
    const int64_t idle_seconds = client({"OBJECT", "IDLETIME", used}).number();
    EXPECT_LT(idle_seconds, client("OBJECT IDLETIME inspected").number()) << used;
  }
}

TEST(Object, FrequencyCountsUsesAndFollowsARename) {
  Server server({"--maxmemory-policy", "allkeys-lfu", "--lfu-log-factor", "0", "--lfu-decay-time", "0"});
  Client client = server.connect();
  client("SET k 1");
  EXPECT_EQ(client("OBJECT FREQ k"), 5);
  client.pipeline({"GET k", "INCR k", "EXISTS k", "RENAME k renamed", "COPY renamed copied"});
  EXPECT_EQ(client("OBJECT FREQ renamed"), 9);
  EXPECT_EQ(client("OBJECT FREQ copied"), 5);
  EXPECT_TRUE(client("OBJECT IDLETIME copied").is_error("ERR An LFU maxmemory policy is selected"));
}

}  // namespace
}  // namespace shmdis::test

#include <gtest/gtest.h>

#include "tests/client/attached.h"
#include "tests/support/assertions.h"
#include "tests/support/eventually.h"
#include "tests/support/replication.h"

namespace shmdis::test {
namespace {

TEST(AttachedReplica, ReadsButCannotWriteWithOrWithoutAServer) {
  if (!Server::has_redis()) GTEST_SKIP() << "set SHMDIS_TEST_REDIS";
  const Server primary(primary_options({"--enable-debug-command", "yes"}), {.redis = true});
  Server replica;
  Attached attached(replica.store());
  attached.set("k", "mine");
  primary.connect().pipeline({"DEBUG SET-ACTIVE-EXPIRE 0", "SET k theirs"});
  replica.connect()({"REPLICAOF", "127.0.0.1", primary.port()});
  ASSERT_TRUE(catches_up(replica, primary));
  primary.connect()("SET brief 1 PX 1");
  ASSERT_TRUE(catches_up(replica, primary));
  ASSERT_TRUE(eventually([&] { return !attached.get("brief"); }));

  const auto expect_a_copy = [&] {
    EXPECT_EQ(attached.get("k"), "theirs");
    EXPECT_EQ(attached.command({"DBSIZE"}), ":2\r\n");
    EXPECT_TRUE(mentions(error_of([&] { attached.set("k", "mine"); }), "READONLY"));
    EXPECT_TRUE(mentions(error_of([&] { attached.incr("n"); }), "READONLY"));
  };
  expect_a_copy();
  ASSERT_TRUE(succeeded(run_tool({"upgrade", replica.store()})));
  ASSERT_TRUE(catches_up(replica, primary));
  EXPECT_EQ(primary.connect().info_number("sync_full"), 1);
  expect_a_copy();
  replica.stop();
  expect_a_copy();

  replica.start({"--replica-serve-stale-data", "no"});
  ASSERT_TRUE(catches_up(replica, primary));
  expect_a_copy();
  replica.stop();
  EXPECT_TRUE(mentions(error_of([&] { attached.get("k"); }), "MASTERDOWN"));
}

}  // namespace
}  // namespace shmdis::test

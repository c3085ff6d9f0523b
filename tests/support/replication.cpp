#include "tests/support/replication.h"

#include "tests/support/eventually.h"
#include "tests/support/samples.h"

namespace shmdis::test {
namespace {

Arguments joined(Arguments first, const Arguments& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

}  // namespace

Arguments primary_options(const Arguments& extra) {
  return joined({"--repl-diskless-sync-delay", "0", "--repl-backlog-size", "256mb", "--hz", "100"}, extra);
}

Arguments replica_options(const Server& primary, const Arguments& extra) {
  return joined({"--replicaof", "127.0.0.1", std::to_string(primary.port())}, extra);
}

testing::AssertionResult catches_up(const Server& replica, const Server& primary) {
  Client source = primary.connect();
  const int64_t offset = source.info_number("master_repl_offset");
  const bool caught_up = eventually([&] {
    const Reply role = replica.connect()("ROLE");
    return role.elements.size() == 5 && role[3] == "connected" && role[4].number() >= offset &&
           replica.connect().info("master_replid") == source.info("master_replid");
  });
  return testing::AssertionResult(caught_up) << replica.log();
}

testing::AssertionResult becomes_equal(const Server& replica, const Server& primary) {
  if (auto caught_up = catches_up(replica, primary); !caught_up) return caught_up;
  Client ours = replica.connect();
  Client theirs = primary.connect();
  const std::string difference = first_difference(describe_contents(ours), describe_contents(theirs));
  return testing::AssertionResult(difference.empty()) << difference;
}

}  // namespace shmdis::test

// shmdis follows real Redis and Valkey. Each family of commands is also followed, by compare_with_redis.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <csignal>
#include <thread>

#include "redis-compat/server_state.h"
#include "tests/support/assertions.h"
#include "tests/support/bulk.h"
#include "tests/support/eventually.h"
#include "tests/support/random.h"
#include "tests/support/replication.h"
#include "tests/support/samples.h"

namespace shmdis::test {
namespace {

bool link_is(const Server& replica, std::string_view status) {
  return eventually([&] { return replica.connect().info("master_link_status") == status; });
}

bool link_fails_with(const Server& replica, std::string_view cause) {
  return eventually([&] {
           return mentions(replica.connect()("INFO replication").text, cause) && mentions(replica.log(), cause);
         }) &&
         replica.connect().info("master_link_status") == "down";
}

// It is the only process that logs with this role.
pid_t link_of(const Server& replica) {
  const std::string log = replica.log();
  return std::stoi(log.substr(log.rfind('\n', log.rfind(":S ")) + 1));
}

// The parameter says whether the primary is Valkey.
class Replica : public testing::TestWithParam<bool> {
 protected:
  void SetUp() override {
    if (!(GetParam() ? Server::has_valkey() : Server::has_redis())) {
      GTEST_SKIP() << "set SHMDIS_TEST_REDIS and SHMDIS_TEST_VALKEY";
    }
    primary_.start();
    source_ = primary_.connect();
  }

  static Launch theirs(bool start = true) { return {.start = start, .redis = true, .valkey = GetParam()}; }
  int64_t full_syncs() { return source_.info_number("sync_full"); }

  Server primary_{primary_options({"--enable-debug-command", "yes"}), theirs(false)};
  Client source_ = primary_.connect();
};

INSTANTIATE_TEST_SUITE_P(, Replica, testing::Bool(), [](const auto& info) { return info.param ? "Valkey" : "Redis"; });

TEST_P(Replica, CopiesEveryTypeByEitherKindOfFullSync) {
  write_samples(source_, 600);
  write_expiring_fields(source_, 600);
  for (const char* diskless : {"yes", "no"}) {
    ASSERT_EQ(source_({"CONFIG", "SET", "repl-diskless-sync", diskless}), "OK");
    const Server replica;
    Client client = replica.connect();
    client("SET mine 1");
    EXPECT_EQ(client({"REPLICAOF", "127.0.0.1", primary_.port()}), "OK");
    EXPECT_TRUE(becomes_equal(replica, primary_));
    EXPECT_EQ(client({"SLAVEOF", "127.0.0.1", primary_.port()}), "OK Already connected to specified master");
  }
}

TEST_P(Replica, SaysWhatItIsAndRefusesWrites) {
  const Server replica(replica_options(primary_));
  ASSERT_TRUE(catches_up(replica, primary_));
  source_("SET k v");
  EXPECT_EQ(source_("WAIT 1 20000"), 1);
  EXPECT_TRUE(mentions(source_.info("slave0"), fmt::format("port={},state=online", replica.port())));
  Client client = replica.connect();
  EXPECT_EQ(client("GET k"), "v");
  EXPECT_EQ(client.info("role"), "slave");
  EXPECT_EQ(client("HELLO").field("role"), "replica");
  EXPECT_EQ(client("CONFIG GET replicaof")[1], fmt::format("127.0.0.1 {}", primary_.port()));
  for (const char* write : {"SET k w", "FLUSHALL", "LOCK.ACQUIRE lock 100", "BLPOP list 0"}) {
    EXPECT_EQ(client(write), "-READONLY You can't write against a read only replica.");
  }
  EXPECT_EQ(client({"EVAL", "return redis.call('GET', 'k')", 0}), "v");
  EXPECT_TRUE(client({"EVAL", "return redis.call('DEL', 'k')", 0}).is_error("READONLY"));
  EXPECT_TRUE(client({"EVAL", "#!lua\nreturn 1", 0}).is_error("READONLY"));
  EXPECT_TRUE(client.pipeline({"MULTI", "DEL k", "EXEC"})[2].is_error("EXECABORT"));
  EXPECT_TRUE(client("WAIT 0 0").is_error("ERR WAIT cannot be used with replica"));
  EXPECT_EQ(client("REPLICAOF host 70000"), "-ERR Invalid master port");
  EXPECT_EQ(client({"REPLICAOF", "", 1}), "-ERR Invalid master host");
}

TEST_P(Replica, FollowsFunctionsAndTheEffectsOfScripts) {
  const auto load = [&](const std::string& name) {
    const auto code = fmt::format(
        "#!lua name={0}\nredis.register_function{{function_name='{0}', flags={{'no-writes'}}, "
        "callback=function() return redis.call('GET', 'n') end}}",
        name);
    ASSERT_EQ(source_({"FUNCTION", "LOAD", code}), name);
  };
  load("early");
  const Server replica(replica_options(primary_));
  ASSERT_TRUE(catches_up(replica, primary_));
  load("late");
  source_({"EVAL", "redis.call('SET', 'n', math.random(1e6)); redis.call('SET', 'at', redis.call('TIME')[2])", 0});
  ASSERT_TRUE(becomes_equal(replica, primary_));
  for (const char* call : {"FCALL early 0", "FCALL late 0"}) EXPECT_EQ(replica.connect()(call), source_("GET n"));
}

TEST_P(Replica, PassesOnMessagesInvalidationsAndEntries) {
  const Server replica(replica_options(primary_));
  ASSERT_TRUE(catches_up(replica, primary_));
  Client subscriber = replica.connect();
  Client reader = replica.connect();
  Client watcher = replica.connect();
  subscriber.pipeline({"HELLO 3", "CLIENT TRACKING ON", "GET k", "SUBSCRIBE news"});
  watcher("WATCH k");
  reader.send("XREAD BLOCK 0 STREAMS stream 0");
  source_.pipeline({"PUBLISH news hello", "XADD stream 1-1 f v"});
  EXPECT_EQ(subscriber.read(), "[message, news, hello]");
  EXPECT_EQ(reader.read(), "[[stream, [[1-1, [f, v]]]]]");
  source_("SET k v");
  EXPECT_EQ(subscriber.read(), "[invalidate, [k]]");
  EXPECT_EQ(watcher.pipeline({"MULTI", "EXEC"})[1], "(nil)");
}

TEST_P(Replica, EndsEqualByPartialResyncsThoughKilledUnderLoad) {
  Server replica(replica_options(primary_));
  ASSERT_TRUE(catches_up(replica, primary_));
  std::jthread load([&](const std::stop_token& stop) {
    Client client = primary_.connect();
    for (Random random(1); !stop.stop_requested(); sleep_ms(1)) {
      std::vector<Command> commands = {{"SELECT", random.below(3)}};
      for (int count = 0; count < 60; ++count) commands.push_back({"INCR", fmt::format("n{}", random.below(20))});
      commands.insert(commands.end(), {"MULTI", "SELECT 0", "INCR left", "SELECT 1", "INCR right", "EXEC"});
      client.pipeline(commands);
    }
  });
  Random random(2);
  constexpr int kKills = 12;
  for (int kills = 0; kills < kKills; ++kills) {
    sleep_ms(random.below(20));
    const int64_t resyncs = source_.info_number("sync_partial_ok");
    if (kills % 3 == 2) {
      replica.kill_all();
      replica.start();
    } else {
      replica.kill_worker(link_of(replica));
      if (kills % 3 == 1) replica.kill_worker(replica.workers().front());
    }
    ASSERT_TRUE(eventually([&] { return source_.info_number("sync_partial_ok") > resyncs; })) << replica.log();
    ASSERT_TRUE(catches_up(replica, primary_));
    const Reply both = replica.connect().pipeline({"MULTI", "GET left", "SELECT 1", "GET right", "EXEC"}).back();
    EXPECT_EQ(both[0], both[2]);
  }
  load = {};
  EXPECT_TRUE(becomes_equal(replica, primary_));
  EXPECT_EQ(full_syncs(), 1);
  replica.stop();
  EXPECT_TRUE(succeeded(replica.check()));
}

TEST_P(Replica, LeavesExpiryToThePrimary) {
  source_("DEBUG SET-ACTIVE-EXPIRE 0");
  Server replica(replica_options(primary_));
  ASSERT_TRUE(catches_up(replica, primary_));
  source_.pipeline({"HSET h kept 1 saved 2", "HSET whole f 1", "MULTI", "SET saved 1 PX 50", "SET gone 1 PX 50",
                    "HPEXPIRE h 50 FIELDS 1 saved", "HPEXPIRE whole 50 FIELDS 1 f", "EXEC"});
  ASSERT_TRUE(catches_up(replica, primary_));
  sleep_ms(300);  // for housekeeping too
  Client client = replica.connect();
  EXPECT_EQ(client("MGET saved gone"), "[(nil), (nil)]");
  EXPECT_EQ(client("KEYS *e*d"), "[]");
  for (const char* read : {"HKEYS h", "HRANDFIELD h 5", "HRANDFIELD h -1"}) EXPECT_EQ(client(read), "[kept]");
  EXPECT_EQ(client.pipeline({"HGET h saved", "HLEN h", "HSCAN h 0", "EXISTS whole"}),
            replica.connect().pipeline({"GET missing", "EXISTS h", "HSCAN h 0 MATCH kept", "EXISTS missing"}));
  EXPECT_EQ(client("DBSIZE"), 4);
  source_("GET gone");
  EXPECT_TRUE(eventually([&] { return client("DBSIZE") == 3; }));

  // These reach the replica only when their first deadline has passed.
  ASSERT_EQ(client("SAVE"), "OK");
  replica.stop();
  source_.pipeline({"MULTI", "SET late 1 PX 20", "INCR late", "PERSIST late", "HSET g f 1", "HPEXPIRE g 20 FIELDS 1 f",
                    "HINCRBY g f 1", "HPERSIST g FIELDS 1 f", "EXEC"});
  sleep_ms(30);
  ASSERT_TRUE(succeeded(run_tool({"destroy", replica.store()})));
  replica.start();
  ASSERT_TRUE(catches_up(replica, primary_));
  client = replica.connect();
  EXPECT_EQ(client("GET late"), "2");
  EXPECT_EQ(client("HGET g f"), "2");
  EXPECT_EQ(client("DBSIZE"), 5) << "the snapshot has the expired keys";
  EXPECT_EQ(full_syncs(), 1) << "and the position";

  ASSERT_EQ(client("CONFIG SET replica-read-only no"), "OK");
  EXPECT_EQ(client("INCR saved"), 1);
  EXPECT_EQ(client.pipeline({"MULTI", "HSET whole g 1", "EXEC", "HKEYS whole"}).back(), "[g]");
  replica.stop();
  EXPECT_TRUE(succeeded(replica.check()));
}

TEST_P(Replica, FollowsAPrimaryThatIsPromotedUnderANewId) {
  const Server successor(primary_options(replica_options(primary_)), theirs());
  const Server replica(replica_options(primary_));
  source_.pipeline({"SELECT 3", "INCR n"});
  ASSERT_TRUE(catches_up(replica, primary_) && catches_up(successor, primary_));
  Client next = successor.connect();
  next.pipeline({"REPLICAOF NO ONE", "SELECT 3", "INCR n"});
  ASSERT_EQ(replica.connect()({"REPLICAOF", "127.0.0.1", successor.port()}), "OK");
  EXPECT_TRUE(becomes_equal(replica, successor));
  EXPECT_EQ(next.info_number("sync_full"), 0);
}

TEST_P(Replica, LogsInAndSaysWhyItCannot) {
  source_.pipeline({"ACL SETUSER follower on >secret +psync +replconf", "CONFIG SET requirepass other", "SET k v"});
  const Server replica(replica_options(primary_, {"--replica-serve-stale-data", "no"}));
  EXPECT_TRUE(link_fails_with(replica, "NOAUTH"));
  Client client = replica.connect();
  EXPECT_TRUE(client("GET k").is_error("MASTERDOWN"));
  client("CONFIG SET masterauth secret");
  EXPECT_TRUE(link_fails_with(replica, "WRONGPASS"));
  client("CONFIG SET masteruser follower");
  ASSERT_TRUE(link_is(replica, "up"));
  EXPECT_EQ(client("GET k"), "v");
  EXPECT_FALSE(mentions(replica.log(), "secret"));
}

TEST_P(Replica, GivesUpOnASilentPrimaryAndComesBack) {
  const Server replica(replica_options(primary_));
  ASSERT_TRUE(catches_up(replica, primary_));
  kill(primary_.pid(), SIGSTOP);
  replica.connect()("CONFIG SET repl-timeout 1");
  EXPECT_TRUE(link_fails_with(replica, "repl-timeout"));
  replica.connect()("CONFIG SET repl-timeout 60");
  kill(primary_.pid(), SIGCONT);
  source_("SET k v");
  EXPECT_TRUE(becomes_equal(replica, primary_));
}

TEST_P(Replica, StopsAtACommandThatItCannotApply) {
  const Server replica(replica_options(primary_, {"--databases", "4"}));
  ASSERT_TRUE(catches_up(replica, primary_));
  source_.pipeline(
      {"SET before 1", "MULTI", "SET within 1", "SELECT 9", "SET far 1", "EXEC", "SELECT 0", "SET after 1"});
  EXPECT_TRUE(link_fails_with(replica, "cannot apply SELECT"));
  EXPECT_EQ(replica.connect()("KEYS *"), "[before]");
  if (GetParam()) return;

  source_("FLUSHALL");
  const Server second(replica_options(primary_));
  ASSERT_TRUE(catches_up(second, primary_));
  source_.pipeline({"SET before 1", "ARSET array 0 x", "SET after 1"});
  EXPECT_TRUE(link_fails_with(second, "no such command"));
  EXPECT_EQ(second.connect()("KEYS *"), "[before]");
}

TEST_P(Replica, EvictsNothingAndWaitsForMemory) {
  const Server replica(replica_options(
      primary_, {"--maxmemory", "2mb", "--maxmemory-policy", "allkeys-lru", "--replica-ignore-maxmemory", "no"}));
  ASSERT_TRUE(catches_up(replica, primary_));
  ASSERT_EQ(fill(source_, "k", 3000, std::string(1000, 'v')), "OK");
  EXPECT_TRUE(link_fails_with(replica, "no memory"));
  Client client = replica.connect();
  EXPECT_EQ(client.info_number("evicted_keys"), 0);
  client("CONFIG SET replica-ignore-maxmemory yes");
  EXPECT_TRUE(catches_up(replica, primary_));
  EXPECT_EQ(client("DBSIZE"), 3000);
  EXPECT_EQ(full_syncs(), 1);
}

TEST_P(Replica, NeverServesOrSavesPartOfAFullSync) {
  source_.pipeline({"SET k v", "SELECT 9", "SET far 1"});
  Server replica({"--databases", "4", "--save", "3600 1"});
  Client client = replica.connect();
  client.pipeline({"SET mine 1", "SAVE", {"REPLICAOF", "127.0.0.1", primary_.port()}});
  ASSERT_TRUE(link_fails_with(replica, "database 9"));
  EXPECT_TRUE(client("GET k").is_error("LOADING"));
  EXPECT_EQ(client.info_number("loading"), 1);
  replica.stop();
  primary_.stop();
  replica.start();
  EXPECT_EQ(replica.connect()("KEYS *"), "[mine]");
}

TEST_P(Replica, RecoversFromKillsDuringAFullSync) {
  constexpr int kKeys = 200'000;
  source_({"DEBUG", "POPULATE", kKeys});
  Server replica;
  Client client = replica.connect();
  client({"REPLICAOF", "127.0.0.1", primary_.port()});
  // On a busy machine the load may be over before it is seen.
  while (client.info("loading") == "0" && client.info("master_link_status") == "down") continue;
  replica.kill_worker(link_of(replica));
  EXPECT_TRUE(eventually([&] {
    const Reply size = client("DBSIZE");
    EXPECT_TRUE(size == kKeys || size.is_error("LOADING")) << size;
    return size == kKeys;
  }));
}

TEST_P(Replica, SyncsAgainIfKilledAfterItHadLoadedAllButNotSaidSo) {
  source_("SET k v");
  Server replica(replica_options(primary_));
  ASSERT_TRUE(catches_up(replica, primary_));
  ASSERT_TRUE(link_is(replica, "up"));
  {
    const shm::Segment segment(replica.store(), shm::Segment::Mode::open);
    const auto transaction = shm::Transaction::claim_any(segment, compat::kFirstGuestSlot);
    const auto& link = transaction->at<compat::ServerState>(partition::find_catalog(*transaction)->server).link;
    transaction->commit();
    const pid_t process = link_of(replica);
    kill(process, SIGSTOP);
    link.phase = compat::LinkState::Phase::loading;
    link.incomplete = true;
    replica.kill_worker(process);
  }
  EXPECT_TRUE(eventually([&] { return full_syncs() == 2; })) << replica.log();
  EXPECT_TRUE(eventually([&] { return replica.connect()("GET k") == "v"; }));
}

TEST_P(Replica, CompletesALiveMigration) {
  write_samples(source_, 100);
  Server replica(replica_options(primary_));
  ASSERT_TRUE(catches_up(replica, primary_));
  source_.pipeline({"SELECT 0", "SET visits 41", "CLIENT PAUSE 60000 WRITE"});
  ASSERT_TRUE(becomes_equal(replica, primary_));
  Client client = replica.connect();
  ASSERT_EQ(client("REPLICAOF NO ONE"), "OK");
  source_.pipeline({"CLIENT UNPAUSE", "SET visits 0"});
  EXPECT_EQ(client("INCR visits"), 42);
  EXPECT_EQ(client("ROLE"), "[master, 0, []]");
  EXPECT_TRUE(eventually([&] { return source_.info("connected_slaves") == "0"; }));
  client("SET brief 1 PX 1");
  EXPECT_TRUE(eventually([&] { return client.info_number("expired_keys") == 1; }));

  // The configuration still names the primary.
  replica.kill_all();
  replica.start();
  EXPECT_EQ(replica.connect()("INCR visits"), 43);
  EXPECT_TRUE(mentions(replica.log(), "REPLICAOF command still holds"));
}

}  // namespace
}  // namespace shmdis::test

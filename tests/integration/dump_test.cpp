// DUMP, RESTORE and MIGRATE.
#include <gtest/gtest.h>

#include "tests/support/assertions.h"
#include "tests/support/eventually.h"
#include "tests/support/random.h"
#include "tests/support/samples.h"
#include "tests/support/server.h"

namespace shmdis::test {
namespace {

using namespace std::string_literals;

constexpr size_t kFooterBytes = 10;

// With no checksum, so that the value itself is examined.
std::string payload_of(const std::string& value) { return value + "\x0e\x00"s + std::string(8, '\0'); }

TEST(Restore, TakesItsOptions) {
  Server server;
  Client client = server.connect();
  client("SET key value");
  const std::string payload = client("DUMP key").text;
  EXPECT_EQ(client("DUMP missing"), "(nil)");
  EXPECT_EQ(client({"RESTORE", "key", 0, payload}), "-BUSYKEY Target key name already exists.");
  EXPECT_EQ(client({"RESTORE", "new", -1, payload}), "-ERR Invalid TTL value, must be >= 0");
  EXPECT_EQ(client({"RESTORE", "new", 0, payload, "FREQ", 1, "IDLETIME", 1}), "-ERR syntax error");
  EXPECT_EQ(client({"RESTORE", "new", 0, "X" + payload}), "-ERR DUMP payload version or checksum are wrong");
  EXPECT_EQ(client({"RESTORE", "new", 900'000, payload, "IDLETIME", 77}), "OK");
  EXPECT_GE(client("OBJECT IDLETIME new").number(), 77);
  EXPECT_GT(client("TTL new").number(), 800);
  EXPECT_EQ(client({"RESTORE", "key", 1, payload, "ABSTTL", "REPLACE"}), "OK");
  EXPECT_EQ(client("KEYS *"), "[new]");
}

TEST(Restore, ReadsTheOldestForms) {
  Server server;
  Client client = server.connect();
  EXPECT_EQ(client({"RESTORE", "zipmap", 0, payload_of("\x09\x08\x01\x01k\x01\x01v-\xff")}), "OK");
  EXPECT_EQ(client("HGETALL zipmap"), "[k, v]");
  EXPECT_EQ(client({"RESTORE", "scores", 0,
                    payload_of("\x03\x02\x01x\x03"
                               "1.5\x01y\xff")}),
            "OK");
  EXPECT_EQ(client("ZRANGE scores 0 -1 WITHSCORES"), "[y, -inf, x, 1.5]");
}

TEST(Restore, NamesWhatIsWrongAndKeepsTheOldValue) {
  const std::pair<std::string, std::string> cases[] = {
      {"\x02\x02\x01x\x01x", "member twice"},
      {"\x04\x02\x01k\x01v\x01k\x01w", "field twice"},
      {"\x03\x02\x01x\x01"
       "1\x01x\x01"
       "2",
       "member twice"},
      {"\x05\x01\x01x\0\0\0\0\0\0\xf8\x7f"s, "not a number"},
      {"\x01\x00"s, "empty"},
      {"\x01\x81\x7f\xff\xff\xff\xff\xff\xff\xff\x01x", "ends too soon"},
      {"\x00\xc3\x02\x80\xff\xff\xff\xff\x00x"s, "impossible length"},
      {"\x0b\x0a\x02\0\0\0\xff\xff\xff\xff\x01\0"s, "wrong size"},
      {"\x10\x09\x09\0\0\0\x01\0\x01\x01\xff"s, "no value"},
      {"\x14\x09\x09\0\0\0\x02\0\x01\x01\xff"s, "wrong count"},
      {"\x63\x01x", "type 99"},
  };
  Server server;
  Client client = server.connect();
  client("SET key old");
  for (const auto& [value, cause] : cases) {
    const Reply reply = client({"RESTORE", "key", 0, payload_of(value), "REPLACE"});
    EXPECT_TRUE(reply.is_error("ERR Bad data format"));
    EXPECT_TRUE(mentions(reply.text, cause));
  }
  EXPECT_EQ(client("GET key"), "old");
}

TEST(Restore, SurvivesAnyDamage) {
  Server server({"--rdbcompression", "no"});
  Client client = server.connect();
  write_samples(client, 0);
  write_expiring_fields(client, 9);
  write_redis_stream(client);
  Random random(1);
  for (const std::string key : {"small:list", "small:set", "small:zset", "small:fields", "small:stream", "jobs"}) {
    std::string value = client({"DUMP", key}).text;
    value.resize(value.size() - kFooterBytes);
    std::vector<Command> cut;
    std::vector<Command> changed;
    for (size_t place = 0; place < value.size(); ++place) {
      cut.push_back({"RESTORE", "cut", 0, payload_of(value.substr(0, place))});
      for (const int byte : {0, 0xff, value[place] + 1, random.below(256)}) {
        std::string damaged = value;
        damaged[place] = static_cast<char>(byte);
        const std::string name = key + std::to_string(changed.size());
        changed.insert(changed.end(), {{"RESTORE", name, 0, payload_of(damaged)}, {"DUMP", name}});
      }
    }
    for (const Reply& reply : client.pipeline(cut)) ASSERT_TRUE(reply.is_error("ERR Bad data format")) << key;
    ASSERT_FALSE(client.pipeline(changed).back().is_closed());
  }
  EXPECT_TRUE(succeeded(server.check()));
}

class Migrate : public testing::Test {
 protected:
  Command migrate(const Command& options, int timeout_ms = 20'000) const {
    Command command{"MIGRATE", "127.0.0.1", target_.port(), "", 3, timeout_ms};
    command.words.insert(command.words.end(), options.words.begin(), options.words.end());
    return command;
  }

  Server source_;
  Server target_;
  Client here_ = source_.connect();
  Client there_ = target_.connect();
};

TEST_F(Migrate, DeletesOnlyWhatTheTargetTook) {
  here_("MSET a 1 b 2 c 3");
  there_.pipeline({"SELECT 3", "SET b theirs"});
  EXPECT_EQ(here_(migrate("KEYS missing")), "NOKEY");
  EXPECT_TRUE(here_(migrate("KEYS a b")).is_error("ERR Target instance replied with error: BUSYKEY"));
  EXPECT_EQ(here_("MGET a b"), "[(nil), 2]");
  EXPECT_EQ(here_(migrate("COPY REPLACE KEYS b")), "OK");
  EXPECT_EQ(here_("GET b"), "2");
  there_("CONFIG SET requirepass keys");
  EXPECT_TRUE(mentions(here_(migrate("AUTH wrong KEYS c")).text, "WRONGPASS"));
  EXPECT_EQ(here_(migrate("AUTH2 default keys REPLACE KEYS c")), "OK");
  EXPECT_EQ(there_("MGET a b c"), "[1, 2, 3]");
  EXPECT_EQ(here_("KEYS *"), "[b]");
  EXPECT_EQ(here_.info("migrate_cached_sockets"), "1");
  EXPECT_TRUE(here_.pipeline({"MULTI", migrate("KEYS b"), "EXEC"}).back()[0].is_error("ERR MIGRATE cannot run"));
}

TEST_F(Migrate, ASilentOrAbsentTargetLosesNothing) {
  here_("SET key value");
  there_("CLIENT PAUSE 60000 WRITE");
  EXPECT_EQ(here_(migrate("KEYS key", 30)), "-IOERR error or timeout reading to target instance");
  target_.stop();
  EXPECT_TRUE(here_(migrate("KEYS key")).is_error("IOERR "));
  EXPECT_EQ(here_("APPEND key s"), 6);
}

TEST_F(Migrate, ReadersGoOnAndWritersFollowIt) {
  here_.pipeline({"RPUSH {a}list early", "XADD {a}stream 1-1 f v", "XGROUP CREATE {a}stream group 0"});
  there_.pipeline({"SELECT 3", "CLIENT PAUSE 60000 WRITE"});
  here_.send(migrate("KEYS {a}list {a}stream"));
  ASSERT_TRUE(eventually([&] { return there_.info("blocked_clients") == "1"; }));
  std::vector<Client> clients = source_.connect_to_each_worker();
  for (Client& client : clients) {
    EXPECT_EQ(client("LRANGE {a}list 0 -1"), "[early]");
    EXPECT_EQ(client("SET {a}neighbour 1"), "OK");
  }
  clients[0].send("RPUSH {a}list late");
  clients[1].send("XREADGROUP GROUP group ann STREAMS {a}stream >");
  sleep_ms(20);
  there_("CLIENT UNPAUSE");
  EXPECT_EQ(here_.read(), "OK");
  EXPECT_EQ(clients[0].read(), 1);
  EXPECT_TRUE(clients[1].read().is_error("NOGROUP "));
  EXPECT_EQ(here_("LRANGE {a}list 0 -1"), "[late]");
  EXPECT_EQ(there_("LRANGE {a}list 0 -1"), "[early]");
}

TEST_F(Migrate, ItsKeysStayIfItsWorkerDies) {
  here_("SET key value");
  there_("CLIENT PAUSE 60000 WRITE");
  here_.send(migrate("KEYS key"));
  ASSERT_TRUE(eventually([&] { return there_.info("blocked_clients") == "1"; }));
  for (const pid_t worker : source_.workers()) source_.kill_worker(worker);
  EXPECT_TRUE(eventually([&] { return source_.connect()("APPEND key s") == 6; }));
}

}  // namespace
}  // namespace shmdis::test

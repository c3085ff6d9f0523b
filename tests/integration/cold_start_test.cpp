// Starting from a snapshot, and refusing to.
#include <gtest/gtest.h>

#include <filesystem>

#include "tests/support/assertions.h"
#include "tests/support/bulk.h"
#include "tests/support/eventually.h"
#include "tests/support/samples.h"
#include "tests/support/server.h"

namespace shmdis::test {
namespace {

using namespace std::string_literals;

void lose_store(Server& server) {
  server.stop();
  ASSERT_TRUE(succeeded(run_tool({"destroy", server.store()})));
}

// With no checksum.
std::string file_of(const std::string& records) { return "REDIS0011" + records + "\xff" + std::string(8, '\0'); }

TEST(ColdStart, BringsBackEveryType) {
  Server server({"--save", "3600 1", "--maxmemory-policy", "allkeys-lru"});
  Client client = server.connect();
  write_samples(client, 2500);
  write_expiring_fields(client, 2500);
  write_redis_stream(client);
  const Contents expected = describe_contents(client);
  ASSERT_EQ(client({"RESTORE", "bits", 0, client("DUMP bits").text, "REPLACE", "IDLETIME", 5000}), "OK");
  lose_store(server);
  server.start({"--partitions", "3"});
  client = server.connect();
  EXPECT_GE(client("OBJECT IDLETIME bits").number(), 4999);
  EXPECT_EQ(first_difference(describe_contents(client), expected), "");
  EXPECT_EQ(client.info_number("rdb_last_load_keys_loaded"), expected.size());
  EXPECT_EQ(client.info("rdb_changes_since_last_save"), "0");
  EXPECT_TRUE(succeeded(server.check()));
}

TEST(ColdStart, KeepsDictionariesAsAWarmStartDoes) {
  Server server({"--save", "3600 1", "--dict", "cache", "2mb", "allkeys-lru"});
  Client client = server.connect();
  ASSERT_EQ(client("DICT.CREATE locks 1mb noeviction DB 2"), "OK");
  ASSERT_EQ(client("SELECT cache"), "OK");
  ASSERT_EQ(fill(client, "key", 30'000, std::string(100, 'v')), "OK");
  const int64_t keys = client("DBSIZE").number();
  client("SELECT locks");
  ASSERT_EQ(client({"PARTITION.RANGES", R"({"rules": [{"prefix": "a", "to": 9, "partition": 2}]})"}), "OK");
  const Reply ranges = client("PARTITION.INFO");
  const Reply lines = client("CONFIG GET dict");
  lose_store(server);
  server.start();
  client = server.connect();
  EXPECT_EQ(client("CONFIG GET dict"), lines);
  EXPECT_EQ(client.pipeline({"SELECT locks", "PARTITION.INFO"}).back(), ranges);
  EXPECT_EQ(client.info_number("rdb_last_load_keys_loaded"), keys);
  EXPECT_EQ(client.pipeline({"SELECT cache", "EXISTS key29999"}).back(), 1);
  EXPECT_TRUE(succeeded(server.check()));
}

TEST(ColdStart, ABadFileIsNamedAndLeavesNothing) {
  Server server;
  Client client = server.connect();
  write_samples(client, 10);
  ASSERT_EQ(client("SAVE"), "OK");
  lose_store(server);
  const std::string good = read_file(server.path("dump.rdb"));
  std::string flipped = good;
  flipped[good.size() / 2] ^= 1;
  const std::string key = "\x00\x01k\x01v"s;
  const std::pair<std::string, std::string> cases[] = {
      {"", "does not start as an RDB file"},
      {good.substr(0, 9), "cut short"},
      {good.substr(0, good.size() - 1), "cut short"},
      {flipped, "checksum"},
      {"REDIS0099" + good.substr(9), "version 99"},
      {file_of(key + key), "twice"},
      {file_of(key + "\x00\x01j\x05v"s), "ends too soon"},
      {file_of(key + "\xfe\x20" + key), "database 32"},
      {file_of(key + "\x1c\x03odd"), "in the key 'odd'"},
      {file_of(key + "\x07\x01m\x81\x45\xe2\x52\x38\xdf\x91\x2c\x03"), "ReJSON-RL"},
  };
  for (const auto& [bytes, cause] : cases) {
    write_file(server.path("dump.rdb"), bytes);
    EXPECT_TRUE(refused(run(server.command_line()), {server.path("dump.rdb"), cause}));
    EXPECT_EQ(read_file(server.path("dump.rdb")), bytes);
  }
  std::filesystem::remove(server.path("dump.rdb"));
  server.start();
  EXPECT_EQ(server.connect()("DBSIZE"), 0);
}

TEST(ColdStart, LeavesOutWhatHasExpiredAndAModulesOwnState) {
  Server server({}, {.start = false});
  const std::string module_state = "\xf7\x81\x45\xe2\x52\x38\xdf\x91\x2c\x03\x02\x01\x05\x01x\x00"s;
  write_file(server.path("dump.rdb"), file_of(module_state + "\xfd\x01\x00\x00\x00\x00\x03old\x01v\x00\x01k\x01v"s));
  server.start();
  EXPECT_EQ(server.connect()("KEYS *"), "[k]");
  EXPECT_EQ(server.connect().info("rdb_last_load_keys_expired"), "1");
  EXPECT_TRUE(mentions(server.log(), "module 'ReJSON-RL'"));
}

TEST(ColdStart, AKillHalfWayLeavesNoStoreThatLooksWhole) {
  constexpr int kKeys = 200'000;
  Server server({}, {.start = false});
  std::string records;
  for (int index = 0; index < kKeys; ++index)
    records += "\x00\xc2"s + std::string(reinterpret_cast<char*>(&index), 4) + "\x3f" + std::string(63, 'v');
  write_file(server.path("dump.rdb"), file_of(records));
  {
    const Process loading(server.command_line(), server.path("first output"));
    std::error_code missing;
    ASSERT_TRUE(eventually(
        [&] { return std::filesystem::file_size(server.store() + "/data", missing) > 3 << 20 && !missing; }));
  }
  server.start();
  EXPECT_EQ(server.connect()("DBSIZE"), kKeys);
  EXPECT_TRUE(succeeded(server.check()));
}

TEST(WarmStart, UsesTheStoreUnlessTheFileWasReplaced) {
  Server server;
  const std::string file = server.path("dump.rdb");
  server.connect().pipeline({"SET key backup", "SAVE"});
  const std::string backup = read_file(file);
  server.connect().pipeline({"SET key saved", "SAVE", "SET key latest"});
  server.kill_all();
  server.start();
  EXPECT_EQ(server.connect()("GET key"), "latest");
  server.stop();

  write_file(file, backup);
  EXPECT_TRUE(refused(run(server.command_line()), {"shmdis destroy " + server.store(), "move " + file}));
  std::filesystem::remove(file);
  server.start();
  EXPECT_EQ(server.connect()("GET key"), "latest");

  write_file(file, backup);
  lose_store(server);
  server.start();
  EXPECT_EQ(server.connect()("GETDEL key"), "backup");
  server.stop();
  server.start();
  EXPECT_EQ(server.connect()("DBSIZE"), 0);

  // An empty store has nothing to lose.
  server.stop();
  write_file(file, file_of("\x00\x03key\x07outside"s));
  server.start();
  EXPECT_EQ(server.connect()("GET key"), "outside");
}

}  // namespace
}  // namespace shmdis::test

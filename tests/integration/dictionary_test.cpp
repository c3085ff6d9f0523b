#include <fmt/core.h>

#include "partition/access.h"
#include "tests/support/assertions.h"
#include "tests/support/bulk.h"
#include "tests/support/eventually.h"
#include "tests/support/recipe.h"
#include "tests/support/server.h"

namespace shmdis::test {
namespace {

const Arguments kCacheAndLocks = {"--dict", "cache 2mb allkeys-lru db 1", "--dict", "locks 1mb noeviction db 2"};

std::int64_t figure(Client& client, const char* dictionary, const char* name) {
  return client({"DICT.INFO", dictionary}).field(name).number();
}

Client connect_to(const Server& server, const char* database) {
  Client client = server.connect();
  EXPECT_EQ(client({"SELECT", database}), "OK");
  return client;
}

TEST(Dictionaries, FloodingOrFlushingOneLeavesTheOthersAlone) {
  Server server(kCacheAndLocks);
  Client cache = connect_to(server, "cache");
  Client locks = connect_to(server, "2");
  Client plain = server.connect();
  ASSERT_EQ(locks("SET lock me NX PX 100000"), "OK");
  ASSERT_EQ(plain("SET kept 1"), "OK");
  ASSERT_EQ(cache("SET oldest v"), "OK");
  sleep_ms(2 * partition::kAccessTickMs);
  EXPECT_EQ(fill(cache, "page:", 10'000, std::string(1000, 'v')), "OK");
  EXPECT_EQ(cache("GET oldest"), "(nil)");
  EXPECT_EQ(cache("STRLEN page:9999"), 1000);

  const Reply info = plain("DICT.INFO cache");
  EXPECT_EQ(info.field("policy"), "allkeys-lru");
  EXPECT_EQ(info.field("capacity"), 2 << 20);
  EXPECT_EQ(info.field("used").number() + info.field("free").number(), 2 << 20);
  EXPECT_EQ(info.field("keys").number() + info.field("evicted").number(), 10'001);
  EXPECT_EQ(info.field("hits"), 1);
  EXPECT_EQ(info.field("misses"), 1);
  EXPECT_EQ(figure(plain, "locks", "evicted"), 0);
  EXPECT_EQ(cache.info("maxmemory_policy"), "allkeys-lru");
  EXPECT_EQ(cache.info_number("maxmemory"), 2 << 20);
  EXPECT_EQ(plain.info("maxmemory_policy"), "noeviction");

  EXPECT_EQ(cache("FLUSHDB"), "OK");
  EXPECT_EQ(figure(plain, "cache", "free"), 2 << 20);
  EXPECT_EQ(locks("GET lock"), "me");
  EXPECT_GT(fill_until_full(locks, "held:", std::string(5000, 'v')), 150);
  EXPECT_EQ(plain({"SET", "more", std::string(100'000, 'v')}), "OK");
  EXPECT_EQ(plain("FLUSHALL"), "OK");
  EXPECT_EQ(figure(plain, "locks", "keys"), 0);
  EXPECT_EQ(plain("DICT.LIST"), "[cache, locks]");
  EXPECT_TRUE(succeeded(server.check()));
}

TEST(Dictionaries, AMegabyteHoldsSixteenThousandCountersWithDeadlines) {
  Server server(kCacheAndLocks);
  Client client = connect_to(server, "locks");
  std::vector<Command> commands;
  for (int index = 0; index < 16'000; ++index) {
    const std::string key = fmt::format("limit:203.0.{}.{}", index / 256, index % 256);
    commands.insert(commands.end(), {{"INCRBY", key, 1000}, {"EXPIRE", key, 600}});
  }
  for (const Reply& reply : client.pipeline(commands)) ASSERT_FALSE(reply.is_error()) << reply;
  EXPECT_EQ(client("DBSIZE"), 16'000);
}

TEST(Dictionaries, AreMadeResizedAndDroppedWhileServing) {
  Server server;
  std::vector<Client> clients = server.connect_to_each_worker();
  Client& admin = clients[0];
  Client& user = clients[1];
  ASSERT_EQ(user("SELECT 15"), "OK");
  ASSERT_EQ(user("GET early"), "(nil)");
  ASSERT_EQ(admin({"DICT.CREATE", "a \"<b>\"", "1mb", "NOEVICTION"}), "OK");
  ASSERT_EQ(admin("DICT.CREATE jobs 1mb noeviction DB 3"), "OK");
  EXPECT_EQ(user("DICT.LIST"), "[jobs, a \"<b>\"]");
  EXPECT_EQ(figure(user, "a \"<b>\"", "misses"), 0);
  EXPECT_EQ(user.info_number("maxmemory"), 1 << 20);

  ASSERT_EQ(user("SELECT jobs"), "OK");
  const std::string value(5000, 'v');
  const int count = fill_until_full(user, "job:", value);
  EXPECT_TRUE(mentions(admin("DICT.RESIZE jobs 512kb").text, "cannot fit"));
  ASSERT_EQ(admin("DICT.RESIZE jobs 2mb"), "OK");
  EXPECT_GT(fill_until_full(user, "more:", value), count * 9 / 10);
  ASSERT_EQ(admin("DICT.RESIZE jobs 512kb allkeys-random"), "OK");
  EXPECT_TRUE(eventually([&] { return figure(admin, "jobs", "used") <= 512 << 10; }));
  EXPECT_TRUE(succeeded(server.check()));

  ASSERT_EQ(admin("DICT.DROP jobs"), "OK");
  EXPECT_EQ(user("DBSIZE"), 0);
  EXPECT_EQ(user({"SET", "large", std::string(1 << 20, 'v')}), "OK");
  EXPECT_EQ(user("SELECT jobs"), "-ERR value is not an integer or out of range");
  EXPECT_TRUE(succeeded(server.check()));
}

TEST(Dictionaries, BadRequestsAreRefusedWithTheReason) {
  Server server(kCacheAndLocks);
  Client client = server.connect();
  ASSERT_EQ(client("SET taken 1"), "OK");
  const std::pair<const char*, const char*> refusals[] = {
      {"DICT.CREATE cache 1mb noeviction", "named 'cache' already"},
      {"DICT.CREATE x 1mb noeviction DB 1", "the dictionary 'cache' already"},
      {"DICT.CREATE x 1mb noeviction DB 0", "not empty"},
      {"DICT.CREATE x 1mb noeviction DB 16", "out of range"},
      {"DICT.CREATE x 1mb lru", "must be one of"},
      {"DICT.CREATE x 1kb noeviction", "from 64kb"},
      {"DICT.CREATE x 2000gb noeviction", "the store can hold"},
      {"DICT.CREATE 7 1mb noeviction", "cannot be a number"},
      {"DICT.RESIZE cache 2000gb", "the store can hold"},
      {"DICT.INFO x", "no such dictionary"},
      {"DICT.DROP x", "no such dictionary"},
      {"DICT.SWEEP cache -1", "must be positive"},
  };
  for (const auto& [command, reason] : refusals) EXPECT_TRUE(mentions(client(command).text, reason));
  EXPECT_EQ(client("DICT.LIST"), "[cache, locks]");
  EXPECT_EQ(figure(client, "cache", "capacity"), 2 << 20);
  EXPECT_TRUE(succeeded(server.check()));
}

TEST(Dictionaries, SweepFreesExpiredKeysAtOnce) {
  Server server(kCacheAndLocks);
  Client client = connect_to(server, "cache");
  ASSERT_EQ(client("SET lasting v EX 1000"), "OK");
  // The housekeepers may get there first.
  std::int64_t written = 0;
  EXPECT_TRUE(eventually([&] {
    EXPECT_EQ(fill(client, fmt::format("brief:{}:", written), 100, "v", 5), "OK");
    written += 100;
    sleep_ms(10);
    const Reply replies =
        client.pipeline({"MULTI", "DICT.SWEEP cache 10", "DICT.SWEEP cache", "DBSIZE", "EXEC"}).back();
    EXPECT_EQ(replies[2], 1);
    return replies == "[10, 90, 1]";
  }));
  EXPECT_EQ(figure(client, "cache", "expired"), written);
}

TEST(Dictionaries, KeysPassBetweenThemWithinTheirBudgets) {
  Server server(kCacheAndLocks);
  Client plain = server.connect();
  Client cache = connect_to(server, "cache");
  const std::string value(300'000, 'v');
  ASSERT_EQ(fill(cache, "page:", 3000, std::string(1000, 'v')), "OK");
  ASSERT_EQ(fill(plain, "large:", 5, value), "OK");
  EXPECT_EQ(plain("COPY large:0 copy DB cache"), 1);
  EXPECT_EQ(cache("GET copy"), value);
  for (const char* key : {"large:0", "large:1", "large:2"}) EXPECT_EQ(plain({"MOVE", key, "locks"}), 1);
  EXPECT_TRUE(plain("MOVE large:3 locks").is_error("OOM"));
  EXPECT_EQ(plain("DBSIZE"), 2);

  EXPECT_TRUE(mentions(plain("SWAPDB cache locks").text, "do not fit"));
  const Reply cached = cache("DBSIZE");
  EXPECT_EQ(plain("SWAPDB 0 cache"), "OK");
  EXPECT_EQ(plain("DBSIZE"), cached);
  EXPECT_EQ(cache("GET large:4"), value);
  EXPECT_GT(figure(plain, "cache", "free"), 1 << 20);
  EXPECT_TRUE(succeeded(server.check()));
}

class Restarts : public testing::Test {
 protected:
  void restart(const Arguments& options) {
    server_.stop();
    server_.start(options);
  }
  Outcome try_to_start(const Arguments& options) const { return run(server_.command_line(options)); }
  Reply ask(const char* database, const Command& command) const { return connect_to(server_, database)(command); }

  Server server_{{}, {.start = false}};
};

TEST_F(Restarts, ApplyChangedLinesAndKeepLiveChanges) {
  server_.start({"--dict", "cache 2mb allkeys-lru"});
  ASSERT_EQ(ask("cache", "SET k cached"), "OK");
  ASSERT_EQ(ask("4", "SET k adopted"), "OK");
  ASSERT_EQ(ask("0", "DICT.RESIZE cache 3mb"), "OK");
  ASSERT_EQ(ask("0", "DICT.CREATE live 1mb noeviction"), "OK");
  server_.kill_all();
  server_.start({"--dict", "cache 2mb allkeys-lru"});
  EXPECT_EQ(ask("0", "DICT.INFO cache").field("capacity"), 3 << 20);
  EXPECT_EQ(ask("0", "DICT.LIST"), "[live, cache]");

  restart({"--dict", "cache 1mb allkeys-lfu", "--dict", "old 1mb noeviction db 4"});
  EXPECT_EQ(ask("0", "DICT.INFO cache").field("capacity"), 1 << 20);
  EXPECT_EQ(ask("0", "DICT.INFO cache").field("policy"), "allkeys-lfu");
  EXPECT_EQ(ask("cache", "GETDEL k"), "cached");
  restart({"--dict", "renamed 1mb noeviction db 4"});
  EXPECT_EQ(ask("renamed", "GET k"), "adopted");
  EXPECT_EQ(ask("0", "DICT.LIST"), "[renamed, live]");
  EXPECT_TRUE(mentions(server_.log(), "Removed the empty dictionary 'cache'"));
  EXPECT_TRUE(succeeded(server_.check()));
}

TEST_F(Restarts, RefuseWhatWouldLoseData) {
  server_.start(kCacheAndLocks);
  ASSERT_EQ(ask("locks", {"SET", "k", std::string(500'000, 'v')}), "OK");
  server_.stop();
  EXPECT_TRUE(refused(try_to_start({}), {"'locks' has 1 keys", "DICT.DROP"}));
  EXPECT_TRUE(refused(try_to_start({"--dict", "locks 1mb noeviction db 3"}), {"'locks' has 1 keys"}));
  EXPECT_TRUE(refused(try_to_start({"--dict", "locks 256kb noeviction"}), {"dict locks", "cannot fit"}));
  EXPECT_TRUE(refused(try_to_start({"--dict", "locks 2000gb noeviction"}), {"the store can hold"}));
  EXPECT_TRUE(refused(try_to_start({"--dict", "locks 1mb"}), {"--dict", "policy"}));
  EXPECT_TRUE(
      refused(try_to_start({"--dict", "locks 1mb noeviction", "--dict", "x 1mb noeviction db 2"}), {"'locks'"}));
  server_.start(kCacheAndLocks);
  EXPECT_EQ(ask("locks", "STRLEN k"), 500'000);
  EXPECT_EQ(ask("0", "DICT.LIST"), "[cache, locks]");
}

TEST_F(Restarts, RepartitionWhenTheConfigurationChanges) {
  const auto partitions = [&] { return ask("0", "PARTITION.INFO").field("partitions"); };
  server_.start({"--partitions", "4"});
  Client client = server_.connect();
  ASSERT_EQ(fill(client, "user:", 1000, "v"), "OK");
  ASSERT_EQ(client("PARTITION.RESIZE 6"), "OK");
  restart({"--partitions", "4"});
  EXPECT_EQ(partitions(), 6);
  restart({"--partitions", "9"});
  EXPECT_EQ(partitions(), 9);

  const Arguments with_table = {"--partitions", "9", "--partition-ranges", "0", "ranges.json"};
  server_.stop();
  EXPECT_TRUE(refused(try_to_start(with_table), {"cannot read", "ranges.json"}));
  write_file(server_.path("ranges.json"), "{\n\"rules\": [}");
  EXPECT_TRUE(refused(try_to_start(with_table), {"ranges.json", "line 2, column 11"}));
  write_file(server_.path("ranges.json"),
             R"({"hashed": [0], "rules": [{"prefix": "user:", "to": 99, "partition": 8}]})");
  server_.start(with_table);
  EXPECT_TRUE(eventually([&] { return ask("0", "PARTITION.LIST")[8].field("keys") == 100; }));
  restart({"--partitions", "2"});
  EXPECT_EQ(ask("0", "PARTITION.INFO").field("ranges"), "(nil)");
  EXPECT_TRUE(eventually([&] { return ask("0", "PARTITION.LIST").elements.size() == 2; }));
  client = server_.connect();
  EXPECT_EQ(count_holding(client, "user:", 1000, "v"), 1000);
  EXPECT_TRUE(succeeded(server_.check()));
}

TEST_F(Restarts, ARewrittenConfigurationAndASnapshotBringDictionariesBack) {
  const ScratchDirectory directory;
  const std::string file = directory / "shmdis.conf";
  write_file(file, "dict cache 2mb allkeys-lru\ndict gone 1mb noeviction\nshm-keep no\n");
  server_.start({file});
  ASSERT_EQ(ask("0", "DICT.DROP gone"), "OK");
  ASSERT_EQ(ask("0", {"DICT.CREATE", "two words", "1mb", "noeviction"}), "OK");
  ASSERT_EQ(ask("two words", "SET k v"), "OK");
  Client cache = connect_to(server_, "cache");
  ASSERT_EQ(fill(cache, "page:", 3000, std::string(1000, 'v')), "OK");
  ASSERT_EQ(cache("SAVE"), "OK");
  ASSERT_EQ(cache("DICT.RESIZE cache 1mb"), "OK");
  ASSERT_EQ(cache("CONFIG REWRITE"), "OK");
  restart({file});
  EXPECT_EQ(ask("0", "DICT.LIST"), "[two words, cache]");
  EXPECT_EQ(ask("two words", "GET k"), "v");
  EXPECT_TRUE(eventually([&] { return ask("0", "DICT.INFO cache").field("used").number() <= 1 << 20; }));
  EXPECT_GT(ask("cache", "DBSIZE").number(), 500);
}

TEST(Dictionaries, TheManualsRecipeForACacheWorks) {
  run_recipe(SHMDIS_SOURCE_DIRECTORY "/docs/dictionaries.md", "## Recipe: a cache");
}

}  // namespace
}  // namespace shmdis::test

#include "redis-compat/config/settings.h"

#include <gtest/gtest.h>

#include <set>

#include "redis-compat/config/directives.h"
#include "redis-compat/event_classes.h"

namespace shmdis::test {
namespace {

using compat::NamedValues;
using compat::Settings;
using Views = std::vector<std::string_view>;

std::string set(Settings& settings, const Views& pairs) { return config_set(settings, pairs).value_or("OK"); }
NamedValues get(const Settings& settings, const Views& patterns) { return config_get(settings, patterns); }

TEST(Settings, ValuesComeBackInRedisForm) {
  const std::vector<Views> cases = {
      {"maxmemory", "100MB", "104857600"},
      {"maxmemory", "01k", "1000"},
      {"maxmemory", "18446744073709551615", "18446744073709551615"},
      {"maxmemory-policy", "ALLKEYS-LRM", "allkeys-lrm"},
      {"protected-mode", "No", "no"},
      {"loglevel", "warning", "warning"},
      {"list-max-ziplist-size", "-5", "-5"},
      {"requirepass", "Two Words", "Two Words"},
      {"client-output-buffer-limit", "normal 1mb 2 3 replica 4 5 6",
       "normal 1048576 2 3 slave 4 5 6 pubsub 33554432 8388608 60"},
      {"latency-tracking-info-percentiles", "1.50 99.999 1e1 0", "1.5 99.999 10 0"},
      {"latency-tracking-info-percentiles", "", ""},
      {"notify-keyspace-events", "KEA", "AKE"},
      {"notify-keyspace-events", "VITSmEKconadtexzhsl$", "$lshzxetdanocKEmSTIV"},
      {"notify-keyspace-events", "VITSmEKconadtexzhsl$g", "AKEmSTIV"},
      {"repl-backlog-size", "2kb", "2048"},
      {"tls-auth-clients-user", "cn", "CN"},
      {"appendonly", "NO", "no"},
      {"save", "", ""},
  };
  for (const Views& row : cases) {
    Settings settings;
    EXPECT_EQ(set(settings, {row[0], row[1]}), "OK") << row[0];
    EXPECT_EQ(get(settings, {row[0]}).at(0).second, row[2]);
  }
}

TEST(Settings, ARefusalHasRedisTextAndChangesNothing) {
  const std::vector<Views> cases = {
      {"timeout", "+1", "argument couldn't be parsed into an integer"},
      {"timeout", "01", "argument couldn't be parsed into an integer"},
      {"timeout", "", "argument couldn't be parsed into an integer"},
      {"timeout", "-1", "argument must be between 0 and 2147483647 inclusive"},
      {"maxmemory", "1.5g", "argument must be a memory value"},
      {"maxmemory", "-1", "argument must be a memory value"},
      {"maxmemory", "99999999999999gb", "argument must be a memory value"},
      {"proto-max-bulk-len", "1kb", "argument must be between 1048576 and 9223372036854775807 inclusive"},
      {"activedefrag", "1", "argument must be 'yes' or 'no'"},
      {"appendfsync", "x", "argument(s) must be one of the following: everysec, always, no"},
      {"client-output-buffer-limit", "normal 1", "Wrong number of arguments in buffer limit configuration."},
      {"client-output-buffer-limit", "normal 1 2 3 master 1 2 3",
       "Invalid client class specified in buffer limit configuration."},
      {"client-output-buffer-limit", "normal 1 2 -3",
       "Error in hard, soft or soft_seconds setting in buffer limit configuration."},
      {"latency-tracking-info-percentiles", "nan",
       "latency-tracking-info-percentiles parameters should sit between [0.0,100.0]"},
      {"notify-keyspace-events", "Q", "Invalid event class character. Use 'Ag$lshzxeKEtmdnocaSTIV'."},
      {"PORT", "1", "can't set immutable config"},
      {"dir", "/", "can't set protected config"},
      {"MAXCLIENTS", "8", "duplicate parameter"},
      {"appendonly", "yes", "shmdis does not support an append-only file, so this must be no"},
      {"tls-port", "6380", "shmdis does not support TLS, so this must be 0"},
  };
  for (const Views& row : cases) {
    Settings settings;
    EXPECT_EQ(set(settings, {"maxclients", "7", row[0], row[1]}), compat::config_set_failure(row[0], row[2]));
    EXPECT_EQ(settings.serialize(), "");
  }
  Settings settings;
  EXPECT_EQ(set(settings, {"LUA-time-limit", "x"}),
            "CONFIG SET failed (possibly related to argument 'lua-time-limit') - argument couldn't be parsed into an "
            "integer");
  for (const std::string name : {"nope", "", "loadmodule", "config-file"}) {
    EXPECT_EQ(set(settings, {"timeout", "x", name, "1"}),
              "Unknown option or number of arguments for CONFIG SET - '" + name + "'");
  }
}

TEST(Settings, GetMatchesNamesAndAliasesOnce) {
  Settings settings;
  ASSERT_EQ(set(settings, {"lua-time-limit", "7"}), "OK");
  EXPECT_EQ(settings.busy_reply_threshold_ms, 7);
  EXPECT_EQ(get(settings, {"LUA-T*", "busy*"}), NamedValues({{"lua-time-limit", "7"}, {"busy-reply-threshold", "7"}}));
  EXPECT_EQ(get(settings, {"TIMEOUT", "timeout", "timeou?"}), NamedValues({{"TIMEOUT", "0"}}));
  EXPECT_EQ(get(settings, {"bind", "hz"}), NamedValues({{"bind", "127.0.0.1 -::1"}, {"hz", "10"}}));
  EXPECT_EQ(get(settings, {"key-load-delay"}).size(), 1);
  EXPECT_EQ(get(settings, {"key-load*", "nope", "", "user", "shm-dir-defaulted"}), NamedValues());
}

TEST(Settings, EveryRowIsDistinctAndAcceptsItsOwnDefault) {
  std::set<std::string_view> names;
  for (const compat::Directive& directive : compat::all_directives()) {
    SCOPED_TRACE(directive.name);
    EXPECT_TRUE(names.insert(directive.name).second);
    EXPECT_TRUE(directive.alias.empty() || names.insert(directive.alias).second);
    Settings settings;
    EXPECT_EQ(directive.assign(settings, directive.value(settings)), std::nullopt);
    EXPECT_EQ(directive.check_supported(settings), std::nullopt);
    EXPECT_EQ(settings.serialize(), "");
  }
}

TEST(Settings, EveryPolicyCanBeChosen) {
  for (const std::string_view name : partition::kPolicyNames) {
    Settings settings;
    EXPECT_EQ(set(settings, {"maxmemory-policy", name}), "OK");
    EXPECT_EQ(partition::policy_name(settings.maxmemory_policy), name);
  }
}

TEST(Settings, SerializingLosesNothing) {
  Settings settings;
  settings.requirepass = std::string("a \"b\"\n\0\xff", 8);
  settings.bind = {};
  settings.unixsocketperm = 0770;
  settings.shm_dir_defaulted = true;
  settings.dir = "/no such/directory";
  ASSERT_EQ(set(settings, {"notify-keyspace-events", "KAn", "hz", "50", "slowlog-max-len", "3"}), "OK");

  const Settings copy = Settings::parse(settings.serialize());
  EXPECT_EQ(get(copy, {"*"}), get(settings, {"*"}));
  EXPECT_EQ(copy.requirepass, settings.requirepass);
  EXPECT_TRUE(copy.shm_dir_defaulted);
  EXPECT_EQ(copy.notify_keyspace_events, compat::kChannelKeyspace | compat::kEventAll | compat::kEventNewKey);
  EXPECT_THROW(Settings::parse("port \"x\"\n"), std::runtime_error);
}

}  // namespace
}  // namespace shmdis::test

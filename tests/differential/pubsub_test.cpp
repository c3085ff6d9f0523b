#include <gtest/gtest.h>

#include "tests/differential/family.h"

namespace shmdis::test {
namespace {

// Three connections, spread over the workers, each both listen and publish.
TEST(PubSub, MatchesRedis) {
  Family family{.mixed_types = false, .notifications = false, .connections = 3};
  family.forms = {
      {"((SUBSCRIBE | SSUBSCRIBE) {channel} | PSUBSCRIBE {pattern})", 3, kWithMessages},
      {"((UNSUBSCRIBE | SUNSUBSCRIBE) [{channel}] | PUNSUBSCRIBE [{pattern}])", 10, kWithMessages},
      {"(PUBLISH | SPUBLISH) channel value", 10, kWithMessages},
      {"PUBSUB ((NUMSUB | SHARDNUMSUB) [{channel}] | NUMPAT | (CHANNELS | SHARDCHANNELS) channel)", 4, kWithMessages,
       false},
      {"(PING [value] | GET key)", 1, kWithMessages},
  };
  family.words = {{"channel", {"news", "news.art", "{tag}news", "", "n"}}, {"pattern", {"*", "news*", "n?ws", "n"}}};
  family.followed = false;
  compare_with_redis(family);
}

}  // namespace
}  // namespace shmdis::test

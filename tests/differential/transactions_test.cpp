#include <gtest/gtest.h>

#include "tests/differential/family.h"

namespace shmdis::test {
namespace {

// Two connections take turns at random, so each writes under the other's WATCH and between its MULTI and EXEC.
Family transactions(bool large) {
  Family family{.large = large, .connections = 2};
  family.forms = {
      {"MULTI", 6},
      {"EXEC", 8},
      {"(DISCARD | UNWATCH)", 2},
      {"WATCH {key | list | hash | set | zset}", 6},
      {"(SET key value [NX | XX] | GET key | INCR key | APPEND key text | MSET {key small} | MGET {key})", 10},
      {"(DEL key | RENAME key key | COPY key key REPLACE | PEXPIREAT key at_ms | PERSIST key | MOVE key (0 | 1))", 5},
      {"(SELECT (0 | 0 | 1) | SWAPDB 0 1 | DBSIZE | FLUSHDB | NONESUCH key)", 1},
      {"(RPUSH list ({member} | *{member}) | LPOP list [count] | LMOVE list list LEFT RIGHT | LLEN list)", 4},
      {"(HSET hash ({member value} | *{member small}) | HDEL hash *{member} | HINCRBY hash member 1 | HLEN hash)", 4},
      {"(SADD set ({member} | *{member}) | SREM set *{member} | SMOVE set set member | SUNIONSTORE set {set})", 4},
      {"(ZADD zset ({score member} | *{score member}) | ZPOPMIN zset [count] | ZRANK zset member)", 4},
  };
  family.prefill = {"RPUSH list *{member} *{member}", "HSET hash *{member value} *{member value}",
                    "SADD set *{member} *{member}", "ZADD zset *{score member} *{score member}"};
  family.words = {{"list", {"l1", "l2"}}, {"hash", {"h1", "h2"}}, {"set", {"s1", "s2"}}, {"zset", {"z1", "z2"}}};
  return family;
}

TEST(Transactions, MatchRedisOnSmallCollections) { compare_with_redis(transactions(false)); }
TEST(Transactions, MatchRedisOnLargeCollections) { compare_with_redis(transactions(true)); }

}  // namespace
}  // namespace shmdis::test

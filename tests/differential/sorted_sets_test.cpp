#include <gtest/gtest.h>

#include "tests/differential/family.h"

namespace shmdis::test {
namespace {

Family by_score(bool large) {
  Family family{.large = large};
  family.forms = {
      {"ZADD key [NX | XX] [GT | LT] [CH] {score member}", 10},
      {"ZADD key [NX | XX] [GT | LT] [CH] INCR score member", 3},
      {"ZADD key *{score member}", 5},
      {"ZINCRBY key score member", 3},
      {"ZREM key ({member} | {member} | *{member})", 4},
      {"(ZCARD key | ZSCORE key member | ZMSCORE key {member})", 6},
      {"(ZRANK | ZREVRANK) key member [WITHSCORE]", 5},
      {"ZCOUNT key score_bound score_bound", 3},
      {"(ZRANGE key index index [REV] | ZREVRANGE key index index) [WITHSCORES]", 4},
      {"ZRANGE key score_bound score_bound BYSCORE [REV] [LIMIT index index] [WITHSCORES]", 4},
      {"(ZRANGEBYSCORE | ZREVRANGEBYSCORE) key score_bound score_bound [WITHSCORES] [LIMIT count index]", 4},
      {"ZRANGESTORE key key (index index [REV] | score_bound score_bound BYSCORE [REV] [LIMIT count index])", 1},
      {"(ZREMRANGEBYRANK key index index | ZREMRANGEBYSCORE key score_bound score_bound)"},
      {"(ZPOPMIN | ZPOPMAX) key [count]", 3},
      {"ZMPOP #{key} (MIN | MAX) [COUNT count]"},
      {"((BZPOPMIN | BZPOPMAX) {key} small | BZMPOP small #{key} (MIN | MAX) [COUNT count])", 2, kUnblocked},
      {"(ZUNION | ZINTER) #{key} [WEIGHTS ={weight}] [AGGREGATE aggregate] [WITHSCORES]", 3},
      {"(ZUNIONSTORE | ZINTERSTORE) key #{key} [WEIGHTS ={weight}] [AGGREGATE aggregate]"},
      {"(ZDIFF #{key} [WITHSCORES] | ZDIFFSTORE key #{key} | ZINTERCARD #{key} [LIMIT count])", 3},
      {"ZRANDMEMBER key [index [WITHSCORES]]", 2, kRandomSample},
      {"ZSCAN key 0 [MATCH glob] [COUNT (count | 1000)]", 1, kFullScan},
      {"(DEL key | COPY key key REPLACE | RENAME key key | PEXPIREAT key at_ms | TYPE key | EXISTS key)", 1},
  };
  family.prefill.assign(large ? 16 : 4, "ZADD key *{score member}");
  family.words = {
      {"weight", {"1", "2", "-1", "0", "0.5", "inf"}},
      {"aggregate", {"SUM", "MIN", "MAX", "COUNT"}},
  };
  return family;
}

// Ranges of names are defined only where all scores are equal.
Family by_name(bool large) {
  Family family{.large = large};
  family.forms = {
      {"ZADD key ({0 member} | *{0 member})", 6, kExact, false},
      {"ZLEXCOUNT key (lex_bound | -) (lex_bound | +)", 4},
      {"ZRANGE key (lex_bound | - | +) (lex_bound | - | +) BYLEX [REV] [LIMIT index index]", 4},
      {"ZRANGEBYLEX key (lex_bound | -) (lex_bound | +) [LIMIT count index]", 3},
      {"ZREVRANGEBYLEX key (lex_bound | +) (lex_bound | -) [LIMIT count index]", 3},
      {"ZRANGESTORE key key lex_bound lex_bound BYLEX [REV] [LIMIT count index]", 1},
      {"ZREMRANGEBYLEX key lex_bound lex_bound"},
      {"ZRANK key member"},
  };
  family.prefill.assign(large ? 16 : 4, "ZADD key *{0 member}");
  return family;
}

TEST(SortedSets, SmallMatchRedis) { compare_with_redis(by_score(false)); }
TEST(SortedSets, LargeMatchRedis) { compare_with_redis(by_score(true)); }
TEST(SortedSets, SmallRangesOfNamesMatchRedis) { compare_with_redis(by_name(false)); }
TEST(SortedSets, LargeRangesOfNamesMatchRedis) { compare_with_redis(by_name(true)); }

}  // namespace
}  // namespace shmdis::test

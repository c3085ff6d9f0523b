#include <gtest/gtest.h>

#include "tests/differential/family.h"

namespace shmdis::test {
namespace {

Family sets(bool large) {
  Family family{.large = large};
  family.forms = {
      {"SADD key ({member} | {numeral | integer})", 10},
      {"SADD key (*{member} | *{numeral})", 3},
      {"SREM key {member | numeral}", 5},
      {"SREM key *{member | numeral}"},
      {"SCARD key", 3},
      {"SISMEMBER key member", 4},
      {"SMISMEMBER key {member | numeral}", 3},
      {"SMEMBERS key", 1, kUnordered},
      {"SMOVE key key member", 4},
      {"(SINTER | SUNION | SDIFF) {key}", 3, kUnordered},
      {"(SINTERSTORE | SUNIONSTORE | SDIFFSTORE) key {key}"},
      {"SINTERCARD #{key} [LIMIT count]"},
      {"SRANDMEMBER key [index]", 2, kRandomSample},
      {"SPOP key [count]", 3, kRandomPop},
      {"SSCAN key 0 [MATCH glob] [COUNT (count | 1000)]", 1, kFullScan},
      {"(DEL key | COPY key key REPLACE | RENAME key key | PEXPIREAT key at_ms | TYPE key | EXISTS key)", 1},
  };
  family.prefill.assign(large ? 16 : 4, "SADD key (*{member} | *{numeral})");
  return family;
}

TEST(Sets, SmallMatchRedis) { compare_with_redis(sets(false)); }
TEST(Sets, LargeMatchRedis) { compare_with_redis(sets(true)); }

}  // namespace
}  // namespace shmdis::test

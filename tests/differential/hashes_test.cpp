#include <gtest/gtest.h>

#include "tests/differential/family.h"

namespace shmdis::test {
namespace {

Family hashes(bool large) {
  Family family{.large = large};
  family.forms = {
      {"(HSET | HMSET) key {member value}", 8},
      {"HSET key *{member value}"},
      {"HSETNX key member value"},
      {"HDEL key {member}", 4},
      {"HDEL key *{member}"},
      {"(HGET | HEXISTS | HSTRLEN) key member", 6},
      {"HMGET key {member}"},
      {"HLEN key"},
      {"HGETALL key", 1, kUnorderedPairs},
      {"(HKEYS | HVALS) key", 1, kUnordered},
      {"HINCRBY key member (numeral | integer)", 3},
      {"HINCRBYFLOAT key member float", 3},
      {"HRANDFIELD key [index [WITHVALUES]]", 2, kRandomSample},
      {"HSCAN key 0 [MATCH glob] [COUNT (count | 1000)] [NOVALUES]", 1, kFullScan},
      {"(HEXPIRE | HPEXPIRE) key ttl [NX | XX | GT | LT] FIELDS #{member}", 5},
      {"(HEXPIREAT key at | HPEXPIREAT key at_ms) [NX | XX | GT | LT] FIELDS #{member}", 5},
      {"HTTL key FIELDS #{member}", 1, kSecondsLeft},
      {"HPTTL key FIELDS #{member}", 1, kMillisecondsLeft},
      {"HEXPIRETIME key FIELDS #{member}", 2, kDeadlineSeconds},
      {"HPEXPIRETIME key FIELDS #{member}", 3, kDeadlineMilliseconds},
      {"(HPERSIST | HGETDEL) key FIELDS #{member}", 4},
      {"HGETEX key [EX ttl | PX ttl | EXAT at | PXAT at_ms | PERSIST] FIELDS #{member}", 4},
      {"HSETEX key [FNX | FXX] [EX ttl | PX ttl | EXAT at | PXAT at_ms | KEEPTTL] FIELDS #{member value}", 6},
      {"(DEL key | COPY key key REPLACE | RENAME key key | PEXPIREAT key at_ms | TYPE key | EXISTS key)", 1},
  };
  family.prefill.assign(large ? 16 : 4, "HSET key *{member value}");
  return family;
}

TEST(Hashes, SmallMatchRedis) { compare_with_redis(hashes(false)); }
TEST(Hashes, LargeMatchRedis) { compare_with_redis(hashes(true)); }

}  // namespace
}  // namespace shmdis::test

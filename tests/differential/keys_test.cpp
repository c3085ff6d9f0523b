#include <gtest/gtest.h>

#include "tests/differential/family.h"

namespace shmdis::test {
namespace {

Family keys(bool mixed_types) {
  Family family{.mixed_types = mixed_types};
  family.forms = {
      {"SET key value [EX ttl | PXAT at_ms]", 16},
      {"MSET {key value} {key value}", 5},
      {"MSET *{member small}", 1},
      {"GET key", 4},
      {"(DEL | UNLINK) {key}"},
      {"(EXISTS | TOUCH) {key}", 4},
      {"(TYPE | PERSIST) key", 4},
      {"(EXPIRE key ttl | PEXPIRE key ttl | EXPIREAT key at | PEXPIREAT key at_ms) [NX | XX | GT | LT]", 12},
      {"(EXPIRE | PEXPIRE | EXPIREAT | PEXPIREAT) key integer {NX | XX | GT | LT}", 3},
      {"TTL key", 2, kSecondsLeft},
      {"PTTL key", 2, kMillisecondsLeft},
      {"EXPIRETIME key", 3, kDeadlineSeconds},
      {"PEXPIRETIME key", 4, kDeadlineMilliseconds},
      {"(RENAME | RENAMENX) key key", 8},
      {"COPY key key [DB database] [REPLACE]", 8},
      {"MOVE key database", 4},
      {"(SELECT database | SWAPDB database database)", 3},
      {"DBSIZE"},
      {"(FLUSHDB | FLUSHDB | FLUSHALL) [SYNC | ASYNC]", 1},
      {"KEYS glob", 4, kUnordered},
      {"SCAN 0 [MATCH glob] [COUNT (count | 1000)] [TYPE (STRING | LIST | HASH | SET | ZSET | NONESUCH)]", 4,
       kFullScan},
      {"RANDOMKEY", 2, kRandomSample},
      {"OBJECT (ENCODING | REFCOUNT | IDLETIME | FREQ) key", 3, kTypeOnly},
      {"(PING [value] | ECHO value)", 1},
  };
  return family;
}

TEST(Keys, MatchRedis) { compare_with_redis(keys(false)); }
TEST(Keys, MatchRedisAmongOtherTypes) { compare_with_redis(keys(true)); }

TEST(Keys, MatchRedisWhileBeingRepartitioned) {
  Family family = keys(true);
  family.repartitioning = true;
  compare_with_redis(family);
}

}  // namespace
}  // namespace shmdis::test

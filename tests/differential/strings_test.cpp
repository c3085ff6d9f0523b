#include <gtest/gtest.h>

#include "tests/differential/family.h"

namespace shmdis::test {
namespace {

Family strings(bool mixed_types) {
  Family family{.mixed_types = mixed_types};
  family.forms = {
      {"SET key value", 6},
      {"SET key (small | integer | float)", 6},
      {"SET key value [NX | XX] [GET] [EX ttl | PX ttl | EXAT at | PXAT at_ms | KEEPTTL]", 8},
      {"SET key value (IFEQ | IFNE) current [GET] [EX ttl | KEEPTTL]", 4},
      {"SET key value {IFDEQ digest | IFDNE digest | IFEQ current | XX} [EX ttl | KEEPTTL]", 4},
      // Given GET and a malformed digest, Redis 8.8 replies twice.
      {"SET key value (IFDEQ | IFDNE) digest GET", 1, kExact, false},
      {"SET key value {NX | XX | GET | KEEPTTL | PERSIST | EX ttl | PXAT at_ms | IFEQ current | IFNE current}"},
      {"(SETNX | GETSET | APPEND) key value", 6},
      {"(SETEX | PSETEX) key ttl value"},
      {"(GET | STRLEN | DIGEST) key", 10},
      {"(GETDEL | DEL) key"},
      {"GETEX key [EX ttl | PX ttl | EXAT at | PXAT at_ms | PERSIST]", 4},
      {"DELEX key [IFEQ current | IFNE current | IFDEQ digest | IFDNE digest]", 4},
      {"MGET {key}"},
      {"(MSET | MSETNX) {key value}", 4},
      {"MSETEX #{key value} [NX | XX] [EX ttl | PX ttl | EXAT at | PXAT at_ms | KEEPTTL]", 4},
      {"(GETRANGE | SUBSTR) key (index index | position position)", 5},
      {"SETRANGE key offset value", 4},
      {"(INCR | DECR) key", 4},
      {"(INCRBY | DECRBY) key (numeral | integer)", 4},
      {"INCRBYFLOAT key (float | integer)", 4},
      {"INCREX key [BYINT (numeral | integer)] [SATURATE] [LBOUND (numeral | integer)] [UBOUND (numeral | integer)]",
       5},
      {"INCREX key BYFLOAT float [SATURATE] [LBOUND (numeral | float)] [UBOUND (numeral | float)]", 4},
      {"INCREX key [BYINT numeral | BYFLOAT float] [UBOUND numeral] [EX ttl | PX ttl | EXAT at | PXAT at_ms | PERSIST] "
       "[ENX]",
       5},
      {"INCREX counter [BYINT (numeral | integer)] [SATURATE] [LBOUND -9] [UBOUND 9] [EX ttl | PXAT at_ms [ENX]]", 5},
      {"INCREX gauge BYFLOAT float [SATURATE] [LBOUND -2.5] [UBOUND 10.25] [PERSIST | EXAT at [ENX]]", 3},
      {"(INCRBY counter (numeral | integer) | INCRBYFLOAT gauge float | GETDEL (counter | gauge))", 4},
      {"PEXPIRETIME (counter | gauge)", 3, kDeadlineMilliseconds},
      {"PEXPIRETIME key", 6, kDeadlineMilliseconds},
      {"(SET | APPEND) short_key phrase"},
      {"LCS short_key short_key [LEN] [IDX] [MINMATCHLEN index] [WITHMATCHLEN]", 4},
  };
  family.words = {
      {"counter", {"hits", "{tag}hits"}},
      {"gauge", {"level"}},
      // LCS takes quadratic time and memory, so it has keys of its own.
      {"short_key", {"left", "right", "{tag}other"}},
      {"phrase", {"", "a", "abab", "baba", "shared memory", "a hard memo", "redis", "dressed"}},
  };
  return family;
}

TEST(Strings, MatchRedis) { compare_with_redis(strings(false)); }
TEST(Strings, MatchRedisAmongOtherTypes) { compare_with_redis(strings(true)); }

}  // namespace
}  // namespace shmdis::test

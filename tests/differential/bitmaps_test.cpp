#include <gtest/gtest.h>

#include <algorithm>

#include "tests/differential/family.h"
#include "tests/support/assertions.h"

namespace shmdis::test {
namespace {

// Redis's check of a signed SET overflows for operands near the least integer, and then saturates upwards.
bool saturates_the_wrong_way(const Command& command) {
  const auto is_very_negative = [](const std::string& word) { return word.starts_with('-') && word.size() == 20; };
  return mentions(command.encode(), "\nSAT\r") && std::ranges::any_of(command.words, is_very_negative);
}

Family bitmaps(bool mixed_types) {
  Family family{.mixed_types = mixed_types, .meets_redis_bug = saturates_the_wrong_way};
  family.forms = {
      {"SET key value", 4},
      {"(GET | STRLEN | DEL) key", 4},
      {"PEXPIREAT key at_ms", 1},
      {"PEXPIRETIME key", 1, kDeadlineMilliseconds},
      {"SETBIT key offset (0 | 1)", 6},
      {"GETBIT key offset", 3},
      {"BITCOUNT key [(index index | position position) [BYTE | BIT]]", 6},
      {"BITPOS key (0 | 1) [(index | position) [(index | position) [BYTE | BIT]]]", 8},
      {"BITOP (AND | OR | XOR | DIFF | DIFF1 | ANDOR | ONE | NOT) key {key}", 8},
      {"BITOP NOT key key", 1},
      {"BITFIELD key {GET width place | SET width place integer | INCRBY width place integer | OVERFLOW overflow}", 8},
      {"BITFIELD key OVERFLOW overflow {(SET | INCRBY) width (0 | #1) (numeral | integer)}", 6},
      {"(BITFIELD | BITFIELD_RO) key [{GET width place} | SET width place small]", 3},
  };
  family.words = {
      {"width", {"u1", "i1", "u4", "i5", "u8", "i8", "u16", "i31", "u32", "i63", "u63", "i64", "u64", "I8"}},
      {"place", {"0", "1", "7", "8", "13", "63", "100", "32765", "1000000", "#0", "#1", "#3", "#1023"}},
      {"overflow", {"WRAP", "SAT", "FAIL"}},
  };
  return family;
}

TEST(Bitmaps, MatchRedis) { compare_with_redis(bitmaps(false)); }
TEST(Bitmaps, MatchRedisAmongOtherTypes) { compare_with_redis(bitmaps(true)); }

}  // namespace
}  // namespace shmdis::test

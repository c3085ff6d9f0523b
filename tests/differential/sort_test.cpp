#include <gtest/gtest.h>

#include "tests/differential/family.h"

namespace shmdis::test {
namespace {

// The order of ties under ALPHA with BY, and of a set that is not sorted at all, is unspecified. So the forms with BY
// leave out sets, and only one, which is never mutated and whose weights all differ, has ALPHA too.
Family sorting(bool large) {
  Family family{.large = large};
  family.forms = {
      {"(SORT | SORT_RO) (list | set | zset | stored) [LIMIT index index] [{GET lookup}] [ASC | DESC] [ALPHA]", 8},
      {"SORT (list | set | zset | stored) [LIMIT index index] [GET lookup] [DESC] [ALPHA] STORE stored", 3},
      {"(SORT | SORT_RO) (list | zset) BY lookup [LIMIT index index] [{GET lookup}] [ASC | DESC] [STORE stored]", 8},
      {"SORT DIGITS BY NAME_* ALPHA [DESC] [LIMIT count count]", 1, kExact, false},
      {"LRANGE stored 0 -1"},
      {"(RPUSH list {numeral | float} | SADD set {numeral} | ZADD zset {score numeral})", 4, kExact, false},
      {"(RPUSH WORDS {member_name} | LPOP list count | SREM set {numeral})", 2, kExact, false},
      {"(SET weight_key (score | score | score | member_name) | HSET record_key F score | DEL weight_key)", 4, kExact,
       false},
  };
  family.prefill = {
      "RPUSH NUMBERS *{numeral} *{numeral}",
      "SADD SET *{numeral} *{numeral}",
      "ZADD ZSET *{score numeral} *{score numeral}",
      "RPUSH DIGITS 1 2 3 4",
      "MSET NAME_1 ONE NAME_2 TWO NAME_3 THREE NAME_4 FOUR",
  };
  family.words = {
      {"list", {"NUMBERS", "NUMBERS", "FEW", "WORDS"}},
      {"set", {"SET"}},
      {"zset", {"ZSET"}},
      {"stored", {"STORED", "{tag}STORED"}},
      {"member_name", {"", "apple", "Apple", "pear", "10", "9"}},
      {"lookup", {"#", "W_*", "W_*", "H_*->F", "H_*->", "H_*", "*", "nosort"}},
      {"weight_key", {"W_0", "W_1", "W_2", "W_3", "W_-1", "W_-2", "W_apple"}},
      {"record_key", {"H_0", "H_1", "H_2", "H_-1", "H_pear"}},
  };
  return family;
}

TEST(Sort, SmallCollectionsMatchRedis) { compare_with_redis(sorting(false)); }
TEST(Sort, LargeCollectionsMatchRedis) { compare_with_redis(sorting(true)); }

}  // namespace
}  // namespace shmdis::test

#include <gtest/gtest.h>

#include "tests/differential/family.h"
#include "tests/support/text.h"

namespace shmdis::test {
namespace {

// In a small list, Redis's LSET keeps only the low 32 bits of the index.
bool truncates_the_index(const Command& command) {
  return lower_case(command.words[0]) == "lset" && command.words.size() == 4 && command.words[2].size() >= 10;
}

Family lists(bool large) {
  Family family{.large = large, .meets_redis_bug = truncates_the_index};
  family.forms = {
      {"(LPUSH | RPUSH | LPUSHX | RPUSHX) key {member | member | value}", 10},
      {"(LPUSH | RPUSH) key *{member}", 3},
      {"(LPOP | RPOP) key [count]", 6},
      {"LLEN key"},
      {"LINDEX key index", 4},
      {"LRANGE key index index", 4},
      {"LSET key index (member | value)", 4},
      {"LINSERT key (BEFORE | AFTER) member (member | value)", 6},
      {"LREM key index member", 4},
      {"LTRIM key (index index | count -1 | 0 -2)"},
      {"LPOS key member [RANK index] [COUNT count] [MAXLEN count]", 5},
      {"(LMOVE key key side side | RPOPLPUSH key key)", 4},
      {"LMPOP #{key} side [COUNT count]"},
      {"(BLPOP | BRPOP) {key} small", 2, kUnblocked},
      {"(BLMOVE key key side side | BRPOPLPUSH key key) (small | float)", 2, kUnblocked},
      {"BLMPOP small #{key} side [COUNT count]", 1, kUnblocked},
      {"(DEL key | COPY key key REPLACE | RENAME key key | PEXPIREAT key at_ms | TYPE key | EXISTS key)", 1},
  };
  family.prefill.assign(large ? 16 : 4, "RPUSH key *{member}");
  family.words = {{"side", {"LEFT", "RIGHT"}}};
  return family;
}

TEST(Lists, SmallMatchRedis) { compare_with_redis(lists(false)); }
TEST(Lists, LargeMatchRedis) { compare_with_redis(lists(true)); }

}  // namespace
}  // namespace shmdis::test

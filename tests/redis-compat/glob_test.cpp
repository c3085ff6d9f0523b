#include "redis-compat/glob.h"

#include <gtest/gtest.h>

namespace shmdis::test {
namespace {

using compat::glob_match;
using Texts = std::vector<std::string>;

// The expected matches are what KEYS returns in Redis 8.8.
TEST(Glob, CornersMatchRedis) {
  const Texts keys = {"", "-", "\\", "]", "_", "a", "a\\", "b", "\xe9"};
  const std::vector<std::pair<std::string, Texts>> cases = {
      {"", {""}},
      {"*", {keys.begin() + 1, keys.end()}},
      {"**", {keys.begin() + 1, keys.end()}},
      {"a*", {"a", "a\\"}},
      {"??", {"a\\"}},
      {"[", {}},
      {"[]", {}},
      {"[]]", {}},
      {"[a", {"a"}},
      {"[^]", {"-", "\\", "]", "_", "a", "b", "\xe9"}},
      {"[a-", {"-", "a"}},
      {"[-a]", {"-", "a"}},
      {"[a-]", {"]", "_", "a"}},
      {"[b-a]", {"a", "b"}},
      {"[\\]]", {"]"}},
      {"[a\\", {"\\", "a"}},
      {"\\", {"\\"}},
      {"a\\", {"a\\"}},
      {"[a-\xff]", {"-", "\\", "]", "_", "a"}},
  };
  for (const auto& [pattern, expected] : cases) {
    Texts matched;
    for (const std::string& key : keys) {
      if (glob_match(pattern, key)) matched.push_back(key);
    }
    EXPECT_EQ(matched, expected) << pattern;
  }
}

TEST(Glob, StarsBacktrack) {
  EXPECT_TRUE(glob_match("*ab*[0-9]?z**", "aaabab1x2yz"));
  EXPECT_FALSE(glob_match("*ab*[0-9]?z", "aaabab1x2yzq"));
  EXPECT_TRUE(glob_match("a\\*[*]", "a**"));
  EXPECT_FALSE(glob_match("a\\*", "ab"));
}

TEST(Glob, CaseIsIgnoredOnlyOnRequest) {
  EXPECT_FALSE(glob_match("A[B-D][x]", "acX"));
  EXPECT_TRUE(glob_match("A[B-D][x]", "acX", true));
  EXPECT_FALSE(glob_match("[\\A]", "a", true));
}

// A matcher that backtracks over every star would never finish this.
TEST(Glob, ManyStarsFinish) {
  std::string pattern;
  for (int i = 0; i < 500; ++i) pattern += "a*";
  EXPECT_FALSE(glob_match(pattern + 'b', std::string(10000, 'a')));
}

TEST(Glob, MatchesNothingWhereRedisGivesUp) {
  EXPECT_FALSE(glob_match("*", ""));
  std::string pattern;
  for (int i = 0; i < 1000; ++i) pattern += "**?";
  EXPECT_TRUE(glob_match(pattern, std::string(1000, 'a')));
  EXPECT_FALSE(glob_match(pattern + "*?", std::string(1001, 'a')));
}

}  // namespace
}  // namespace shmdis::test

#include "resp/words.h"

#include <gtest/gtest.h>

namespace shmdis::test {
namespace {

using Words = std::vector<std::string>;

TEST(Words, SplitFollowsRedisQuoting) {
  const std::vector<std::pair<std::string, Words>> cases = {
      {"", {}},
      {" \t\r\n\v\f", {}},
      {"  set  key\tvalue\r\n", {"set", "key", "value"}},
      {"\va\vb", {"a\vb"}},
      {R"("" '' "a b" 'c d')", {"", "", "a b", "c d"}},
      {R"(pre"fix ed" a\n)", {"prefix ed", "a\\n"}},
      {R"("\n\r\t\b\a\\\"\q")", {"\n\r\t\b\a\\\"q"}},
      {R"("\x41\xfF\x4\xzz\x-1")", {"A\xffx4xzzx-1"}},
      {R"('it\'s \n "x"')", {R"(it's \n "x")"}},
      {std::string("a b\0c", 5), {"a", "b"}},
  };
  for (const auto& [line, words] : cases) EXPECT_EQ(resp::split_words(line), words) << line;
}

TEST(Words, UnbalancedQuotesAreRefused) {
  for (const char* line : {R"(")", R"(a 'b)", R"("a"b)", R"('a''b')", R"("a\")", R"("a\)", R"('a\')", R"("\x4)"}) {
    EXPECT_FALSE(resp::split_words(line)) << line;
  }
}

TEST(Words, QuotingIsReadBack) {
  EXPECT_EQ(resp::quote_word("a \"b\"\\\n\x01\x7f\xe9'"), R"("a \"b\"\\\n\x01\x7f\xe9'")");
  std::string every_byte;
  for (int byte = 0; byte < 256; ++byte) every_byte += static_cast<char>(byte);
  EXPECT_EQ(resp::split_words(resp::quote_word(every_byte) + ' ' + resp::quote_word("")), Words({every_byte, ""}));
}

}  // namespace
}  // namespace shmdis::test

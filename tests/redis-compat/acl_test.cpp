#include <gtest/gtest.h>

#include <cstring>

#include "redis-compat/acl/users.h"
#include "redis-compat/config/directive_syntax.h"
#include "redis-compat/table/command_table.h"

namespace shmdis::compat {
namespace {

User user_with(std::string_view rules, std::string_view name = "u") {
  User user(name, ChannelAccess::resetchannels);
  user.apply(split_at(rules, " "), ChannelAccess::resetchannels);
  return user;
}

// "OK", "command", or the key or channel that is denied.
std::string outcome(const User& user, std::string_view request) {
  const std::vector<std::string> texts = split_at(request, " ");
  const std::vector<std::string_view> words(texts.begin(), texts.end());
  const Verdict verdict = user.judge(*CommandTable::instance().resolve(words), words);
  if (!verdict.denied()) return "OK";
  return verdict.reason == Verdict::Reason::command ? "command" : texts[verdict.word];
}

TEST(AclRules, DecideRequests) {
  const std::vector<std::array<const char*, 3>> cases = {
      {"", "PING", "command"},
      {"", "AUTH x", "OK"},
      {"+@all -@dangerous", "FLUSHALL", "command"},
      {"+@read ~a*", "MGET a1 b1 c1", "b1"},
      {"+client -client|kill", "CLIENT ID", "OK"},
      {"+client -client|kill", "CLIENT KILL x", "command"},
      {"+select|1", "SELECT 1", "OK"},
      {"+select|1", "SELECT 2", "command"},
      {"+select|1 -@connection", "SELECT 1", "command"},
      {"+@all %W~k", "SET k v", "OK"},
      {"+@all %W~k", "SET k v GET", "k"},
      {"+@all %W~k", "STRLEN k", "OK"},
      {"+@all %R~from %W~to", "COPY from to", "OK"},
      {"+@all %R~from %W~to", "COPY to from", "to"},
      {"+@all ~a\\*", "GET a\\b", "a\\b"},
      {"(+mget ~a) (+mget ~b)", "MGET b", "OK"},
      {"(+mget ~a) (+mget ~b)", "MGET a b", "b"},
      {"+@all &news.*", "PUBLISH news.a other", "OK"},
      {"+@all &news.*", "SUBSCRIBE news.a other", "other"},
      {"+@all &news.*", "PSUBSCRIBE news.* news.a*", "news.a*"},
      {"+@all", "UNSUBSCRIBE other", "OK"},
  };
  for (const auto& [rules, request, expected] : cases) {
    EXPECT_EQ(outcome(user_with(rules), request), expected) << rules << ": " << request;
  }
}

TEST(AclRules, RefuseWhatIsMalformed) {
  for (const char* rules : {"+nonesuch", "+@nonesuch", "-get|x", "+get|", "+client|id|x", "+client|x", "~* ~a", "&* &a",
                            "%~a", "%RR~a", "#abc", "<absent", "(+get", "(on)", "(~'a)", "secret"}) {
    EXPECT_THROW(user_with(rules), RuleError) << rules;
  }
}

TEST(AclRules, KeepTheNamesOfCommandsThatOnlyRedisHas) {
  EXPECT_TRUE(user_with("+@all -failover -module|load").describe().ends_with("+@all -failover -module|load"));
}

TEST(AclRules, OnlyFullRightsNeedNoChecks) {
  EXPECT_TRUE(user_with("~* &* +@all -get +get").may_do_everything());
  for (const char* rules : {"~* +@all", "&* +@all %R~*", "~* &* +@all -acl|save"}) {
    EXPECT_FALSE(user_with(rules).may_do_everything()) << rules;
  }
}

TEST(AclUsers, AcceptAnyOfTheirPasswordsWhileEnabled) {
  const User user = user_with("on >a >b >c <c");
  EXPECT_TRUE(user.accepts("a") && user.accepts("b"));
  EXPECT_FALSE(user.accepts("c") || user.accepts(""));
  EXPECT_FALSE(user_with("off nopass").accepts("a"));
  EXPECT_TRUE(user_with("on #ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad").accepts("abc"));
}

TEST(AclUsers, ReadBackFromTheirStoredAndDescribedForms) {
  const User user = user_with("on >p %RW~* ~it's &\"\xff +@read +select|1 (\"~a)\" \"&it's\" +get) ()");
  EXPECT_EQ(User::parse(user.serialize()).serialize(), user.serialize());
  EXPECT_EQ(user_with(user.describe().substr(std::strlen("user u "))).describe(), user.describe());
}

TEST(AclUsers, AreParsedAgainOnlyWhenChanged) {
  Users known;
  for (const char* name : {"a", "b", "c", "z"}) known.put(user_with("on", name));
  Users changed = known;
  changed.remove("a");
  changed.put(user_with("off", "c"));
  const Users parsed = Users::parse(changed.serialize(), known);
  EXPECT_EQ(parsed.serialize(), changed.serialize());
  EXPECT_EQ(parsed.find("z"), known.find("z"));
}

}  // namespace
}  // namespace shmdis::compat

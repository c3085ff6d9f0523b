#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>

#include "tests/differential/family.h"
#include "tests/support/text.h"

namespace shmdis::test {
namespace {

constexpr int64_t kRecentMs = 1'000'000;
constexpr int64_t kLeastClockMs = 1'500'000'000'000;
constexpr int64_t kMostClockMs = 4'000'000'000'000;

// Takes out of a command whatever would let the clock decide its outcome. Only streams named "future", whose last ids
// are ahead of the clock, may be left to choose an id.
Command without_clock(Command command) {
  std::vector<std::string>& words = command.words;
  const std::string name = lower_case(words[0]);
  for (size_t index = 2; index < words.size(); ++index) {
    const std::string before = lower_case(words[index - 1]);
    const bool is_idle_time = before == "idle" || before == "claim" || (index == 4 && name.ends_with("claim"));
    const int64_t number = std::atoll(words[index].c_str());
    if (is_idle_time && number > 0 && number < kRecentMs && words[index] == std::to_string(number)) words[index] = "0";
    if (before == "idmp-duration" && number > 0 && number < 100) words[index] = "100";
    if (name == "xadd" && words[index] == "*" && !words[1].starts_with("future")) words[index] = "7-*";
    // Redis tries to set aside room for this many ids.
    if (name == "xautoclaim" && before == "count" && number > kRecentMs && number < INT64_MAX / 16) words[index] = "99";
  }
  return command;
}

// Rounds what a reply says of the clock, and blanks what it says of Redis's internals.
void blur(Reply& reply, bool has_idle_times) {
  for (size_t index = 0; index < reply.elements.size(); ++index) {
    Reply& element = reply.elements[index];
    blur(element, has_idle_times);
    if (element.type != Reply::Type::integer || index == 0) continue;
    const std::string& label = reply.elements[index - 1].text;
    const int64_t number = element.number();
    if (label.starts_with("radix-tree")) {
      element.text = "0";
    } else if (number >= 0 && ((has_idle_times && index == 2) || label == "idle" || label == "inactive")) {
      element.text = number < kRecentMs ? "0" : "1";
    } else if (number > kLeastClockMs && number < kMostClockMs) {
      element.text = "1";
    }
  }
}

Reply ask_without_clock(Client& server, const Command& command) {
  const std::string name = lower_case(command.words[0]);
  const Comparison& comparison = name.starts_with("xread") ? kUnblocked : kExact;
  Reply reply = comparison.ask(server, without_clock(command));
  blur(reply, name == "xpending" || name == "xreadgroup");
  return reply;
}

void compare_without_clock(Family family) {
  for (Form& form : family.forms) form.comparison = {ask_without_clock};
  compare_with_redis(family);
}

// Ids of each of these times, with sequence numbers below a limit.
std::vector<std::string> ids_within(const std::vector<std::string>& times, int sequences) {
  std::vector<std::string> ids;
  for (const std::string& time : times) {
    for (int sequence = 0; sequence < sequences; ++sequence) ids.push_back(time + "-" + std::to_string(sequence));
  }
  return ids;
}

std::vector<Form> group_forms() {
  return {
      {"XGROUP CREATE key group (0 | $ | id) [MKSTREAM] [ENTRIESREAD (count | -1)]", 3},
      {"XGROUP SETID key group (0 | $ | id | bound) [ENTRIESREAD (count | -1)]"},
      {"XGROUP (DESTROY key group | CREATECONSUMER key group consumer | DELCONSUMER key group consumer)"},
      {"XREADGROUP GROUP group consumer [COUNT count] [BLOCK small] [CLAIM idle] [NOACK] STREAMS key >", 8},
      {"XREADGROUP GROUP group consumer [COUNT count] [CLAIM idle] STREAMS (key position | key key position position)",
       4},
      {"XACK key group {id}", 3},
      {"XACKDEL key group [references] IDS #{id}", 3},
      {"XNACK key group (SILENT | FAIL | FATAL) IDS #{id} [RETRYCOUNT small] [FORCE]", 4},
      {"XPENDING key group [[IDLE idle] bound bound count [consumer] | - + 100]", 5},
      {"XCLAIM key group consumer idle {id} [IDLE idle | TIME small] [RETRYCOUNT small] [FORCE] [JUSTID] [LASTID id]",
       5},
      {"XAUTOCLAIM key group consumer idle bound [COUNT count] [JUSTID]", 3},
      {"XINFO (GROUPS key | CONSUMERS key group | STREAM key [FULL [COUNT count]])", 8},
  };
}

Family streams(bool large) {
  Family family{.forms = group_forms(), .large = large};
  family.forms.insert(
      family.forms.end(),
      {
          {"XADD key [NOMKSTREAM] (next | next | id) (F small | {field small})", 10},
          {"XADD key [references] (MAXLEN [operator] length | MINID [operator] id) [LIMIT count] next F small", 3},
          {"XTRIM key (MAXLEN [operator] length | MINID [operator] id) [LIMIT length] [references]"},
          {"XDEL key {id}"},
          {"XDELEX key [references] IDS #{id}"},
          {"XSETID key id [ENTRIESADDED length] [MAXDELETEDID id]", 1},
          {"XLEN key", 1},
          {"(XRANGE | XREVRANGE) key bound bound [COUNT count]", 5},
          {"XREAD [COUNT count] [BLOCK small] STREAMS (key position | key key position position)", 3},
          {"(COPY key key REPLACE | OBJECT ENCODING key | TYPE key | RENAME key key | DEL key)", 1},
      });
  const int sequences = large ? 400 : 6;
  std::vector<std::string> ids = ids_within({"1", "2", "3"}, sequences);
  std::vector<std::string> bounds = ids;
  for (int copies = 0; copies < sequences / 3; ++copies) {
    bounds.insert(bounds.end(), {"-", "+", "2", "(1-2", "(2", "(0-0", "(18446744073709551615-18446744073709551615"});
  }
  family.words = {
      {"key", {"a", "{tag}b"}},
      {"id", ids},
      {"bound", bounds},
      {"next", {"1-*", "2-*", "2-*", "3-*"}},
      {"position", {"0", "0", "1-3", "2", "2-1", "3-2", "$", "+", ">"}},
      {"length", large ? split("0 150 420 500 700 799 800 1000", ' ') : split("0 1 3 5 8 10 12 20", ' ')},
      {"operator", {"=", "~"}},
      {"references", {"KEEPREF", "DELREF", "ACKED"}},
      {"field", {"F", "G", ""}},
      {"group", {"first", "first", "first", "second", ""}},
      {"consumer", {"ann", "consumer-1", "consumer-2", ""}},
      {"idle", {"0", "0", "5000000", "9000000"}},
  };
  family.prefill.assign(size_t{2} * sequences, "XADD key 1-* F small");
  family.prefill.resize(size_t{4} * sequences, "XADD key 2-* F small");
  family.prefill.resize(family.prefill.size() + 4, "XGROUP CREATE key group 0");
  return family;
}

TEST(Streams, SmallMatchRedis) { compare_without_clock(streams(false)); }
TEST(Streams, LargeMatchRedis) { compare_without_clock(streams(true)); }

// Large entries close nodes at other places than in Redis, so these are trimmed only exactly.
TEST(Streams, IdempotentAdditionsAndLargeEntriesMatchRedis) {
  Family family;
  family.forms = {
      {"XADD key * {member value}", 3},
      {"XADD key (IDMP producer message | IDMPAUTO producer) [MAXLEN 30] * (F small | F 1 G 2 | G 2 F 1)", 10},
      {"XIDMPRECORD key producer message id", 3},
      {"XCFGSET key [IDMP-DURATION (100 | 86400)] [IDMP-MAXSIZE small]", 1},
      {"XDEL key id", 1},
      {"XINFO STREAM key", 3},
      {"(XRANGE key id + | XREVRANGE key id -) COUNT 3"},
      {"COPY key key REPLACE", 1, kExact, false},
  };
  family.words = {{"key", {"future1", "future2"}},
                  {"id", ids_within({"99999999999999"}, 60)},
                  {"producer", {"p", "", "producer-1", "producer-2"}},
                  {"message", split("1 2 3 4 5 message-1 message-2 message-3", ' ')}};
  family.prefill.assign(32, "XADD key 99999999999999-* F 1");
  compare_without_clock(family);
}

}  // namespace
}  // namespace shmdis::test

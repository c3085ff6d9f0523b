#include "partition/routing.h"

#include <gtest/gtest.h>

#include "tests/support/assertions.h"

namespace shmdis::partition {
namespace {

using test::mentions;

constexpr std::string_view kTable = R"({
  "partitions": 8,
  "hashed": [7],
  "rules": [
    {"prefix": "user:", "from": 1001, "to": 2000, "partition": 1},
    {"prefix": "user:", "from": 0, "to": 1000, "partition": 0},
    {"prefix": "user:", "from": 5000, "partition": 2},
    {"prefix": "user:vip:", "partition": 3},
    {"prefix": "city:", "to": "m", "partition": 4},
    {"prefix": "city:", "from": "n", "to": "zu", "partition": 5},
    {"from": "é", "partition": 6}
  ]
})";

uint32_t partition_of(const Routing& routing, std::string_view name) {
  return routing.partition_of({name, digest_of(name, 1)});
}

std::string refusal_of(std::string_view json) {
  try {
    Routing::from_json(json);
  } catch (const Refused& refused) {
    return refused.what();
  }
  return "accepted";
}

std::string with_rules(const std::string& rules) { return R"({"rules": [)" + rules + "]}"; }

TEST(Routing, FollowsNumericAndLexicographicRules) {
  const Routing routing = Routing::from_json(kTable);
  const std::pair<std::string_view, uint32_t> expected[] = {
      {"user:0", 0},
      {"user:999", 0},
      {"user:1000", 0},
      {"user:1001", 1},
      {"user:2000", 1},
      {"user:2001", 7},
      {"user:0017", 0},
      {"user:1500:cart", 1},
      {"user:5000", 2},
      {"user:", 7},
      {"user:-1", 7},
      {"user:18446744073709551615", 2},
      {"user:vip:9", 3},
      {"user:vip", 7},
      {"city:", 4},
      {"user:18446744073709551616", 7},
      {"city:madrid", 4},
      {"city:n", 5},
      {"city:zurich", 5},
      {"city:zwolle", 7},
      {"", 7},
      {"\xc3\xa9t\xc3\xa9", 6},
      {"\xff", 6},
      {"users:1", 7},
  };
  for (const auto& [name, partition] : expected) EXPECT_EQ(partition_of(routing, name), partition) << name;
}

TEST(Routing, HashesTheKeysThatNoRuleCovers) {
  const Routing routing = Routing::from_json(with_rules(R"({"prefix": "a", "partition": 2})"), 5);
  EXPECT_EQ(routing.partition_count(), 5U);
  EXPECT_EQ(partition_of(routing, "foo"), 12182U % 5);
  EXPECT_EQ(partition_of(routing, "x{foo}"), 12182U % 5);
  EXPECT_EQ(Routing::from_json(routing.json()), routing);
  EXPECT_EQ(Routing::from_json(with_rules(R"({"partition": 9})"), 5).partition_count(), 10U);
  EXPECT_EQ(Routing::from_json(with_rules(""), 3), Routing(3));
}

TEST(Routing, ReadsATableAsWindowsSavesIt) {
  std::string saved = "\xEF\xBB\xBF";
  for (const char byte : kTable) saved += byte == '\n' ? std::string("\r\n") : std::string(1, byte);
  EXPECT_EQ(Routing::from_json(saved), Routing::from_json(kTable));
}

TEST(Routing, NamesThePlaceOfAMistake) {
  const std::string first =
      R"({"prefix": "u:", "from": 0, "to": 10, "partition": 0}, {"prefix": "x", "partition": 0},)";
  const std::pair<std::string, std::string> mistakes[] = {
      {"", "line 1, column 1"},
      {"{\"rules\": [\n  {\"partition\": 0,}\n]}", "line 2, column 19"},
      {std::string("{\0\"", 3), "UTF-8"},
      {with_rules("") + " x", "line 1, column 15"},
      {std::string(500'000, '['), "line 1"},
      {std::string(Routing::kMostJsonBytes + 1, ' '), "larger than"},
      {"[]", "the table: expected an object"},
      {"{}", "\"rules\" must be an array"},
      {R"({"rules": [], "partitions": 0})", "\"partitions\" must be"},
      {R"({"rules": [], "partitions": 2, "hashed": [2]})", "\"hashed\" names partition 2"},
      {R"({"rules": [{"partition": 2}], "partitions": 2})", "rule 1 names partition 2"},
      {with_rules(first + R"({"prefix": "u:", "from": 10, "partition": 1})"), "rule 3 overlaps rule 1"},
      {with_rules(first + R"({"prefix": "u", "partition": 1})"), "rule 3 overlaps rule 1"},
      {with_rules(first + R"({"prefix": "u:1:", "to": 5, "partition": 1})"), "rule 3 overlaps rule 1"},
      {with_rules(first + R"({"from": "xylophone", "partition": 1})"), "rule 3 overlaps rule 2"},
      {with_rules(first + R"({"prefx": "v", "partition": 1})"), "rule 3: unknown member \"prefx\""},
      {with_rules(R"({"to": 1, "to": 2, "partition": 1})"), "rule 1: \"to\" is given twice"},
      {with_rules(R"({"from": 2, "to": 1, "partition": 1})"), "rule 1: \"from\" comes after"},
      {with_rules(R"({"from": "b", "to": "a", "partition": 1})"), "rule 1: \"from\" comes after"},
      {with_rules(R"({"from": 1, "to": "a", "partition": 1})"), "both numbers or both strings"},
      {with_rules(R"({"from": -1, "partition": 1})"), "rule 1: \"from\" must be"},
      {with_rules(R"({"prefix": "a"})"), "rule 1: \"partition\" must be"},
      {with_rules(R"({"partition": 1024})"), "from 0 to 1023"},
  };
  for (const auto& [json, words] : mistakes) EXPECT_TRUE(mentions(refusal_of(json), words));
}

TEST(Routing, ALayoutRemembersEachEarlierRoutingOnce) {
  const Routing table = Routing::from_json(kTable);
  const Layout layout = Layout{Routing(16)}.heading_for(table).heading_for(Routing(2)).heading_for(table);
  const Layout read = Layout::parse(layout.serialize());
  EXPECT_EQ(read.routing, table);
  EXPECT_EQ(read.earlier, (std::vector{Routing(16), Routing(2)}));
  EXPECT_EQ(read.partitions_in_use(), 16U);
}

}  // namespace
}  // namespace shmdis::partition

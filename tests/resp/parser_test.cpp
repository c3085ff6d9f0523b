#include "resp/parser.h"

#include <gtest/gtest.h>

#include "tests/support/random.h"

namespace shmdis::test {
namespace {

using namespace std::string_literals;
using Words = std::vector<std::string>;

constexpr resp::Parser::Limits kLimits{.bulk_bytes = 1 << 20, .authenticated = true};
constexpr resp::Parser::Limits kBeforeAuth{.bulk_bytes = 1 << 20, .authenticated = false};

struct Parsed {
  std::vector<Words> requests;
  std::string fault;
  std::string unused;

  bool operator==(const Parsed&) const = default;
};

// Reads as a connection would: `first_bytes` of the input, then the rest `piece_bytes` at a time.
Parsed parse(std::string_view input, size_t first_bytes, size_t piece_bytes, const resp::Parser::Limits& limits) {
  Parsed parsed;
  resp::Parser parser;
  resp::Batch batch;
  for (size_t start = 0, end = std::min(first_bytes, input.size());; end += std::min(piece_bytes, input.size() - end)) {
    do {
      // Exactly as long as what has arrived, so that a sanitizer sees any read beyond it.
      const std::vector<char> arrived(input.begin() + start, input.begin() + end);
      parsed.fault = parser.parse({arrived.data(), arrived.size()}, limits, batch);
      if (!parsed.fault.empty()) return parsed;
      for (const resp::Batch::Request& request : batch.requests()) {
        const std::string_view* words = batch.words() + request.first_word;
        parsed.requests.emplace_back(words, words + request.word_count);
      }
      start += batch.input_end();
    } while (!batch.requests().empty());
    if (end < input.size()) continue;
    parsed.unused = input.substr(start);
    return parsed;
  }
}

Parsed parse(std::string_view input, const resp::Parser::Limits& limits = kLimits) {
  return parse(input, SIZE_MAX, SIZE_MAX, limits);
}

// Returns the result, which must not depend on how the input is cut.
Parsed parse_every_way(std::string_view input, const resp::Parser::Limits& limits = kLimits) {
  Parsed whole = parse(input, limits);
  for (size_t cut = 0; cut < input.size(); ++cut) {
    EXPECT_TRUE(parse(input, cut, SIZE_MAX, limits) == whole) << "cut at " << cut << " of " << input;
  }
  for (const size_t piece : {1, 2, 7}) {
    EXPECT_TRUE(parse(input, 0, piece, limits) == whole) << "pieces of " << piece << " of " << input;
  }
  return whole;
}

std::string encode(const Words& words) {
  std::string text = "*" + std::to_string(words.size()) + "\r\n";
  for (const std::string& word : words) text += "$" + std::to_string(word.size()) + "\r\n" + word + "\r\n";
  return text;
}

TEST(Parser, ReadsEveryFormHoweverItIsCut) {
  const Words binary = {"SET", "", "a\r\n\0*$"s, std::string(10, 'x'), std::string(99, 'y'), std::string(100, 'z')};
  const Words many(12, "w");
  const Parsed parsed =
      parse_every_way(encode({"PING"}) + "*0\r\n*-1\r\n\r\n" + encode(binary) + "set \"a b\\n\" 'c'\r\n  \nGET k\n" +
                      encode(many) + "*2\r\n$1\r\na\r\n$3\r\nb");
  EXPECT_EQ(parsed.requests, (std::vector<Words>{{"PING"}, binary, {"set", "a b\n", "c"}, {"GET", "k"}, many}));
  EXPECT_EQ(parsed.unused, "*2\r\n$1\r\na\r\n$3\r\nb");
}

TEST(Parser, ReadsLongPipelinesAndLongRequests) {
  std::vector<Words> requests(3 * resp::Batch::kMostRequests + 1, {"GET", "key"});
  requests[70] = Words(70'000, "");
  requests[71] = {std::string(kLimits.bulk_bytes, 'v')};
  std::string input;
  for (const Words& words : requests) input += encode(words);
  EXPECT_TRUE(parse(input).requests == requests);
  EXPECT_TRUE(parse(input, 0, 16'384, kLimits).requests == requests);
}

TEST(Parser, NamesEachFaultAfterTheRequestsBeforeIt) {
  const std::pair<std::string, std::string> cases[] = {
      {"*x\r\n", "invalid multibulk length"},
      {"*\r\n", "invalid multibulk length"},
      {"*01\r\n$1\r\na\r\n", "invalid multibulk length"},
      {"*2147483648\r\n", "invalid multibulk length"},
      {"*1\r\n+a\r\n", "expected '$', got '+'"},
      {"*1\r\n\r\n", "expected '$', got '\r'"},
      {"*1\r\n$-1\r\n", "invalid bulk length"},
      {"*1\r\n$01\r\na\r\n", "invalid bulk length"},
      {"*2\r\n$1\r\na\r\n$1048577\r\n", "invalid bulk length"},
      {"*1\r\n$99999999999999999999\r\n", "invalid bulk length"},
      {"get \"a\r\n", "unbalanced quotes in request"},
  };
  for (const auto& [input, fault] : cases) {
    const Parsed parsed = parse_every_way("PING\r\n" + input);
    EXPECT_EQ(parsed.fault, fault) << input;
    EXPECT_EQ(parsed.requests.size(), 1U) << input;
  }
  const std::string endless(65'537, '1');
  EXPECT_EQ(parse(endless).fault, "too big inline request");
  EXPECT_EQ(parse("*" + endless).fault, "too big mbulk count string");
  EXPECT_EQ(parse("*1\r\n$" + endless).fault, "too big bulk count string");
  EXPECT_EQ(parse(endless.substr(1)).fault, "");
  EXPECT_EQ(parse("*2147483647\r\n$1048576\r\n").fault, "");
}

TEST(Parser, IsStrictBeforeAuthentication) {
  EXPECT_EQ(parse_every_way("*11\r\n", kBeforeAuth).fault, "unauthenticated multibulk length");
  EXPECT_EQ(parse_every_way("*1\r\n$16385\r\n", kBeforeAuth).fault, "unauthenticated bulk length");
  EXPECT_EQ(parse(encode(Words(10, std::string(16'384, 'p'))), kBeforeAuth).requests.size(), 1U);
  resp::Batch batch;
  resp::Parser().parse("AUTH p\r\nPING\r\n", kBeforeAuth, batch);
  EXPECT_EQ(batch.requests().size(), 1U) << "the next request must be read under the limits that AUTH leaves";
}

TEST(Parser, ReadsDamagedInputTheSameHoweverItIsCut) {
  Random random(1);
  const std::string sound = encode({"SET", "key", "0123456789ab"}) + "GET 'k'\r\n" + encode({"", "a"});
  for (int round = 0; round < 200 && !HasFailure(); ++round) {
    std::string input = sound;
    for (int edits = random.between(1, 3); edits > 0; --edits) {
      input.replace(random.below(input.size()), random.below(2), random.below(2), random.pick("*$\r\n-019 \"'"s));
    }
    parse_every_way(input);
  }
}

}  // namespace
}  // namespace shmdis::test

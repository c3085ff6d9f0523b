#include "tests/differential/vocabulary.h"

#include <stdexcept>

#include "tests/support/text.h"

namespace shmdis::test {
namespace {

using namespace std::string_literals;

std::vector<std::string> list(const char* words) { return split(words, ' '); }

std::map<std::string, std::vector<std::string>> common_lists() {
  return {
      {"key", {"a", "b", "{tag}1", "\0\xff\r\n"s, "x{tag}2", "", "{}c", std::string(300, 'k'), std::string(2048, 'K')}},
      {"stranger", list("a-string a-list a-hash a-set a-zset")},
      {"text", {"", "a", "hello", "hello world", "\0"s, "\r\n", "\xff\xfe\x80", "1\0"s, " 1", "1 ", "+1", "01", "-0"}},
      {"integer", list("0 1 -1 2 7 -10 100 127 128 -129 255 256 4095 32768 65536 -8388609 2147483647 -2147483649 "
                       "4294967296 9007199254740993 9223372036854775806 9223372036854775807 -9223372036854775807 "
                       "-9223372036854775808")},
      {"float", list("0 1 -1 0.5 -2.25 0.1 3.0 10.50 1e3 5.0e-3 1e17 1e-17 -1e30 3.141592653589793 .5 5. inf -inf")},
      {"junk",
       {"",
        "junk",
        " ",
        "\0"s,
        "1.5",
        "1e2",
        "0x10",
        "nan",
        "+inf",
        "1e400",
        "1e5000",
        "-",
        "+",
        "(",
        "[",
        "(1",
        "*",
        "+1",
        "01",
        "-0",
        " 1",
        "1 ",
        "1\0"s,
        "0",
        "1",
        "-1",
        "a\r\nb",
        "9223372036854775808",
        "-9223372036854775809",
        "18446744073709551616"}},
      {"ttl", list("1 1 1 1 1 1 1 1 1 1 0 -1")},  // The generator stretches each 1 into a long time.
      {"database", list("0 0 1 1 2 15 16 -1")},
      {"glob",
       list(R"(* * ** ? ?? a* *1 *1*2* m? m[0-4]* m[^1-3] [a-c] [c-a] [ab [] [^] {tag}* *{*}* \a a\ [\]] k*k)")},
  };
}

}  // namespace

Vocabulary::Vocabulary(const Family& family, Random& random, Client& redis)
    : family_(family), random_(random), redis_(redis), lists_(family.words), span_(family.large ? 6000 : 12) {
  auto common = common_lists();
  if (family.large) common["key"].resize(4);
  lists_.merge(common);
}

std::string Vocabulary::draw(const std::string& placeholder, const Command& command) {
  if (placeholder == "key") return key();
  if (const auto found = lists_.find(placeholder); found != lists_.end()) return random_.pick(found->second);
  if (placeholder == "value") return value();
  if (placeholder == "member") return member();
  if (placeholder == "score") return score();
  if (placeholder == "small") return number(0, 9);
  if (placeholder == "count") return number(0, random_.percent(70) ? 4 : span_ / 2);
  if (placeholder == "index") return random_.percent(40) ? number(-3, 3) : number(-span_, span_);
  if (placeholder == "offset") return number(0, random_.percent(90) ? 70 : random_.percent(70) ? 5000 : 200'000);
  if (placeholder == "position") return (random_.percent(40) ? "-" : "") + draw("offset", command);
  if (placeholder == "numeral") return number(-span_, span_);
  if (placeholder == "score_bound") return (random_.percent(30) ? "(" : "") + score();
  if (placeholder == "lex_bound") return (random_.percent(50) ? "(" : "[") + member();
  if (placeholder == "at") return std::to_string(random_.percent(10) ? 1 : kFixedDeadlinesSeconds + random_.below(4));
  if (placeholder == "at_ms") return draw("at", command) + random_.pick(list("000 001 499 500 999"));
  // The value and the digest that the command's key holds now, or else some other.
  if (placeholder == "current" || placeholder == "digest") {
    const Reply held = redis_({placeholder == "current" ? "GET" : "DIGEST", command.words.at(1)});
    if (held.type == Reply::Type::bulk && !held.nil && random_.percent(60)) return held.text;
    return placeholder == "current" ? value() : "0123456789abcDEF";
  }
  throw std::invalid_argument("unknown placeholder " + placeholder);
}

std::string Vocabulary::key() {
  return random_.pick(lists_[family_.mixed_types && random_.percent(4) ? "stranger" : "key"]);
}

std::string Vocabulary::value() {
  const int kind = random_.below(100);
  if (kind < 25) return random_.pick(lists_["text"]);
  if (kind < 50) return random_.pick(lists_["integer"]);
  if (kind < 60) return random_.pick(lists_["float"]);
  if (kind < 92 || (family_.large && random_.percent(90))) return bytes(random_.between(1, 70));
  // Sizes near a power of two are where a value changes its form.
  if (kind < 98 || family_.large) return bytes((1 << random_.between(7, 13)) + random_.between(-24, 8));
  return bytes(random_.between(10'000, 100'000));
}

// The same number always gives the same member, so that it can be found again.
std::string Vocabulary::member() {
  if (random_.percent(6)) return random_.pick(lists_[random_.percent(50) ? "text" : "integer"]);
  const int id = random_.below(span_);
  if (id % 3 == 0) return std::to_string(id);
  const int padding_bytes = id % 211 == 100 ? 2000 + id : id % 31 == 10 ? 70 : 0;
  return "m" + std::to_string(id) + std::string(padding_bytes, '.');
}

std::string Vocabulary::score() {
  if (random_.percent(family_.large ? 2 : 25)) return random_.pick(lists_["float"]);
  return number(-span_ / 4, span_ / 4) + (random_.percent(20) ? ".5" : "");
}

std::string Vocabulary::bytes(int size_bytes) {
  // Runs of 0x00 and 0xff give the bit commands something to skip.
  if (random_.percent(15)) return std::string(size_bytes, random_.percent(50) ? '\0' : '\xff');
  std::string drawn;
  while (std::ssize(drawn) < size_bytes) {
    const std::uint64_t bits = random_.next();
    drawn.append(reinterpret_cast<const char*>(&bits), sizeof bits);
  }
  return drawn.substr(0, size_bytes);
}

}  // namespace shmdis::test

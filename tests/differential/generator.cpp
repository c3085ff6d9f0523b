#include "tests/differential/generator.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <limits>
#include <stdexcept>

#include "tests/support/text.h"

namespace shmdis::test {
namespace {

constexpr int kMutatedPercent = 20;

// The position of the first of `wanted` that is outside all brackets, or the text's size.
std::size_t find_outside_brackets(std::string_view text, std::string_view wanted) {
  int depth = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char letter = text[i];
    if (depth == 0 && wanted.find(letter) != std::string_view::npos) return i;
    if (letter == '(' || letter == '[' || letter == '{') ++depth;
    if (letter == ')' || letter == ']' || letter == '}') --depth;
  }
  if (depth != 0) throw std::invalid_argument("unbalanced pattern: " + std::string(text));
  return text.size();
}

std::vector<std::string_view> split_outside_brackets(std::string_view text, std::string_view separator) {
  std::vector<std::string_view> pieces;
  while (!text.empty()) {
    const std::size_t end = find_outside_brackets(text, separator);
    if (end > 0) pieces.push_back(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return pieces;
}

// A number from `low` to `high`, `distance` words after `marker`, must not be sent as it is.
struct Hazard {
  enum class Kind { seconds, milliseconds, size };

  const char* markers;
  std::size_t distance;
  Kind kind;
  std::int64_t low = 1;
  std::int64_t high = std::numeric_limits<std::int64_t>::max() - 2;  // The two largest overflow, which is a test.
  const char* command = nullptr;                                     // Null for any.
};

constexpr std::array<Hazard, 8> kHazards = {{
    {"ex", 1, Hazard::Kind::seconds},
    {"px", 1, Hazard::Kind::milliseconds},
    {"setex expire hexpire", 2, Hazard::Kind::seconds},
    {"psetex pexpire hpexpire", 2, Hazard::Kind::milliseconds},
    {"setrange", 2, Hazard::Kind::size, 1 << 20, 1 << 29},
    {"setbit", 2, Hazard::Kind::size, 1 << 23, (1LL << 32) - 1},
    {"set incrby", 2, Hazard::Kind::size, 1 << 23, (1LL << 32) - 1, "bitfield"},
    {"srandmember hrandfield zrandmember", 2, Hazard::Kind::size, -std::numeric_limits<std::int64_t>::max(), -10'000},
}};

bool applies(const Hazard& hazard, const Command& command, std::size_t position, std::int64_t number) {
  if (position < hazard.distance || number < hazard.low || number > hazard.high) return false;
  if (hazard.command != nullptr && lower_case(command.words[0]) != hazard.command) return false;
  const std::string& marker = command.words[position - hazard.distance];
  if (marker.empty() || std::isalpha(static_cast<unsigned char>(marker.back())) == 0) return false;
  const std::vector<std::string> markers = split(hazard.markers, ' ');
  return std::find(markers.begin(), markers.end(), lower_case(marker)) != markers.end();
}

}  // namespace

Command Generator::generate(std::string_view pattern, bool may_mutate) {
  Command command;
  expand(pattern, command);
  if (may_mutate && random_.percent(kMutatedPercent)) {
    // Two faults in one command show which of them a server reports first.
    for (int faults = random_.percent(35) ? 2 : 1; faults > 0; --faults) mutate(pattern, command);
  }
  defuse(command);
  return command;
}

void Generator::expand(std::string_view pattern, Command& command) {
  for (const std::string_view item : split_outside_brackets(pattern, " ")) {
    if (const std::size_t bracket = item.find_first_of("([{"); bracket != std::string_view::npos) {
      expand_group(item.substr(0, bracket + 1), item.substr(bracket + 1, item.size() - bracket - 2), command);
    } else if (item[0] >= 'a' && item[0] <= 'z') {
      command.words.push_back(vocabulary_.draw(std::string(item), command));
    } else {
      command.words.emplace_back(item);
    }
  }
}

void Generator::expand_group(std::string_view opening, std::string_view body, Command& command) {
  int times = 1;
  if (opening == "[") times = random_.below(2);
  if (opening == "{") times = random_.between(1, 4);
  if (opening == "={") times = last_count_;
  if (opening == "*{") times = family_.large ? random_.between(300, 1500) : random_.between(5, 30);
  if (opening == "#{") {
    times = last_count_ = random_.between(1, 4);
    command.words.push_back(std::to_string(times));
  }
  const std::vector<std::string_view> alternatives = split_outside_brackets(body, "|");
  for (; times > 0; --times) expand(random_.pick(alternatives), command);
}

// The command's name stays, and new keywords come only from the same pattern, so the form's comparison still fits.
void Generator::mutate(std::string_view pattern, Command& command) {
  std::vector<std::string>& words = command.words;
  const auto any_argument = [&] { return words.begin() + random_.between(1, static_cast<int>(words.size()) - 1); };
  const auto any_gap = [&] { return words.begin() + random_.between(1, static_cast<int>(words.size())); };
  Command sibling;
  expand(pattern, sibling);
  sibling.words[0] = vocabulary_.draw("junk", command);
  const auto sibling_tail = sibling.words.begin() + random_.below(sibling.words.size());

  switch (random_.below(words.size() == 1 ? 3 : 10)) {
    case 0:
      for (char& letter : words[random_.below(words.size())]) {
        if (std::isalpha(static_cast<unsigned char>(letter)) != 0 && random_.percent(70)) letter ^= 'a' ^ 'A';
      }
      break;
    case 1:
      words.insert(any_gap(), *sibling_tail);
      break;
    case 2:  // Options repeated, in conflict, or in another order.
      words.insert(random_.percent(60) ? words.end() : any_gap(), sibling_tail, sibling.words.end());
      break;
    case 3:
      words.erase(any_argument());
      break;
    case 4:
      words.erase(any_argument(), words.end());
      break;
    case 5: {
      const auto first = any_argument();
      std::iter_swap(first, any_argument());
      break;
    }
    case 6:
      words[1] = vocabulary_.draw(family_.mixed_types ? "stranger" : "junk", command);
      break;
    default: {
      const auto target = any_argument();
      *target = vocabulary_.draw(random_.percent(50) ? "junk" : "integer", command);
    }
  }
}

void Generator::defuse(Command& command) {
  for (std::size_t position = 1; position < command.words.size(); ++position) {
    std::string& word = command.words[position];
    std::int64_t number = 0;
    const auto parsed = std::from_chars(word.data(), word.data() + word.size(), number);
    if (parsed.ec != std::errc() || std::to_string(number) != word) continue;
    for (const Hazard& hazard : kHazards) {
      if (!applies(hazard, command, position, number)) continue;
      if (hazard.kind == Hazard::Kind::size) {
        word = std::to_string(number % 1000);
      } else {
        // Hours apart, in no order, and never the same twice in a million, so that GT and LT cannot hang on the clock.
        const std::int64_t seconds = 10'000 * (1 + ++ttl_sequence_ * 618'041 % 1'000'003);
        word = std::to_string(hazard.kind == Hazard::Kind::seconds ? seconds : seconds * 1000);
      }
    }
  }
}

}  // namespace shmdis::test

#include "redis-compat/table/command_syntax.h"

#include <algorithm>
#include <span>

#include "redis-compat/letter_case.h"

namespace shmdis::compat {
namespace {

using Kind = Argument::Kind;
using Sequence = std::vector<Argument>;

constexpr std::string_view kEllipsis = "...";

bool is_bare(const Argument& argument, Kind kind) {
  return argument.kind == kind && !argument.optional && (kind == Kind::keyword || argument.token.empty());
}

// A keyword belongs to the value that follows it.
Sequence attach_keywords(Sequence sequence) {
  Sequence attached;
  for (Argument& argument : sequence) {
    if (!attached.empty() && is_bare(attached.back(), Kind::keyword) && is_bare(argument, Kind::value)) {
      argument.token = attached.back().token;
      attached.pop_back();
    }
    attached.push_back(std::move(argument));
  }
  return attached;
}

Argument as_one(Sequence sequence) {
  sequence = attach_keywords(std::move(sequence));
  if (sequence.size() == 1) return sequence[0];
  return {.kind = Kind::block, .name = sequence.at(0).name + "-block", .parts = sequence};
}

class Parser {
 public:
  explicit Parser(std::string_view syntax) : rest_(syntax) {}

  // Stops at a bar, a closing bracket, an ellipsis or the end.
  Sequence sequence() {
    Sequence found;
    for (std::string_view word = peek(); !word.empty(); word = peek()) {
      if (word == "|" || word == "]" || word == ">" || word == kEllipsis) break;
      take(word);
      if (word == "[" || word == "<") {
        add_group(found, word == "[");
      } else if (word == upper_case(word)) {
        found.push_back({Kind::keyword, lower_case(word), std::string(word)});
      } else {
        found.push_back({Kind::value, std::string(word)});
      }
    }
    return found;
  }

 private:
  std::string_view peek() {
    while (rest_.starts_with(' ')) rest_.remove_prefix(1);
    return rest_.substr(0, std::max<size_t>(rest_.find_first_of(" []<>|"), 1));
  }

  bool take(std::string_view word) {
    if (peek() != word) return false;
    rest_.remove_prefix(word.size());
    return true;
  }

  void add_group(Sequence& found, bool optional) {
    Sequence inside = sequence();
    if (peek() == "|") {
      Sequence choices = {as_one(inside)};
      while (take("|")) choices.push_back(as_one(sequence()));
      inside = {{.kind = Kind::choice, .name = choices[0].name + "-choice", .parts = choices}};
    }
    const bool repeats = take(kEllipsis);
    take(optional ? "]" : ">");
    if (inside.empty()) return;
    Argument group = as_one(inside);
    group.multiple |= repeats;
    group.repeats_token |= repeats && !group.token.empty();
    if (repeats && found.size() >= inside.size() && std::ranges::equal(std::span(found).last(inside.size()), inside)) {
      found.resize(found.size() - inside.size());
    } else {
      group.optional = optional;
    }
    found.push_back(std::move(group));
  }

  std::string_view rest_;
};

}  // namespace

std::vector<Argument> parse_syntax(std::string_view syntax) { return attach_keywords(Parser(syntax).sequence()); }

}  // namespace shmdis::compat

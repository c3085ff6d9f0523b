#include "redis-compat/config/directive_syntax.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

namespace shmdis::compat {
namespace {

constexpr std::array<std::pair<std::string_view, uint64_t>, 8> kUnits = {{
    {"", 1},
    {"b", 1},
    {"k", 1000},
    {"kb", 1 << 10},
    {"m", 1000 * 1000},
    {"mb", 1 << 20},
    {"g", 1000 * 1000 * 1000},
    {"gb", 1 << 30},
}};

template <typename Number>
Refusal check_range(const Syntax& syntax, Number number) {
  if (std::cmp_greater_equal(number, syntax.min) && std::cmp_less_equal(number, syntax.max)) return std::nullopt;
  return fmt::format("argument must be between {} and {} inclusive", spell_number(syntax, syntax.min),
                     spell_number(syntax, static_cast<int64_t>(syntax.max)));
}

Refusal parse_number(const Syntax& syntax, const std::string& text, int64_t& number) {
  const char* const end = text.data() + text.size();
  switch (syntax.kind) {
    case ValueKind::boolean:
      number = text == "yes" ? 1 : 0;
      return text == "yes" || text == "no" ? Refusal() : "argument must be 'yes' or 'no'";
    case ValueKind::integer:
      // Only the canonical spelling counts: no plus sign, leading zero or trailing text.
      std::from_chars(text.data(), end, number);
      return text == std::to_string(number) ? check_range(syntax, number)
                                            : "argument couldn't be parsed into an integer";
    case ValueKind::octal: {
      const auto [stop, error] = std::from_chars(text.data(), end, number, 8);
      if (stop != end || error != std::errc()) return "argument couldn't be parsed as an octal number";
      return check_range(syntax, number);
    }
    case ValueKind::memory: {
      const std::optional<uint64_t> size_bytes = parse_size_bytes(text);
      if (!size_bytes) return "argument must be a memory value";
      number = static_cast<int64_t>(*size_bytes);
      return check_range(syntax, *size_bytes);
    }
    default: {
      const std::vector<std::string> choices = split_at(syntax.choices, ", ");
      const auto chosen = std::ranges::find(choices, text, lower_case);
      if (chosen == choices.end()) return fmt::format("argument(s) must be one of the following: {}", syntax.choices);
      number = chosen - choices.begin();
      return std::nullopt;
    }
  }
}

}  // namespace

Refusal parse_value(const Syntax& syntax, std::string_view text, DirectiveValue& value) {
  if (syntax.kind == ValueKind::text || syntax.kind == ValueKind::words || syntax.kind == ValueKind::lines) {
    value.text = text;
    return std::nullopt;
  }
  if (Refusal refusal = parse_number(syntax, lower_case(text), value.number)) return refusal;
  value.text = spell_number(syntax, value.number);
  return std::nullopt;
}

std::string spell_number(const Syntax& syntax, int64_t number) {
  switch (syntax.kind) {
    case ValueKind::boolean:
      return number != 0 ? "yes" : "no";
    case ValueKind::octal:
      return fmt::format("{:o}", number);
    case ValueKind::memory:
      return std::to_string(static_cast<uint64_t>(number));
    case ValueKind::choice:
      return split_at(syntax.choices, ", ").at(static_cast<size_t>(number));
    default:
      return std::to_string(number);
  }
}

std::optional<uint64_t> parse_size_bytes(std::string_view text) {
  uint64_t count = 0;
  const auto [digits_end, error] = std::from_chars(text.begin(), text.end(), count);
  const auto* unit =
      std::ranges::find(kUnits, lower_case({digits_end, text.end()}), [](auto row) { return row.first; });
  uint64_t size_bytes = 0;
  if (error != std::errc() || unit == kUnits.end() || __builtin_mul_overflow(count, unit->second, &size_bytes)) {
    return std::nullopt;
  }
  return size_bytes;
}

std::vector<std::string> split_at(std::string_view text, std::string_view separator) {
  std::vector<std::string> pieces;
  for (size_t start = 0; !text.empty() && start <= text.size(); start += pieces.back().size() + separator.size()) {
    pieces.emplace_back(text.substr(start, text.find(separator, start) - start));
  }
  return pieces;
}

std::string join_words(std::span<const std::string> words) {
  std::string joined;
  for (const std::string& word : words) joined.append(word).push_back(' ');
  if (!joined.empty()) joined.pop_back();
  return joined;
}

}  // namespace shmdis::compat

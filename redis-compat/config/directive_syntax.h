#pragma once

// The kinds of value that directives take, and their text forms.

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "redis-compat/config/settings.h"
#include "redis-compat/letter_case.h"

namespace shmdis::compat {

enum class ValueKind : uint8_t {
  boolean,
  integer,
  octal,
  memory,  // A size such as 100mb.
  choice,  // One of `choices`. Its number is its place in that list.
  text,
  words,  // Text that a file may give as several arguments.
  lines,  // Lines of quoted words. A directive of this kind adds one each time it is given.
};

struct Syntax {
  ValueKind kind = ValueKind::text;
  int64_t min = 0;
  uint64_t max = std::numeric_limits<int64_t>::max();
  std::string_view choices;  // Separated by ", ".
};

struct DirectiveValue {
  int64_t number = 0;  // For every kind but text and words.
  std::string text;    // The canonical spelling.
};

// A refusal is worded as Redis words it.
[[nodiscard]] Refusal parse_value(const Syntax& syntax, std::string_view text, DirectiveValue& value);
std::string spell_number(const Syntax& syntax, int64_t number);

// Digits and an optional unit: b; k, m or g for powers of 1000; kb, mb or gb for powers of 1024.
std::optional<uint64_t> parse_size_bytes(std::string_view text);

// Empty text has no pieces; otherwise there is one more piece than there are separators.
std::vector<std::string> split_at(std::string_view text, std::string_view separator);
std::string join_words(std::span<const std::string> words);
}  // namespace shmdis::compat

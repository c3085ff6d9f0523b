#include "redis-compat/glob.h"

#include <algorithm>

namespace shmdis::compat {
namespace {

// A pattern with more matches nothing in Redis. Adjacent stars count as one.
constexpr size_t kMostInnerStars = 1000;

// Bytes compare as signed numbers, as they do in Redis on x86. Only a range can tell.
int fold(char byte, bool ignore_case) {
  return ignore_case && byte >= 'A' && byte <= 'Z' ? byte - 'A' + 'a' : static_cast<signed char>(byte);
}

// Consumes a class, whose opening bracket is already gone, and says whether it admits `byte`.
bool take_class(std::string_view& pattern, char byte, bool ignore_case) {
  const bool negated = pattern.starts_with('^');
  if (negated) pattern.remove_prefix(1);
  const int folded = fold(byte, ignore_case);
  bool listed = false;
  while (!pattern.empty() && pattern[0] != ']') {
    if (pattern[0] == '\\' && pattern.size() >= 2) {
      listed |= pattern[1] == byte;
      pattern.remove_prefix(2);
    } else if (pattern.size() >= 3 && pattern[1] == '-') {
      const auto [low, high] = std::minmax(pattern[0], pattern[2], [](signed char a, signed char b) { return a < b; });
      listed |= fold(low, ignore_case) <= folded && folded <= fold(high, ignore_case);
      pattern.remove_prefix(3);
    } else {
      listed |= fold(pattern[0], ignore_case) == folded;
      pattern.remove_prefix(1);
    }
  }
  if (!pattern.empty()) pattern.remove_prefix(1);
  return listed != negated;
}

// Consumes one element other than a star, and says whether it admits `byte`.
bool take_element(std::string_view& pattern, char byte, bool ignore_case) {
  char first = pattern[0];
  pattern.remove_prefix(1);
  if (first == '?') return true;
  if (first == '[') return take_class(pattern, byte, ignore_case);
  if (first == '\\' && !pattern.empty()) {
    first = pattern[0];
    pattern.remove_prefix(1);
  }
  return fold(first, ignore_case) == fold(byte, ignore_case);
}

}  // namespace

// Every element but a star matches exactly one byte. So once the elements between two stars have matched at their
// earliest place, a later place cannot help, and a mismatch needs only to let the latest star swallow one more byte.
bool glob_match(std::string_view pattern, std::string_view text, bool ignore_case) {
  if (text.empty()) return pattern.empty();  // as in Redis, where not even a star matches it
  std::string_view pattern_after_star;       // Empty until a star is seen.
  std::string_view text_after_star;
  size_t inner_stars = 0;
  while (!text.empty()) {
    if (pattern.starts_with('*')) {
      pattern.remove_prefix(1);
      if (pattern.empty()) return true;
      if (!pattern.starts_with('*') && ++inner_stars > kMostInnerStars) return false;
      pattern_after_star = pattern;
      text_after_star = text;
    } else if (!pattern.empty() && take_element(pattern, text[0], ignore_case)) {
      text.remove_prefix(1);
    } else if (pattern_after_star.empty()) {
      return false;
    } else {
      text_after_star.remove_prefix(1);
      pattern = pattern_after_star;
      text = text_after_star;
    }
  }
  return pattern.find_first_not_of('*') == std::string_view::npos;
}

}  // namespace shmdis::compat

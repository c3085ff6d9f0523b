#pragma once

#include <string_view>

namespace shmdis::compat {

// Matches as KEYS and SCAN do: `*`, `?`, `[abc]`, `[^a-z]` and backslash escapes. No pattern is malformed: a class
// left open runs to the end of the pattern, and a final backslash stands for itself. Empty text matches only the
// empty pattern. Takes time proportional to pattern length times text length at worst.
bool glob_match(std::string_view pattern, std::string_view text, bool ignore_case = false);

}  // namespace shmdis::compat

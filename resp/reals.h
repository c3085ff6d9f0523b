// Floating-point numbers as text, as Redis reads and writes them.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace shmdis::resp {

// What strtod accepts, "inf" and hexadecimal included, but no NaN, no spaces and nothing out of range.
std::optional<double> parse_double(std::string_view text);
std::optional<long double> parse_long_double(std::string_view text);

inline constexpr size_t kMostDoubleChars = 32;
// A short text that reads back as the same value. Returns the end.
char* write_double(char* to, double value);

// With up to 17 decimal places and no exponent, as INCRBYFLOAT stores it.
std::string format_long_double(long double value);

}  // namespace shmdis::resp

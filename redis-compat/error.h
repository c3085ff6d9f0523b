// A command that fails throws CommandError. The engine undoes whatever the command had changed or replied, and sends
// the error instead, so a handler may check things in Redis's order without regard to what it has done so far.
#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>

namespace shmdis::compat {

struct CommandError {
  std::string text;  // starts with its code, such as "ERR"
};

inline constexpr std::string_view kSyntaxError = "ERR syntax error";
inline constexpr std::string_view kWrongType = "WRONGTYPE Operation against a key holding the wrong kind of value";
inline constexpr std::string_view kNotAnInteger = "ERR value is not an integer or out of range";
inline constexpr std::string_view kNotAFloat = "ERR value is not a valid float";
inline constexpr std::string_view kNotPositive = "ERR value is out of range, must be positive";
inline constexpr std::string_view kNoSuchKey = "ERR no such key";
inline constexpr std::string_view kDatabaseOutOfRange = "ERR DB index is out of range";
inline constexpr std::string_view kOutOfMemory = "OOM command not allowed when used memory > 'maxmemory'.";

[[noreturn, gnu::cold]] void fail(std::string_view text);
[[noreturn, gnu::cold]] void fail_formatted(fmt::string_view format, fmt::format_args arguments);

template <class First, class... Rest>
[[noreturn]] void fail(fmt::format_string<const First&, const Rest&...> format, const First& first,
                       const Rest&... rest) {
  fail_formatted(format, fmt::make_format_args(first, rest...));
}

// A client's word as Redis quotes it in errors: up to its first zero byte, and at most this long.
inline std::string_view excerpt(std::string_view word, size_t most_bytes = std::string_view::npos) {
  return word.substr(0, std::min(word.find('\0'), most_bytes));
}

}  // namespace shmdis::compat

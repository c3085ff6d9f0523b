#pragma once

// The process's log, in Redis's line format: "PID:ROLE 02 Jan 2027 17:48:19.635 MARK text". Each line is one write to a
// file opened for that line alone, so lines from several processes never mix and a rotated file is replaced at once.
// Control characters are escaped, so text from a client cannot forge a line.

#include <fmt/core.h>

#include "redis-compat/config/settings.h"

namespace shmdis::server {

// Until this is called, notices and warnings go to standard output. Throws if the file cannot be written.
void open_log(const compat::Settings& settings);
void set_log_level(compat::LogLevel level);
// The letter after the process id. It starts as 'M'.
void set_log_role(char role);

// Leaves errno as it was.
void write_log(compat::LogLevel level, fmt::string_view format, fmt::format_args arguments);

template <typename... Arguments>
void log_debug(fmt::format_string<const Arguments&...> format, const Arguments&... arguments) {
  write_log(compat::LogLevel::debug, format, fmt::make_format_args(arguments...));
}

template <typename... Arguments>
void log_verbose(fmt::format_string<const Arguments&...> format, const Arguments&... arguments) {
  write_log(compat::LogLevel::verbose, format, fmt::make_format_args(arguments...));
}

template <typename... Arguments>
void log_notice(fmt::format_string<const Arguments&...> format, const Arguments&... arguments) {
  write_log(compat::LogLevel::notice, format, fmt::make_format_args(arguments...));
}

template <typename... Arguments>
void log_warning(fmt::format_string<const Arguments&...> format, const Arguments&... arguments) {
  write_log(compat::LogLevel::warning, format, fmt::make_format_args(arguments...));
}

}  // namespace shmdis::server

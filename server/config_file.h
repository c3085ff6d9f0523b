#pragma once

#include <span>
#include <string>

#include "redis-compat/config/settings.h"

namespace shmdis::server {

// Reads `[FILE] [-] [--directive value ...]`, the arguments after the program's name, as redis-server does: the file,
// then standard input if `-` is given, then the options. A later value replaces an earlier one. Fills in `dir`,
// `shm_dir` and `config_file`, and leaves the working directory alone.
//
// Throws std::runtime_error, whose text names the file and line (or the option) and the cause.
compat::Settings load_settings(std::span<const std::string> arguments);

// A path from the configuration, made absolute. As in Redis, a relative one starts from `dir`.
std::string resolve_path(const compat::Settings& settings, const std::string& path);

}  // namespace shmdis::server

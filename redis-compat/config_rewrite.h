// CONFIG REWRITE.
#pragma once

#include "redis-compat/settings.h"

namespace shmdis::compat {

// A configuration file's text, changed as little as will make it give these settings. Comments, order, line ends and
// the spelling of values that still hold are kept.
std::string rewrite_config(std::string_view text, const Settings& settings);

// Replaces Settings::config_file in one step, keeping its mode and owner. Throws std::system_error.
void rewrite_config_file(const Settings& settings);

}  // namespace shmdis::compat

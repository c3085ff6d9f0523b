// CONFIG REWRITE.
#pragma once

#include "redis-compat/config/settings.h"

namespace shmdis::compat {

class Users;

// Changes Settings::config_file as little as will make it give these settings and users. Comments, order, line ends and
// the spelling of settings that still hold are kept. Throws std::runtime_error.
void rewrite_config_file(const Settings& settings, const Users& users);

}  // namespace shmdis::compat

#pragma once

#include <vector>

#include "redis-compat/table/command.h"

namespace shmdis::compat {

// A request's words with its passwords and user names replaced, for the slow log and MONITOR.
std::vector<std::string_view> redact(const CommandRow& command, Words words);

}  // namespace shmdis::compat

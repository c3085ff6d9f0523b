#pragma once

#include <string_view>

namespace shmdis::compat {

// Whether this lower-case name is of a command or subcommand that Redis has and shmdis lacks. Rules such as `-failover`
// are common, so they are kept, though they have nothing to act on.
bool is_absent_command(std::string_view name);

}  // namespace shmdis::compat

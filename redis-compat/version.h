#pragma once

#include <string_view>

namespace shmdis::compat {

// The Redis whose behaviour this follows. Clients choose features by it.
inline constexpr std::string_view kRedisVersion = "8.8.0";

}  // namespace shmdis::compat

#pragma once

#include <cstdint>

#include "redis-compat/error.h"

namespace shmdis::compat {

// Returns the value, or fails, naming the argument and its range.
inline int64_t in_range(std::string_view name, int64_t value, int64_t least, int64_t most) {
  if (value < least || value > most) fail("ERR {} must be between {} and {}", name, least, most);
  return value;
}

}  // namespace shmdis::compat

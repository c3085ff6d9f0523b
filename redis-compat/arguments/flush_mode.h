#pragma once

#include "redis-compat/call.h"

namespace shmdis::compat {

// Allows SYNC, ASYNC or nothing. They are the same here: a flush hands whole heaps back without visiting their keys.
inline void check_flush_mode(Options options, std::string_view error = kSyntaxError) {
  if (!options.take("sync")) options.take("async");
  if (options) fail(error);
}

}  // namespace shmdis::compat

// Each other file in this folder holds the handlers of some commands and, at its end, their rows.
#pragma once

#include <vector>

#include "redis-compat/table/command.h"

namespace shmdis::compat {

std::vector<Family> all_families();

}  // namespace shmdis::compat

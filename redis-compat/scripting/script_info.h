#pragma once

#include "redis-compat/monitoring/info.h"

namespace shmdis::compat::scripting {

// The part of INFO's memory section that concerns scripts.
void write_memory_fields(Info& info);

}  // namespace shmdis::compat::scripting

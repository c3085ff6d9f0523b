#pragma once

#include <string_view>

#include "redis-compat/scripting/shared_state.h"

namespace shmdis::compat::scripting {

Digest sha1_of(std::string_view bytes);
inline std::string_view text_of(const Digest& digest) { return {digest.data(), digest.size()}; }

}  // namespace shmdis::compat::scripting

#pragma once

#include <string>
#include <string_view>

namespace shmdis::compat {

// Only ASCII letters change.
std::string upper_case(std::string_view text);
std::string lower_case(std::string_view text);

}  // namespace shmdis::compat

// Redis's command tips, from which cluster clients learn where to send a command and how to merge the replies.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace shmdis::compat {

std::vector<std::string> tips_for(std::string_view command_name);

}  // namespace shmdis::compat

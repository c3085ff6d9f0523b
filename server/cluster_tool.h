#pragma once

#include <string>
#include <vector>

namespace shmdis::server {

// `shmdis cluster`. False if the arguments make no sense. Throws std::runtime_error.
bool run_cluster_tool(const std::vector<std::string>& arguments);

}  // namespace shmdis::server

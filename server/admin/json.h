// The admin endpoint's JSON.
#pragma once

#include "server/admin/report.h"

namespace shmdis::server {

std::string to_json(const Report& report);
std::string to_json(const compat::RatePolicy& policy);
std::string error_json(std::string_view message);

// Throws CommandError, naming what is wrong.
compat::RatePolicy parse_policy(std::string_view json);

}  // namespace shmdis::server

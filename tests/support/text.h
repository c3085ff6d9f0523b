#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace shmdis::test {

// Leaves out empty pieces.
std::vector<std::string> split(std::string_view text, char separator);

std::string lower_case(std::string_view text);

}  // namespace shmdis::test

#pragma once

#include <string>
#include <string_view>

namespace shmdis::test {

// Tries the recipe under a heading of a page of the manual. The section's `conf` block, if it has one, configures a new
// server. In its `console` blocks, each command follows "> " and is followed by its reply in plain form. `$name` in a
// reply stands for any number, and in later commands for that number.
void run_recipe(const std::string& page_path, std::string_view heading);

}  // namespace shmdis::test

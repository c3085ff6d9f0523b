#include "redis-compat/acl/absent_commands.h"

#include <algorithm>
#include <array>

#include "redis-compat/acl/selector.h"

namespace shmdis::compat {
namespace {

// A container stands for its subcommands too.
// clang-format off
constexpr auto kAbsentCommands = std::to_array<std::string_view>({
    "arcount", "ardel", "ardelrange", "arget", "argetrange", "argrep", "arinfo", "arinsert", "arlastitems", "arlen",
    "armget", "armset", "arnext", "arop", "arring", "arscan", "arseek", "arset", "bgrewriteaof", "cluster", "debug",
    "failover", "hotkeys", "module", "restore-asking", "trimslots", "vadd", "vcard", "vdim", "vemb", "vgetattr",
    "vinfo", "vismember", "vlinks", "vrandmember", "vrange", "vrem", "vsetattr", "vsim",
});
// clang-format on

}  // namespace

bool is_absent_command(std::string_view name) {
  const auto is_listed = [](std::string_view listed) { return std::ranges::count(kAbsentCommands, listed) != 0; };
  return !has_space(name) && (is_listed(name) || is_listed(name.substr(0, name.find('|'))));
}

}  // namespace shmdis::compat

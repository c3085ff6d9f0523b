// What a script or a library says of itself, in a first line such as "#!lua flags=no-writes".
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace shmdis::compat::scripting {

// Each flag's bit is its place here. The last three concern replicas and clusters.
inline constexpr std::array<std::string_view, 5> kFlagNames = {"no-writes", "allow-oom", "allow-stale", "no-cluster",
                                                               "allow-cross-slot-keys"};
inline constexpr uint32_t kNoWrites = 1U << 0;
inline constexpr uint32_t kAllowOom = 1U << 1;
inline constexpr uint32_t kAllowStale = 1U << 2;
inline constexpr uint32_t kNoCluster = 1U << 3;
inline constexpr uint32_t kAllowCrossSlotKeys = 1U << 4;
// A script with no such line, which is judged command by command.
inline constexpr uint32_t kUndeclared = 1U << kFlagNames.size();

std::optional<uint32_t> flag_named(std::string_view name);

// `code` leaves out the first line but for its end, so that lines keep their numbers.
struct ScriptSource {
  uint32_t flags;
  std::string_view code;
};
struct LibrarySource {
  std::string name;
  std::string_view code;
};

// These fail with Redis's errors.
ScriptSource parse_script(std::string_view text);
LibrarySource parse_library(std::string_view text);

// For a library or a function.
bool is_valid_name(std::string_view name);
inline constexpr std::string_view kInvalidName =
    "ERR Library names can only contain letters, numbers, or underscores(_) and must be at least one character long";

}  // namespace shmdis::compat::scripting

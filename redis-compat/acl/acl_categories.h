// Redis's ACL categories, which follow from a command's group and flags.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace shmdis::compat {

struct Command;

// In the order in which ACL CAT and COMMAND INFO list them.
inline constexpr auto kCategoryNames = std::to_array<std::string_view>({
    "keyspace", "read",     "write",       "set",        "sortedset",   "list",      "hash",  "string",
    "array",    "bitmap",   "hyperloglog", "geo",        "stream",      "pubsub",    "admin", "fast",
    "slow",     "blocking", "dangerous",   "connection", "transaction", "scripting",
});

// Bit N stands for kCategoryNames[N].
using Categories = uint32_t;

// The category with this name, in any letter case and without its "@". Zero if there is none.
Categories category_named(std::string_view name);
Categories categories_of(const Command& command);

}  // namespace shmdis::compat

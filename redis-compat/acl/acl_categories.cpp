#include "redis-compat/acl/acl_categories.h"

#include <algorithm>

#include "redis-compat/table/command_table.h"

namespace shmdis::compat {
namespace {

constexpr Categories find_category(std::string_view name) {
  for (size_t index = 0; index < kCategoryNames.size(); ++index) {
    if (is_word(name, kCategoryNames[index])) return Categories{1} << index;
  }
  return 0;
}

// By Group.
constexpr auto kGroupCategories = std::to_array<Categories>({
    find_category("keyspace"),
    find_category("string"),
    find_category("bitmap"),
    find_category("hash"),
    find_category("list"),
    find_category("set"),
    find_category("sortedset"),
    find_category("stream"),
    find_category("hyperloglog"),
    find_category("geo"),
    find_category("pubsub"),
    find_category("transaction"),
    find_category("scripting"),
    find_category("connection"),
    0,
    0,
});
static_assert(kGroupCategories.size() == static_cast<size_t>(Group::server) + 1);

Categories subject_of(const Command& command) {
  const auto is_one_of = [&](std::initializer_list<std::string_view> names) {
    return std::find(names.begin(), names.end(), command.name) != names.end();
  };
  if (is_one_of({"dbsize", "flushall", "flushdb", "swapdb"})) return find_category("keyspace");
  if (is_one_of({"sort", "sort_ro"})) return find_category("set") | find_category("sortedset") | find_category("list");
  if (is_one_of({"wait", "waitaof", "asking", "readonly", "readwrite", "command"})) return find_category("connection");
  if (is_one_of({"role", "lastsave"})) return find_category("admin") | find_category("dangerous");
  if (command.name.starts_with("command|")) return find_category("connection");
  if (!command.subcommands.empty() || command.name == "pubsub|help") return 0;
  return kGroupCategories[static_cast<size_t>(command.group)];
}

}  // namespace

Categories category_named(std::string_view name) { return find_category(name); }

Categories categories_of(const Command& command) {
  Categories categories = subject_of(command) | find_category((command.flags & kFast) != 0 ? "fast" : "slow");
  const auto add_if = [&](uint32_t flags, std::string_view name) {
    if ((command.flags & flags) != 0) categories |= find_category(name);
  };
  if (command.group != Group::scripting) add_if(kReadOnly, "read");
  add_if(kWrite, "write");
  add_if(kAdmin, "admin");
  add_if(kAdmin | kDangerous, "dangerous");
  add_if(kPubSub, "pubsub");
  add_if(kBlocking, "blocking");
  return categories;
}

}  // namespace shmdis::compat

#include "redis-compat/table/command_table.h"

#include <algorithm>

#include "redis-compat/call.h"
#include "redis-compat/commands/families.h"
#include "redis-compat/letter_case.h"
#include "redis-compat/monitoring/statistics.h"
#include "shm/invariant.h"

namespace shmdis::compat {
namespace {

constexpr size_t kMostQuotedBytes = 128;
constexpr size_t kMostNameBytes = 64;

void help(Call& call) {
  const Command& container = *static_cast<const Command&>(call.command).container;
  call.reply.array(1 + 2 * container.subcommands.size());
  call.reply.simple(upper_case(container.name) + " <subcommand> [<arg> [value] [opt] ...]. Subcommands are:");
  for (const Command* subcommand : container.subcommands) {
    const std::string name = upper_case(subcommand->name.substr(container.name.size() + 1));
    call.reply.simple(subcommand->syntax.empty() ? name : fmt::format("{} {}", name, subcommand->syntax));
    call.reply.simple(fmt::format("    {}", subcommand->summary));
  }
}

Command::KeyShape key_shape_of(const CommandRow& row) {
  using Shape = Command::KeyShape;
  const KeySpec& first = row.keys[0];
  if (first.kind == KeySpec::Kind::none || (first.flags & kNotKey) != 0) return Shape::none;
  if (first.kind != KeySpec::Kind::range || first.keyword != nullptr || row.keys[1].kind != KeySpec::Kind::none) {
    return Shape::general;
  }
  if (first.last == 0) return Shape::one;
  return first.last < 0 ? Shape::range : Shape::general;
}

}  // namespace

const CommandTable& CommandTable::instance() {
  static const CommandTable table;
  return table;
}

CommandTable::CommandTable() {
  for (const Family& family : all_families()) {
    for (const CommandRow& row : family.rows) add(row, family.group);
  }
  std::vector<const Command*> containers;
  for (const Command& command : commands_) {
    const bool letters =
        std::all_of(command.name.begin(), command.name.end(), [](char c) { return c >= 'a' && c <= 'z'; });
    if (!command.subcommands.empty()) {
      containers.push_back(&command);
    } else if (letters && command.name.size() <= 16) {
      size_t index = fold(command.name).hash();
      while (quick_[index].command != nullptr) index = (index + 1) % kQuickPlaces;
      quick_[index] = {fold(command.name), &command};
    } else if (command.container == nullptr && (command.flags & kFast) != 0) {
      other_fast_.push_back(&command);
    }
  }
  for (const Command* container : containers) {
    const std::string& name = help_names_.emplace_back(std::string(container->name) + "|help");
    add({name, help, 2, kLoading | kStale, {}, "", "Prints this help."}, container->group);
  }
  SHMDIS_REQUIRE(commands_.size() <= kMostCommands);
}

Command& CommandTable::add(const CommandRow& row, Group group) {
  const size_t bar = row.name.find('|');
  Command* container = bar == std::string_view::npos ? nullptr : &container_named(row.name.substr(0, bar), group);
  const Command::KeyShape shape = key_shape_of(row);
  const bool reaches_element = shape == Command::KeyShape::one && group >= Group::hash && group <= Group::stream;
  Command& command = commands_.emplace_back(
      Command{row, group, shape, reaches_element, static_cast<uint16_t>(commands_.size()), container});
  SHMDIS_REQUIRE(by_name_.emplace(row.name, &command).second);
  if (container != nullptr) container->subcommands.push_back(&command);
  return command;
}

Command& CommandTable::container_named(std::string_view name, Group group) {
  if (const auto found = by_name_.find(name); found != by_name_.end()) return *found->second;
  return add({name, nullptr, -2, 0, {}, "", "Holds subcommands."}, group);
}

const Command* CommandTable::find(std::string_view name) const {
  const auto found = by_name_.find(lower_case(name.substr(0, kMostNameBytes)));
  return found == by_name_.end() ? nullptr : found->second;
}

const Command* CommandTable::resolve_slowly(Words words) const {
  for (const Command* command : other_fast_) {
    if (is_word(words[0], command->name)) return command;
  }
  const Command* command = find(words[0]);
  if (command == nullptr || command->container != nullptr) return nullptr;
  if (command->subcommands.empty() || words.size() == 1) return command;
  for (const Command* subcommand : command->subcommands) {
    if (is_word(words[1], subcommand->name.substr(command->name.size() + 1))) return subcommand;
  }
  return nullptr;
}

std::string unknown_command_error(Words words) {
  const Command* container = CommandTable::instance().find(words[0]);
  if (container != nullptr && !container->subcommands.empty()) {
    return fmt::format("ERR unknown subcommand '{}'. Try {} HELP.", excerpt(words[1], kMostQuotedBytes),
                       upper_case(words[0]));
  }
  std::string arguments;
  for (size_t index = 1; index < words.size() && arguments.size() < kMostQuotedBytes; ++index) {
    arguments += fmt::format("'{}' ", excerpt(words[index], kMostQuotedBytes - arguments.size()));
  }
  return fmt::format("ERR unknown command '{}'{}{}", excerpt(words[0], kMostQuotedBytes),
                     words.size() > 1 ? ", with args beginning with: " : "", arguments);
}

std::string arity_error(const CommandRow& command) {
  return fmt::format("ERR wrong number of arguments for '{}' command", command.name);
}

}  // namespace shmdis::compat

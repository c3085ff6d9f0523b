// COMMAND, which reads the command table.
#include "redis-compat/acl/acl_categories.h"
#include "redis-compat/call.h"
#include "redis-compat/glob.h"
#include "redis-compat/table/command_description.h"

namespace shmdis::compat {
namespace {

// With no names, every command that is not a subcommand. An unknown name gives null.
std::vector<const Command*> commands_named(Words names) {
  const CommandTable& table = CommandTable::instance();
  std::vector<const Command*> found;
  for (const std::string_view name : names) found.push_back(table.find(name));
  if (!names.empty()) return found;
  for (const Command& command : table.all()) {
    if (command.container == nullptr) found.push_back(&command);
  }
  return found;
}

void command_info(Call& call) {
  const std::vector<const Command*> commands = commands_named(call.words.subspan(std::min<size_t>(call.size(), 2)));
  call.reply.array(commands.size());
  for (const Command* command : commands)
    command != nullptr ? describe_command(call.reply, *command) : call.reply.null();
}

void command_count(Call& call) { call.reply.integer(std::ssize(commands_named({}))); }

void docs(Call& call) {
  std::vector<const Command*> commands = commands_named(call.words.subspan(2));
  std::erase(commands, nullptr);
  call.reply.map(commands.size());
  for (const Command* command : commands) document_command(call.reply, *command);
}

void command_list(Call& call) {
  std::string_view filter;
  std::string_view value;
  for (Options options = call.options(2); options;) {
    if (!options.take("filterby", 2)) fail(kSyntaxError);
    filter = options.next();
    value = options.next();
    if (!is_word(filter, "module") && !is_word(filter, "aclcat") && !is_word(filter, "pattern")) fail(kSyntaxError);
  }
  const auto start = call.reply.defer();
  size_t listed = 0;
  for (const Command& command : CommandTable::instance().all()) {
    if (filter.empty() || (is_word(filter, "aclcat") && (categories_of(command) & category_named(value)) != 0) ||
        (is_word(filter, "pattern") && glob_match(value, command.name, true))) {
      call.reply.bulk(command.name);
      ++listed;
    }
  }
  call.reply.finish_array(start, listed);
}

template <bool kWithFlags>
void get_keys(Call& call) {
  const Words words = call.words.subspan(2);
  const Command* command = CommandTable::instance().resolve(words);
  if (command == nullptr) fail("ERR Invalid command specified");
  if (command->key_shape == Command::KeyShape::none) fail("ERR The command has no key arguments");
  if (!command->accepts_word_count(words.size())) fail("ERR Invalid number of arguments specified for command");
  std::vector<std::pair<size_t, uint16_t>> keys;
  if (!for_each_key(*command, words, [&](size_t index, uint16_t flags) { keys.emplace_back(index, flags); })) {
    keys.clear();
  }
  if (keys.empty() && (command->flags & kNoMandatoryKeys) == 0) fail("ERR Invalid arguments specified for command");
  call.reply.array(keys.size());
  for (const auto& [index, flags] : keys) {
    if (kWithFlags) call.reply.array(2);
    call.reply.bulk(words[index]);
    if (kWithFlags) write_key_flags(call.reply, flags);
  }
}

constexpr uint32_t kCommandFlags = kLoading | kStale;

// clang-format off
constexpr CommandRow kCommandRows[] = {
    {"command", command_info, -1, kCommandFlags, {},
     "", "Describes every command."},
    {"command|count", command_count, 2, kCommandFlags, {},
     "", "Counts the commands."},
    {"command|docs", docs, -2, kCommandFlags, {},
     "[command-name [command-name ...]]", "Returns the summaries and arguments of commands."},
    {"command|getkeys", get_keys<false>, -3, kCommandFlags, {},
     "command [arg [arg ...]]", "Picks out the keys of a request."},
    {"command|getkeysandflags", get_keys<true>, -3, kCommandFlags, {},
     "command [arg [arg ...]]", "Picks out the keys of a request, with what it does to each."},
    {"command|info", command_info, -2, kCommandFlags, {},
     "[command-name [command-name ...]]", "Returns the arity, flags and key positions of commands."},
    {"command|list", command_list, -2, kCommandFlags, {},
     "[FILTERBY <MODULE module-name | ACLCAT category | PATTERN pattern>]", "Lists the names of commands."},
};
// clang-format on

}  // namespace

Family command_commands() { return {Group::server, kCommandRows}; }

}  // namespace shmdis::compat

#include "redis-compat/table/command_description.h"

#include <algorithm>

#include "redis-compat/acl/acl_categories.h"
#include "redis-compat/table/command_syntax.h"
#include "redis-compat/table/command_tips.h"

namespace shmdis::compat {
namespace {

using resp::Writer;
using Names = std::span<const std::string_view>;

// By bit.
constexpr auto kFlagNames = std::to_array<std::string_view>(
    {"write", "readonly", "denyoom", "admin", "pubsub", "noscript", "blocking", "loading", "stale", "skip_monitor",
     "skip_slowlog", "fast", "no_auth", "no_mandatory_keys", "no_multi", "allow_busy"});
constexpr auto kKeyFlagNames = std::to_array<std::string_view>(
    {"RO", "RW", "OW", "RM", "access", "update", "insert", "delete", "not_key", "incomplete", "variable_flags"});
// By Group.
constexpr auto kGroupNames = std::to_array<std::string_view>(
    {"generic", "string", "bitmap", "hash", "list", "set", "sorted-set", "stream", "hyperloglog", "geo", "pubsub",
     "transactions", "scripting", "connection", "cluster", "server"});

std::vector<std::string> names_of_bits(uint32_t bits, Names names, std::string_view prefix = "") {
  std::vector<std::string> found;
  for (size_t bit = 0; bit < names.size(); ++bit) {
    if ((bits >> bit & 1) != 0) found.emplace_back(prefix).append(names[bit]);
  }
  return found;
}

void write_set(Writer& reply, const std::vector<std::string>& names) {
  reply.set(names.size());
  for (const std::string& name : names) reply.simple(name);
}

std::span<const KeySpec> specs_of(const Command& command) {
  return {command.keys.begin(), std::ranges::find(command.keys, KeySpec::Kind::none, &KeySpec::kind)};
}

// The keys as one range, which is all that clients older than key specifications understand.
struct KeyRange {
  int64_t first = 0;
  int64_t last = 0;
  int64_t step = 0;
  bool movable = false;  // there may be keys outside it
};

KeyRange range_of(const Command& command) {
  KeyRange range;
  for (const KeySpec& spec : specs_of(command)) {
    const bool continues = range.first == 0 || (range.step == 1 && spec.step == 1 && spec.start == range.last + 1);
    if (spec.kind != KeySpec::Kind::range || spec.keyword != nullptr || !continues) {
      range.movable = true;
      continue;
    }
    range.movable |= (spec.flags & kIncomplete) != 0;
    if (range.first == 0) range.first = int64_t{spec.start};
    range.last = spec.last < 0 ? spec.last : spec.start + spec.last;
    range.step = int64_t{spec.step};
  }
  return range;
}

void begin_step(Writer& reply, std::string_view step, std::string_view type, size_t fields) {
  reply.bulk(step);
  reply.map(2);
  reply.field("type", type);
  reply.bulk("spec");
  reply.map(fields);
}

void write_key_spec(Writer& reply, const KeySpec& spec) {
  reply.map(3);
  reply.bulk("flags");
  write_key_flags(reply, spec.flags);
  if (spec.kind == KeySpec::Kind::unknown) {
    begin_step(reply, "begin_search", "unknown", 0);
    return begin_step(reply, "find_keys", "unknown", 0);
  }
  if (spec.keyword == nullptr) {
    begin_step(reply, "begin_search", "index", 1);
    reply.field("index", spec.start);
  } else {
    begin_step(reply, "begin_search", "keyword", 2);
    reply.field("keyword", spec.keyword);
    reply.field("startfrom", spec.start);
  }
  if (spec.kind == KeySpec::Kind::range) {
    begin_step(reply, "find_keys", "range", 3);
    reply.field("lastkey", spec.last);
    reply.field("keystep", spec.step);
    reply.field("limit", spec.share);
  } else {
    begin_step(reply, "find_keys", "keynum", 3);
    reply.field("keynumidx", int64_t{0});
    reply.field("firstkey", 1);
    reply.field("keystep", spec.step);
  }
}

bool names_a_key(std::string_view name) {
  constexpr std::string_view kNames[] = {"key", "key1",    "key2",      "newkey", "source",
                                         "src", "destkey", "sourcekey", "dst",    "destination"};
  return std::ranges::count(kNames, name) != 0;
}

// The next key argument's specification, of `count`.
struct KeyCursor {
  int64_t count;
  int64_t next = 0;
};

void write_arguments(Writer& reply, const std::vector<Argument>& arguments, KeyCursor& keys) {
  constexpr std::string_view kTypeNames[] = {"string", "pure-token", "oneof", "block"};  // by Argument::Kind
  reply.bulk("arguments");
  reply.array(arguments.size());
  for (const Argument& argument : arguments) {
    const bool is_key = keys.count > 0 && argument.kind == Argument::Kind::value && names_a_key(argument.name);
    std::vector<std::string> flags;
    if (argument.optional) flags.emplace_back("optional");
    if (argument.multiple) flags.emplace_back("multiple");
    if (argument.repeats_token) flags.emplace_back("multiple_token");

    reply.map(3 + (is_key ? 1 : 0) + (argument.token.empty() ? 0 : 1) + (flags.empty() ? 0 : 1));
    reply.field("name", argument.name);
    reply.field("type", is_key ? "key" : kTypeNames[static_cast<size_t>(argument.kind)]);
    if (argument.parts.empty()) reply.field("display_text", argument.name);
    if (is_key) reply.field("key_spec_index", std::min(keys.next++, keys.count - 1));
    if (!argument.token.empty()) reply.field("token", argument.token);
    if (!flags.empty()) {
      reply.bulk("flags");
      write_set(reply, flags);
    }
    if (!argument.parts.empty()) write_arguments(reply, argument.parts, keys);
  }
}

}  // namespace

void write_key_flags(Writer& reply, uint16_t flags) { write_set(reply, names_of_bits(flags, kKeyFlagNames)); }

void describe_command(Writer& reply, const Command& command) {
  const KeyRange range = range_of(command);
  std::vector<std::string> flags = names_of_bits(command.flags, kFlagNames);
  if (range.movable) flags.emplace_back("movablekeys");

  reply.array(10);
  reply.bulk(command.name);
  reply.integer(command.arity);
  write_set(reply, flags);
  for (const int64_t figure : {range.first, range.last, range.step}) reply.integer(figure);
  write_set(reply, names_of_bits(categories_of(command), kCategoryNames, "@"));
  const std::vector<std::string> tips = tips_for(command.name);
  reply.set(tips.size());
  for (const std::string& tip : tips) reply.bulk(tip);
  reply.set(specs_of(command).size());
  for (const KeySpec& spec : specs_of(command)) write_key_spec(reply, spec);
  command.subcommands.empty() ? reply.set(0) : reply.array(command.subcommands.size());
  for (const Command* subcommand : command.subcommands) describe_command(reply, *subcommand);
}

void document_command(Writer& reply, const Command& command) {
  const std::vector<Argument> arguments = parse_syntax(command.syntax);
  reply.bulk(command.name);
  reply.map(2 + (arguments.empty() ? 0 : 1) + (command.subcommands.empty() ? 0 : 1));
  reply.field("summary", command.summary);
  reply.field("group", kGroupNames[static_cast<size_t>(command.group)]);
  KeyCursor keys{std::ssize(specs_of(command))};
  if (!arguments.empty()) write_arguments(reply, arguments, keys);
  if (command.subcommands.empty()) return;
  reply.bulk("subcommands");
  reply.map(command.subcommands.size());
  for (const Command* subcommand : command.subcommands) document_command(reply, *subcommand);
}

}  // namespace shmdis::compat

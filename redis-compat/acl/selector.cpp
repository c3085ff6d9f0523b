#include "redis-compat/acl/selector.h"

#include <fmt/core.h>

#include <algorithm>

#include "redis-compat/acl/absent_commands.h"
#include "redis-compat/acl/acl_categories.h"
#include "redis-compat/glob.h"
#include "redis-compat/letter_case.h"
#include "redis-compat/table/command_table.h"

namespace shmdis::compat {
namespace {

// How many of the words after the name are channels that need permission. Unsubscribing needs none.
size_t count_channels(const Command& command, Words words) {
  if (command.group != Group::pubsub) return 0;
  const std::string_view name = command.name;
  if (name == "publish" || name == "spublish") return 1;
  return name == "subscribe" || name == "psubscribe" || name == "ssubscribe" ? words.size() - 1 : 0;
}

}  // namespace

bool has_space(std::string_view text) {
  return text.find_first_of(std::string_view(" \t\n\v\f\r\0", 7)) != std::string_view::npos;
}

void Selector::apply(std::string_view rule) {
  const std::string word = lower_case(rule);
  if (word == "allkeys" || word == "~*" || word == "resetkeys") {
    all_keys_ = word != "resetkeys";
    keys_.clear();
  } else if (word == "allchannels" || word == "&*" || word == "resetchannels") {
    all_channels_ = word != "resetchannels";
    channels_.clear();
  } else if (word == "allcommands" || word == "+@all") {
    reset_commands(true);
  } else if (word == "nocommands" || word == "-@all") {
    reset_commands(false);
  } else if (word.starts_with('~') || word.starts_with('%')) {
    add_key_pattern(rule);
  } else if (word.starts_with('&')) {
    add_channel_pattern(rule.substr(1));
  } else if (word.starts_with('+') || word.starts_with('-')) {
    const std::string name = word.substr(1);
    name.starts_with('@') ? change_category(name.substr(1), word[0] == '+') : change_named(name, word[0] == '+');
    std::erase_if(command_rules_, [&, prefix = name + '|'](std::string_view earlier) {
      return earlier.substr(1) == name || earlier.substr(1).starts_with(prefix);
    });
    command_rules_.push_back(word);
  } else {
    throw RuleError{kBadRule};
  }
}

void Selector::add_key_pattern(std::string_view rule) {
  if (all_keys_) {
    throw RuleError{
        "Adding a pattern after the * pattern (or the 'allkeys' flag) is not valid and does not have any effect. Try "
        "'resetkeys' to start with an empty list of patterns"};
  }
  const size_t tilde = std::min(rule.find('~'), rule.size());
  const std::string access = tilde == 0 ? "rw" : lower_case(rule.substr(1, tilde - 1));
  const std::string_view glob = rule.substr(std::min(tilde + 1, rule.size()));
  if ((access != "r" && access != "w" && access != "rw" && access != "wr") || has_space(glob)) {
    throw RuleError{kBadRule};
  }
  auto pattern = std::ranges::find(keys_, glob, &KeyPattern::glob);
  if (pattern == keys_.end()) {
    const bool is_prefix = glob.ends_with('*') && glob.find_first_of("*?[\\") == glob.size() - 1;
    pattern = keys_.insert(pattern, {std::string(glob), false, false, is_prefix});
  }
  pattern->read |= access != "w";
  pattern->write |= access != "r";
}

void Selector::add_channel_pattern(std::string_view glob) {
  if (all_channels_) {
    throw RuleError{
        "Adding a pattern after the * pattern (or the 'allchannels' flag) is not valid and does not have any effect. "
        "Try 'resetchannels' to start with an empty list of channels"};
  }
  if (has_space(glob)) throw RuleError{kBadRule};
  if (std::ranges::count(channels_, glob) == 0) channels_.emplace_back(glob);
}

void Selector::reset_commands(bool allow) {
  allow ? commands_.set() : commands_.reset();
  starts_from_all_ = allow;
  command_rules_.clear();
  allowed_first_arguments_.clear();
}

void Selector::change_category(std::string_view name, bool allow) {
  const Categories category = category_named(name);
  if (category == 0) throw RuleError{kUnknownName};
  for (const Command& command : CommandTable::instance().all()) {
    if ((categories_of(command) & category) != 0) change(command, allow);
  }
}

void Selector::change_named(const std::string& name, bool allow) {
  const CommandTable& table = CommandTable::instance();
  if (const Command* command = table.find(name)) return change(*command, allow);
  if (is_absent_command(name)) return;

  const size_t bar = name.rfind('|');
  const Command* command = allow && bar != std::string::npos ? table.find(name.substr(0, bar)) : nullptr;
  if (command == nullptr) throw RuleError{kUnknownName};
  if (command->container != nullptr) throw RuleError{"Allowing first-arg of a subcommand is not supported"};
  const std::string argument = name.substr(bar + 1);
  if (argument.empty() || has_space(argument)) throw RuleError{kBadRule};
  if (!command->subcommands.empty()) throw RuleError{kUnknownName};
  allowed_first_arguments_.emplace(command->id, argument);
}

void Selector::change(const Command& command, bool allow) {
  commands_[command.id] = allow;
  allowed_first_arguments_.erase(command.id);
  for (const Command* subcommand : command.subcommands) commands_[subcommand->id] = allow;
}

Verdict Selector::judge(const Command& command, Words words) const {
  if (!allows_command(command, words)) return {Verdict::Reason::command};
  Verdict verdict;
  if (!all_keys_) {
    for_each_key(command, words, [&](size_t index, uint16_t flags) {
      if (!verdict.denied() && !allows_key(words[index], flags)) verdict = {Verdict::Reason::key, index};
    });
  }
  for (size_t index = 1, count = count_channels(command, words); index <= count && !verdict.denied(); ++index) {
    if (!allows_channel(words[index], command.name == "psubscribe")) verdict = {Verdict::Reason::channel, index};
  }
  return verdict;
}

bool Selector::allows_command(const Command& command, Words words) const {
  if (commands_[command.id] || (command.flags & kNoAuth) != 0) return true;
  const auto [first, last] = allowed_first_arguments_.equal_range(command.id);
  return words.size() > 1 && std::any_of(first, last, [&](const auto& rule) { return is_word(words[1], rule.second); });
}

bool Selector::allows_key(std::string_view name, uint16_t flags) const {
  const bool reads = (flags & kAccess) != 0;
  const bool writes = (flags & (kInsert | kUpdate | kDelete)) != 0;
  return std::ranges::any_of(keys_, [&](const KeyPattern& pattern) {
    if ((reads && !pattern.read) || (writes && !pattern.write)) return false;
    const std::string_view glob = pattern.glob;
    return pattern.is_prefix ? name.starts_with(glob.substr(0, glob.size() - 1)) : glob_match(glob, name);
  });
}

bool Selector::reads_every_key() const {
  return all_keys_ || std::ranges::any_of(keys_, [](const KeyPattern& key) { return key.read && key.glob == "*"; });
}

bool Selector::allows_channel(std::string_view name, bool is_pattern) const {
  return all_channels_ || std::ranges::any_of(channels_, [&](std::string_view glob) {
           return is_pattern ? glob == name : glob_match(glob, name);
         });
}

std::vector<std::string> Selector::key_rules() const {
  if (all_keys_) return {"~*"};
  std::vector<std::string> rules;
  for (const KeyPattern& key : keys_) {
    // `~*` would be read back as `allkeys`, after which no pattern may come.
    const bool is_plain = key.read && key.write && key.glob != "*";
    rules.push_back(is_plain ? '~' + key.glob
                             : fmt::format("%{}{}~{}", key.read ? "R" : "", key.write ? "W" : "", key.glob));
  }
  return rules;
}

std::vector<std::string> Selector::channel_rules() const {
  if (all_channels_) return {"&*"};
  std::vector<std::string> rules = channels_;
  for (std::string& rule : rules) rule.insert(0, 1, '&');
  return rules;
}

std::vector<std::string> Selector::command_rules() const {
  std::vector<std::string> rules = {starts_from_all_ ? "+@all" : "-@all"};
  rules.insert(rules.end(), command_rules_.begin(), command_rules_.end());
  return rules;
}

std::vector<std::string> Selector::rules() const {
  std::vector<std::string> rules = key_rules();
  if (!all_channels_) rules.emplace_back("resetchannels");
  std::ranges::copy(channel_rules(), std::back_inserter(rules));
  std::ranges::copy(command_rules(), std::back_inserter(rules));
  return rules;
}

}  // namespace shmdis::compat

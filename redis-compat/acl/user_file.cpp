#include "redis-compat/acl/user_file.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "redis-compat/config/directive_syntax.h"
#include "redis-compat/config/text_file.h"

namespace shmdis::compat {
namespace {

constexpr size_t kMostErrors = 20;

std::string path_of(const Settings& settings) { return std::filesystem::path(settings.dir) / settings.aclfile; }

// Quotes mean nothing here, as in Redis.
std::vector<std::string> split_line(std::string_view line) {
  std::string spaced(line);
  std::ranges::replace_if(
      spaced,
      [](char c) {
        return has_space({&c, 1});
      },
      ' ');
  std::vector<std::string> words = split_at(spaced, " ");
  std::erase(words, "");
  return words;
}

}  // namespace

Refusal UserReader::add(std::span<const std::string> words) {
  if (words.empty()) return "the user's name is missing";
  if (words[0].empty() || has_space(words[0])) return "Usernames can't be empty or contain spaces or null characters";
  if (!names_.insert(words[0]).second) {
    return fmt::format("Duplicate user '{}' found. A user can only be defined once", words[0]);
  }
  User user(words[0], channels_);
  try {
    user.apply(words.subspan(1), channels_);
  } catch (const RuleError& error) {
    if (error.cause != kUnknownName || error.rule.starts_with('(')) return std::string(error.cause);
    return fmt::format("Error in applying operation '{}': {}", error.rule, error.cause);
  }
  users_.put(std::move(user));
  return std::nullopt;
}

Users read_acl_file(const Settings& settings) {
  UserReader reader(settings);
  std::vector<std::string> errors;
  const std::string path = path_of(settings);
  const std::string text = read_text_file(path, fmt::format("Error loading ACLs, opening file '{}'", path));
  for_each_line(text, path, [&](size_t number, std::string_view line) {
    if (errors.size() == kMostErrors) return;
    const std::vector<std::string> words = split_line(line);
    const Refusal refusal = is_word(words[0], "user") ? reader.add(std::span(words).subspan(1))
                                                      : "should start with user keyword followed by the username";
    if (refusal) errors.push_back(fmt::format("{}:{}: {}.", settings.aclfile, number, *refusal));
  });
  if (!errors.empty()) throw std::runtime_error(join_words(errors));
  return reader.users();
}

void write_acl_file(const Settings& settings, const Users& users) {
  std::string text;
  for (const auto& [name, entry] : users.all()) text.append(entry->user.describe()).push_back('\n');
  replace_file(path_of(settings), text);
}

}  // namespace shmdis::compat

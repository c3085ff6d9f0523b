#include <fmt/core.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <map>
#include <set>

#include "tests/support/server.h"

namespace shmdis::test {
namespace {

class CommandTable : public testing::Test {
 protected:
  void SetUp() override {
    if (!Server::has_redis()) GTEST_SKIP() << "SHMDIS_TEST_REDIS is not set";
    redis.start();
  }

  Server shmdis;
  Server redis{{}, {.start = false, .redis = true}};
};

std::set<std::string> names_on(const Server& server) {
  std::set<std::string> names;
  const Reply list = server.connect()("COMMAND LIST");
  for (const Reply& name : list.elements) names.insert(name.text);
  return names;
}

// Without Redis's prose on its key specifications, and without the subcommands, which are compared on their own.
Reply comparable(Reply info) {
  info.elements.pop_back();
  std::erase(info.elements[2].elements, Reply{Reply::Type::status, false, "no_async_loading"});  // a mode that we lack
  for (Reply& spec : info.elements.back().elements) {
    if (spec[0] == "notes") spec.elements.erase(spec.elements.begin(), spec.elements.begin() + 2);
  }
  return info;
}

TEST_F(CommandTable, EveryRowMatchesRedis) {
  Client ours = shmdis.connect();
  Client theirs = redis.connect();
  for (Client* client : {&ours, &theirs}) (*client)("HELLO 3");
  for (const std::string& name : names_on(shmdis)) {
    const Reply expected = theirs({"COMMAND", "INFO", name})[0];
    if (expected.nil) continue;
    const Reply actual = comparable(ours({"COMMAND", "INFO", name})[0]);
    for (size_t index = 0; index < actual.elements.size(); ++index) {
      const Reply wanted = comparable(expected)[index];
      EXPECT_TRUE(actual[index] == wanted) << name << " has " << actual[index].plain() << ", not " << wanted.plain();
    }
  }
}

std::string argument_text(const Reply& argument);

std::string arguments_text(const Reply& arguments, std::string_view separator) {
  std::string text;
  for (const Reply& argument : arguments.elements)
    text += fmt::format("{}{}", text.empty() ? "" : separator, argument_text(argument));
  return text;
}

const Reply* find_field(const Reply& map, std::string_view name) {
  for (size_t index = 0; index < map.elements.size(); index += 2) {
    if (map[index] == name) return &map[index + 1];
  }
  return nullptr;
}

// Writing the syntax back from COMMAND DOCS also shows that it was read rightly.
std::string argument_text(const Reply& argument) {
  const Reply* flags = find_field(argument, "flags");
  const auto has = [&](const char* flag) { return flags != nullptr && flags->plain().find(flag) != std::string::npos; };
  const Reply* token = find_field(argument, "token");
  const Reply* parts = find_field(argument, "arguments");
  const bool is_choice = argument.field("type") == "oneof";
  std::string body = parts != nullptr ? arguments_text(*parts, is_choice ? " \\| " : " ") : argument.field("name").text;
  if (is_choice && (!has("optional") || has("multiple"))) body = "<" + body + ">";
  std::string text = body;
  if (token != nullptr) text = argument.field("type") == "pure-token" ? token->text : token->text + " " + body;
  if (has("multiple")) text += fmt::format(" [{} ...]", has("multiple_token") ? text : body);
  return has("optional") ? "[" + text + "]" : text;
}

using RowsByGroup = std::map<std::string, std::map<std::string, std::string>>;

std::string title(std::string name) {
  for (char& letter : name) letter = letter == '|' ? ' ' : static_cast<char>(std::toupper(letter));
  return name;
}

void add_rows(const Reply& docs, RowsByGroup& rows) {
  for (size_t index = 0; index < docs.elements.size(); index += 2) {
    const std::string& name = docs[index].text;
    const Reply& about = docs[index + 1];
    if (const Reply* subcommands = find_field(about, "subcommands")) {
      add_rows(*subcommands, rows);
    } else if (!name.ends_with("|help")) {
      const Reply* arguments = find_field(about, "arguments");
      rows[about.field("group").text][name] =
          fmt::format("| `{}{}` | {} |\n", title(name),
                      arguments != nullptr ? " " + arguments_text(*arguments, " ") : "", about.field("summary").text);
    }
  }
}

// The names in the first set alone. A subcommand is left out if its whole command is there.
std::string only_in(const std::set<std::string>& names, const std::set<std::string>& others) {
  std::string text;
  for (const std::string& name : names) {
    const size_t bar = name.find('|');
    if (others.contains(name) || (bar != std::string::npos && !others.contains(name.substr(0, bar)))) continue;
    text += fmt::format("- `{}`\n", title(name));
  }
  return text;
}

TEST_F(CommandTable, TheReferenceIsTrueToIt) {
  std::string text =
      "# Commands\n\n`./dev docs` makes this page from the command table. Commands with subcommands also have "
      "`HELP`.\n";
  RowsByGroup rows;
  add_rows(shmdis.connect()("COMMAND DOCS"), rows);
  for (const auto& [group, commands] : rows) {
    text +=
        fmt::format("\n## {}{}\n\n| command | what it does |\n|---|---|\n", title(group.substr(0, 1)), group.substr(1));
    for (const auto& [name, row] : commands) text += row;
  }
  text += "\n## Not in Redis 8.8\n\n" + only_in(names_on(shmdis), names_on(redis));
  text += "\n## Missing from shmdis\n\nRedis 8.8 has these:\n\n" + only_in(names_on(redis), names_on(shmdis));

  const std::string path = SHMDIS_SOURCE_DIRECTORY "/docs/commands.md";
  if (std::getenv("SHMDIS_TEST_UPDATE") != nullptr) write_file(path, text);
  EXPECT_TRUE(read_file(path) == text) << path << " is out of date. Run ./dev docs";
}

}  // namespace
}  // namespace shmdis::test

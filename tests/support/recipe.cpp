#include "tests/support/recipe.h"

#include <gtest/gtest.h>

#include <map>

#include "tests/support/server.h"
#include "tests/support/text.h"

namespace shmdis::test {
namespace {

using Numbers = std::map<std::string, std::string>;

std::string blocks_of(const std::string& section, const std::string& language) {
  const std::string opening = "```" + language + "\n";
  std::string text;
  for (size_t start = 0; (start = section.find(opening, start)) != std::string::npos;) {
    start += opening.size();
    text += section.substr(start, section.find("```", start) - start);
  }
  return text;
}

// Replaces each `$name` by its number, having first taken that from the same place in `reply` if there is one.
std::string fill_in(std::string text, Numbers& numbers, const std::string& reply = "") {
  for (size_t start = 0; (start = text.find('$', start)) != std::string::npos;) {
    const std::string name = text.substr(start, text.find_first_of(" ,]", start) - start);
    if (start < reply.size()) numbers[name] = std::to_string(std::stoll(reply.substr(start)));
    text.replace(start, name.size(), numbers.at(name));
  }
  return text;
}

}  // namespace

void run_recipe(const std::string& page_path, std::string_view heading) {
  const std::string page = read_file(page_path);
  const size_t start = page.find(heading);
  ASSERT_NE(start, std::string::npos) << heading;
  const std::string section = page.substr(start, page.find("\n## ", start) - start);
  const ScratchDirectory directory;
  write_file(directory / "shmdis.conf", blocks_of(section, "conf"));
  const Server server({directory / "shmdis.conf"});
  Client client = server.connect();
  const std::vector<std::string> lines = split(blocks_of(section, "console"), '\n');
  ASSERT_GE(lines.size(), 8U);
  Numbers numbers;
  for (size_t index = 0; index < lines.size(); index += 2) {
    const std::string reply = client(fill_in(lines[index].substr(2), numbers)).plain();
    EXPECT_EQ(reply, fill_in(lines.at(index + 1), numbers, reply)) << lines[index];
  }
}

}  // namespace shmdis::test

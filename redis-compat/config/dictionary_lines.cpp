#include "redis-compat/config/dictionary_lines.h"

#include <fmt/format.h>

#include <algorithm>

#include "partition/dictionaries.h"
#include "redis-compat/config/directive_fields.h"
#include "resp/words.h"
#include "shm/decimal.h"

namespace shmdis::compat {
namespace {

using partition::Refused;

void check_name(std::string_view name) {
  const auto is_control = [](char byte) { return static_cast<uint8_t>(byte) < ' ' || byte == 0x7f; };
  if (name.empty() || name.size() > partition::kMostNameBytes || std::ranges::any_of(name, is_control)) {
    throw Refused(
        fmt::format("a dictionary's name has 1 to {} bytes, and no control characters", partition::kMostNameBytes));
  }
  if (name.find_first_not_of("+-0123456789") == std::string_view::npos) {
    throw Refused("a dictionary's name cannot be a number, which would mean a database");
  }
}

// A later line for a name replaces an earlier one, but two that disagree about its database are a mistake.
void add_line(std::vector<DictionaryLine>& lines, DictionaryLine line) {
  for (const DictionaryLine& other : lines) {
    if (other.name == line.name && !line.database) line.database = other.database;
    if (other.database && (other.name == line.name) != (other.database == line.database)) {
      throw Refused(fmt::format("the dictionary '{}' is database {} already", other.name, *other.database));
    }
  }
  std::erase_if(lines, [&](const DictionaryLine& other) { return other.name == line.name; });
  lines.push_back(std::move(line));
}

Refusal store_dictionaries(Settings& settings, const DirectiveValue& value) {
  for (const std::string& text : split_at(value.text, "\n")) {
    const std::vector<std::string> words = resp::split_words(text).value_or(std::vector<std::string>());
    try {
      add_line(settings.dictionaries, DictionaryLine::parse(std::vector<std::string_view>(words.begin(), words.end())));
    } catch (const Refused& refused) {
      return refused.what();
    }
  }
  return std::nullopt;
}

std::string spell_dictionaries(const Settings& settings, const Syntax& /*syntax*/) {
  std::vector<std::string> lines;
  for (const auto& [name, size_bytes, policy, database] : settings.dictionaries) {
    lines.push_back(fmt::format("{} {} {}", resp::quote_word(name), size_bytes, policy_name(policy)));
    if (database) lines.back() += fmt::format(" db {}", *database);
  }
  return fmt::to_string(fmt::join(lines, "\n"));
}

Refusal store_ranges(Settings& settings, const DirectiveValue& value) {
  for (const std::string& text : split_at(value.text, "\n")) {
    const auto words = resp::split_words(text);
    if (!words || words->size() != 2) return "expected a dictionary's name or a database's number, and a file";
    std::erase_if(settings.partition_ranges, [&](const RangesLine& line) { return line.database == words->front(); });
    settings.partition_ranges.push_back({words->front(), words->back()});
  }
  return std::nullopt;
}

std::string spell_ranges(const Settings& settings, const Syntax& /*syntax*/) {
  std::vector<std::string> lines;
  lines.reserve(settings.partition_ranges.size());
  for (const auto& [database, path] : settings.partition_ranges) {
    lines.push_back(resp::quote_word(database) + ' ' + resp::quote_word(path));
  }
  return fmt::to_string(fmt::join(lines, "\n"));
}

}  // namespace

DictionaryLine DictionaryLine::parse(std::span<const std::string_view> words) {
  if (words.size() != 3 && (words.size() != 5 || lower_case(words[3]) != "db")) {
    throw Refused(
        "expected a name, a size, a policy such as allkeys-lru or noeviction, and optionally `db` and a number");
  }
  check_name(words[0]);
  const std::optional<uint64_t> size_bytes = parse_size_bytes(words[1]);
  if (!size_bytes || *size_bytes < partition::kLeastDictionaryBytes || *size_bytes > shm::kMaxMappingBytes) {
    throw Refused("a dictionary's size is from 64kb to 2048gb, written as 50mb for example");
  }
  const auto policy = partition::parse_policy(lower_case(words[2]));
  if (!policy) throw Refused(fmt::format("the policy must be one of {}", fmt::join(partition::kPolicyNames, ", ")));
  DictionaryLine line{std::string(words[0]), *size_bytes, *policy};
  if (words.size() == 3) return line;
  const int64_t index = parse_integer(words[4]).value_or(-1);
  if (index < 0 || index >= partition::kMostDatabases) throw Refused("DB index is out of range");
  line.database = static_cast<uint32_t>(index);
  return line;
}

constexpr Field kDictionariesField = {store_dictionaries, spell_dictionaries};
constexpr Field kRangesField = {store_ranges, spell_ranges};

}  // namespace shmdis::compat

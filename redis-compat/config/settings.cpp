#include "redis-compat/config/settings.h"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>

#include "redis-compat/config/directives.h"
#include "redis-compat/glob.h"
#include "resp/words.h"

namespace shmdis::compat {
namespace {

// The directive that CONFIG knows by this name, in any letter case.
const Directive* find_for_config(std::string_view name) {
  const Directive* directive = find_directive(name);
  return directive != nullptr && directive->visibility != Visibility::file_only ? directive : nullptr;
}

Refusal check_names(std::span<const std::string_view> names_and_values) {
  std::vector<std::string> seen;
  for (size_t i = 0; i < names_and_values.size(); i += 2) {
    const std::string_view name = names_and_values[i];
    const Directive* directive = find_for_config(name);
    if (directive == nullptr) return fmt::format("Unknown option or number of arguments for CONFIG SET - '{}'", name);
    if (directive->change == Change::immutable) return config_set_failure(name, "can't set immutable config");
    if (directive->change == Change::guarded) return config_set_failure(name, "can't set protected config");
    std::string lowered = lower_case(name);
    if (std::ranges::count(seen, lowered) != 0) return config_set_failure(name, "duplicate parameter");
    seen.push_back(std::move(lowered));
  }
  return std::nullopt;
}

}  // namespace

// One line for each value that is not the default: the row's name and the quoted value.
std::string Settings::serialize() const {
  const Settings defaults;
  std::string serialized;
  for (const Directive& directive : all_directives()) {
    const std::string value = directive.value(*this);
    if (value == directive.value(defaults)) continue;
    serialized += fmt::format("{} {}\n", directive.name, resp::quote_word(value));
  }
  return serialized;
}

Settings Settings::parse(std::string_view serialized) {
  Settings settings;
  const std::vector<std::string> words = resp::split_words(serialized).value();
  for (size_t i = 0; i < words.size(); i += 2) {
    const auto directive = std::ranges::find(all_directives(), words[i], &Directive::name);
    if (directive == all_directives().end() || directive->assign(settings, words.at(i + 1))) {
      throw std::runtime_error(fmt::format("the stored setting '{}' is damaged", words[i]));
    }
  }
  return settings;
}

Refusal config_set(Settings& settings, std::span<const std::string_view> names_and_values) {
  if (Refusal refusal = check_names(names_and_values)) return refusal;
  Settings changed = settings;
  for (size_t i = 0; i < names_and_values.size(); i += 2) {
    const Directive& directive = *find_for_config(names_and_values[i]);
    Refusal cause = directive.assign(changed, names_and_values[i + 1]);
    if (!cause) cause = directive.check_supported(changed);
    if (cause) return config_set_failure(lower_case(names_and_values[i]), *cause);
  }
  settings = std::move(changed);
  return std::nullopt;
}

std::string config_set_failure(std::string_view name, std::string_view cause) {
  return fmt::format("CONFIG SET failed (possibly related to argument '{}') - {}", name, cause);
}

NamedValues config_get(const Settings& settings, std::span<const std::string_view> patterns) {
  NamedValues found;
  std::vector<std::string> seen;
  const auto add = [&](std::string_view name, const Directive& directive) {
    std::string lowered = lower_case(name);
    if (std::ranges::count(seen, lowered) != 0) return;
    seen.push_back(std::move(lowered));
    found.emplace_back(name, directive.shown_value(settings));
  };
  for (const std::string_view pattern : patterns) {
    if (pattern.find_first_of("*?[") == std::string_view::npos) {
      // A plain name comes back in the client's own letter case.
      if (const Directive* directive = find_for_config(pattern)) add(pattern, *directive);
      continue;
    }
    for (const Directive& directive : all_directives()) {
      if (directive.visibility != Visibility::listed) continue;
      for (const std::string_view name : {directive.name, directive.alias}) {
        if (!name.empty() && glob_match(pattern, name, true)) add(name, directive);
      }
    }
  }
  return found;
}

}  // namespace shmdis::compat

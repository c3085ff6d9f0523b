#include "redis-compat/config/directives.h"

#include <fmt/core.h>

#include <algorithm>

#include "resp/words.h"

namespace shmdis::compat {

Refusal Directive::assign(Settings& settings, std::string_view text) const {
  DirectiveValue parsed;
  if (Refusal refusal = parse_value(syntax, text, parsed)) return refusal;
  if (field != nullptr) return field->store(settings, parsed);
  std::erase_if(settings.inert, [&](const auto& entry) { return entry.first == name; });
  settings.inert.emplace_back(name, std::move(parsed.text));
  return std::nullopt;
}

Refusal Directive::assign_arguments(Settings& settings, std::span<const std::string> arguments) const {
  if (syntax.kind == ValueKind::lines && !arguments.empty()) {
    // An option may give them all in one argument, as in --dict "cache 50mb allkeys-lru".
    if (arguments.size() == 1) return assign(settings, arguments[0].empty() ? " " : arguments[0]);
    std::string line;
    for (const std::string& argument : arguments) line += resp::quote_word(argument) + ' ';
    return assign(settings, line);
  }
  if (arguments.empty() || (arguments.size() > 1 && syntax.kind != ValueKind::words))
    return "wrong number of arguments";
  return assign(settings, join_words(arguments));
}

Refusal Directive::check_supported(const Settings& settings) const {
  if (missing_feature.empty()) return std::nullopt;
  const std::string given = lower_case(value(settings));
  if (given == inert_default || std::ranges::count(split_at(also_harmless, ", "), given) != 0) return std::nullopt;
  const std::string cause = fmt::format("shmdis does not support {}", missing_feature);
  if (visibility == Visibility::file_only) return cause;
  return fmt::format("{}, so this must be {}", cause, inert_default.empty() ? "\"\"" : inert_default);
}

std::string Directive::value(const Settings& settings) const {
  if (field != nullptr) return field->spell(settings, syntax);
  const auto given = std::ranges::find(settings.inert, name, &NamedValues::value_type::first);
  return given != settings.inert.end() ? given->second : std::string(inert_default);
}

std::string Directive::shown_value(const Settings& settings) const {
  return field != nullptr && field->show != nullptr ? field->show(settings) : value(settings);
}

const Directive* find_directive(std::string_view name) {
  const std::string lowered = lower_case(name);
  for (const Directive& directive : all_directives()) {
    const bool named = directive.name == lowered || (!directive.alias.empty() && directive.alias == lowered);
    if (named && directive.visibility != Visibility::derived) return &directive;
  }
  return nullptr;
}

}  // namespace shmdis::compat

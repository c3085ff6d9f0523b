#pragma once

// Every directive is one row of one table, which configuration files, CONFIG GET and CONFIG SET all read. A row either
// acts, through a field of Settings, or is inert: its value is checked and remembered, and nothing reads it. An inert
// row that would promise a feature we lack accepts only the values that leave the feature off.

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "redis-compat/config/directive_fields.h"
#include "redis-compat/config/directive_syntax.h"
#include "redis-compat/config/settings.h"

namespace shmdis::compat {

// What CONFIG SET may do. Redis refuses `guarded` directives with an error of their own.
enum class Change : uint8_t { live, immutable, guarded };

enum class Visibility : uint8_t {
  listed,
  hidden,     // CONFIG GET needs the exact name.
  file_only,  // Unknown to CONFIG.
  derived,    // Worked out at start-up, and named only between processes.
};

struct Directive {
  std::string_view name;
  Syntax syntax;
  const Field* field = nullptr;  // Null if inert.
  std::string_view inert_default;
  std::string_view alias;
  Change change = Change::live;
  Visibility visibility = Visibility::listed;
  std::string_view missing_feature;
  std::string_view also_harmless;  // Values besides the default that do not need that feature, separated by ", ".

  // Checks the value's form and stores it. May leave `settings` partly changed when it refuses.
  [[nodiscard]] Refusal assign(Settings& settings, std::string_view text) const;
  // The same for the arguments on a line of a file.
  [[nodiscard]] Refusal assign_arguments(Settings& settings, std::span<const std::string> arguments) const;
  // Refuses a value that needs a missing feature. This is a step of its own because a later line may override it.
  [[nodiscard]] Refusal check_supported(const Settings& settings) const;

  // Text that `assign` reads back without loss.
  std::string value(const Settings& settings) const;
  // What CONFIG GET shows.
  std::string shown_value(const Settings& settings) const;
};

std::span<const Directive> all_directives();

// By name or alias, in any letter case. Null if users have no such directive.
const Directive* find_directive(std::string_view name);

}  // namespace shmdis::compat

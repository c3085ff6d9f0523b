#pragma once

// How a directive's value gets into and out of its field of Settings.

#include <string>
#include <type_traits>

#include "redis-compat/config/directive_syntax.h"
#include "redis-compat/config/settings.h"

namespace shmdis::compat {

struct Field {
  // May leave `settings` partly changed when it refuses.
  Refusal (*store)(Settings& settings, const DirectiveValue& value) = nullptr;
  // Text from which `store` would make the same field.
  std::string (*spell)(const Settings& settings, const Syntax& syntax) = nullptr;
  // What CONFIG GET shows, where that differs.
  std::string (*show)(const Settings& settings) = nullptr;
};

// A member that is a string, a number, a flag, or an enumeration in the order of its syntax's choices.
template <auto Member>
inline constexpr Field kField = {
    [](Settings& settings, const DirectiveValue& value) -> Refusal {
      using Type = std::remove_reference_t<decltype(settings.*Member)>;
      if constexpr (std::is_same_v<Type, std::string>) {
        settings.*Member = value.text;
      } else {
        settings.*Member = static_cast<Type>(value.number);
      }
      return std::nullopt;
    },
    [](const Settings& settings, [[maybe_unused]] const Syntax& syntax) -> std::string {
      if constexpr (std::is_same_v<decltype(Member), std::string Settings::*>) {
        return settings.*Member;
      } else {
        return spell_number(syntax, static_cast<int64_t>(settings.*Member));
      }
    },
};

// Fields with a form of their own.
extern const Field kBindField;
extern const Field kPolicyField;
extern const Field kOutputLimitsField;
extern const Field kClientMemoryField;
extern const Field kEventClassesField;
extern const Field kPercentilesField;
extern const Field kDictionariesField;
extern const Field kRangesField;
extern const Field kPrimaryField;
extern const Field kSaveRulesField;
extern const Field kSnapshotNameField;
extern const Field kOnSigtermField;
extern const Field kOnSigintField;

}  // namespace shmdis::compat

// INFO's text. Each section is a function in info_sections.cpp, which may have a feature write its own fields.
#pragma once

#include <fmt/core.h>

#include <string>

#include "redis-compat/call.h"

namespace shmdis::compat {

class Info {
 public:
  explicit Info(Call& call) : call(call) {}

  // Line breaks in the value become spaces. A double gets two decimals.
  template <class Value>
  void field(std::string_view name, const Value& value) {
    if constexpr (std::is_floating_point_v<Value>) {
      add_line(name, fmt::format("{:.2f}", value));
    } else {
      add_line(name, fmt::format("{}", value));
    }
  }
  // Also writes NAME_human.
  void size_field(std::string_view name, uint64_t size_bytes);

  // The sections that these words ask for.
  std::string text(Words section_names);

  Call& call;

 private:
  void add_line(std::string_view name, std::string value);

  std::string text_;
};

}  // namespace shmdis::compat

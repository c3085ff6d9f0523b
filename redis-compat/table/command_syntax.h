// Reads a row's syntax string as the tree of arguments that COMMAND DOCS gives, from which clients make their hints.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace shmdis::compat {

struct Argument {
  enum class Kind : uint8_t { value, keyword, choice, block };

  Kind kind = Kind::value;
  std::string name;
  std::string token;  // the keyword itself, or the one that comes before
  bool optional = false;
  bool multiple = false;
  bool repeats_token = false;
  std::vector<Argument> parts;  // of a choice or a block

  bool operator==(const Argument&) const = default;
};

// Capitals and signs are keywords, `[a]` is optional, `<a | b>` is a choice and `a b [a b ...]` repeats.
std::vector<Argument> parse_syntax(std::string_view syntax);

}  // namespace shmdis::compat

// How Lua's numbers and booleans are kept as text that Redis clients can read and change.
//
// Each has one spelling, and any text with such a spelling is that number or boolean, whoever stored it. A Lua string
// that happens to be spelt so is marked: a key by its annotation, and an element of a list by quotes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace shmdis::client {

// A key's annotation holds nginx's user flags, and this bit.
inline constexpr uint64_t kStaysText = uint64_t{1} << 32;

class NumberText {
 public:
  explicit NumberText(double number);
  [[nodiscard]] std::string_view view() const { return {text_, size_}; }

 private:
  char text_[32];
  size_t size_;
};

std::optional<double> to_number(std::string_view text);

constexpr std::string_view boolean_text(bool value) { return value ? "true" : "false"; }
constexpr bool is_boolean(std::string_view text) { return text == boolean_text(true) || text == boolean_text(false); }

// Whether it is a number inside zero or more pairs of quotes. A string like that gains a pair in a list.
bool is_quoted_number(std::string_view text);

}  // namespace shmdis::client

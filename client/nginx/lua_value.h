// How Lua's numbers and booleans are kept as text that Redis clients can read and change.
//
// Each has one spelling, and any text with such a spelling is that number or boolean, whoever stored it. A Lua string
// that happens to be spelt so is marked: a key by its annotation, and an element of a list by quotes.
#pragma once

#include <bit>
#include <cmath>

#include "shm/decimal.h"

namespace shmdis::client {

// A key's annotation holds nginx's user flags, and this bit.
inline constexpr uint64_t kStaysText = uint64_t{1} << 32;

// A double holds every integer up to this.
inline constexpr int64_t kMostExact = int64_t{1} << 53;

[[gnu::always_inline]] inline std::optional<int64_t> to_exact_integer(double number) {
  const int64_t integer = std::abs(number) <= static_cast<double>(kMostExact) ? static_cast<int64_t>(number) : 0;
  // Comparing the bits tells -0 from 0.
  if (std::bit_cast<uint64_t>(static_cast<double>(integer)) != std::bit_cast<uint64_t>(number)) return std::nullopt;
  return integer;
}

class NumberText {
 public:
  [[gnu::always_inline]] explicit NumberText(double number) {
    const std::optional<int64_t> integer = to_exact_integer(number);
    size_ = static_cast<size_t>((integer ? write_integer(text_, *integer) : write_real(number)) - text_);
  }
  [[nodiscard]] std::string_view view() const { return {text_, size_}; }

 private:
  char* write_real(double number);

  char text_[32];
  size_t size_;
};

// For what is not spelt as an integer.
std::optional<double> to_real(std::string_view text);

// Leaves `number` alone if the text is not one.
[[gnu::always_inline]] inline bool read_number(std::string_view text, double& number) {
  if (text.empty() || text[0] > '9' || text.size() > sizeof(NumberText)) return false;
  if (const auto integer = parse_integer(text)) [[likely]] {
    if (*integer < -kMostExact || *integer > kMostExact) return false;
    number = static_cast<double>(*integer);
    return true;
  }
  const std::optional<double> real = to_real(text);
  number = real.value_or(number);
  return real.has_value();
}

[[gnu::always_inline]] inline bool is_number(std::string_view text) {
  double ignored = 0;
  return read_number(text, ignored);
}

constexpr std::string_view boolean_text(bool value) { return value ? "true" : "false"; }
constexpr bool is_boolean(std::string_view text) { return text == boolean_text(true) || text == boolean_text(false); }

// Whether it is a number inside zero or more pairs of quotes. A string like that gains a pair in a list.
bool is_quoted_number(std::string_view text);

}  // namespace shmdis::client

// Integers as text, in the one form that Redis accepts and prints. Values are stored and sent this way.
#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string_view>

namespace shmdis {

inline constexpr size_t kMostIntegerChars = 20;

// No sign but '-', no spaces, no leading zeros and no "-0".
[[gnu::always_inline]] inline std::optional<int64_t> parse_integer(std::string_view text) {
  const bool negative = text.starts_with('-');
  const std::string_view digits(text.data() + negative, text.size() - negative);
  if (digits.empty() || digits.size() > 19 || (digits[0] == '0' && text.size() > 1)) return std::nullopt;
  uint64_t magnitude = 0;
  for (const char character : digits) {
    const unsigned digit = static_cast<unsigned char>(character) - unsigned{'0'};
    if (digit > 9) return std::nullopt;
    magnitude = magnitude * 10 + digit;
  }
  if (magnitude > uint64_t{INT64_MAX} + negative) return std::nullopt;
  return static_cast<int64_t>(negative ? 0 - magnitude : magnitude);
}

// Needs room for kMostIntegerChars. Returns the end.
[[gnu::always_inline]] inline char* write_integer(char* to, int64_t value) {
  if (static_cast<uint64_t>(value) < 10) {
    *to = static_cast<char>('0' + value);
    return to + 1;
  }
  if (static_cast<uint64_t>(value) < 100) {
    to[0] = static_cast<char>('0' + static_cast<unsigned>(value) / 10);
    to[1] = static_cast<char>('0' + static_cast<unsigned>(value) % 10);
    return to + 2;
  }
  return std::to_chars(to, to + kMostIntegerChars, value).ptr;
}

class IntegerText {
 public:
  explicit IntegerText(int64_t value) : size_(static_cast<size_t>(write_integer(text_, value) - text_)) {}
  [[nodiscard]] std::string_view view() const { return {text_, size_}; }

 private:
  char text_[kMostIntegerChars];
  size_t size_;
};

}  // namespace shmdis

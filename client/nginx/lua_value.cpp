#include "client/nginx/lua_value.h"

#include <cmath>

#include "shm/bytes.h"
#include "shm/decimal.h"

namespace shmdis::client {
namespace {

// A double holds every integer up to this.
constexpr int64_t kMostExact = int64_t{1} << 53;
constexpr double kLeastWithoutExponent = 1e-7;

}  // namespace

NumberText::NumberText(double number) {
  const double magnitude = std::abs(number);
  const bool is_modest = magnitude <= static_cast<double>(kMostExact);
  char* end = text_;
  if (is_modest && static_cast<double>(static_cast<int64_t>(number)) == number &&
      (number != 0 || !std::signbit(number))) {
    end = write_integer(end, static_cast<int64_t>(number));
  } else if (!std::isfinite(number)) {
    // With a sign, so that the words "inf" and "nan" stay text.
    *end++ = number < 0 ? '-' : '+';
    end = copy_bytes(end, std::isnan(number) ? "nan" : "inf");
  } else {
    const bool plain = is_modest && (magnitude >= kLeastWithoutExponent || number == 0);
    end = std::to_chars(end, std::end(text_), number, plain ? std::chars_format::fixed : std::chars_format::scientific)
              .ptr;
  }
  size_ = static_cast<size_t>(end - text_);
}

std::optional<double> to_number(std::string_view text) {
  if (text.empty() || text[0] > '9' || text.size() > sizeof(NumberText)) return std::nullopt;
  if (const auto integer = parse_integer(text)) {
    return *integer >= -kMostExact && *integer <= kMostExact ? std::optional(static_cast<double>(*integer))
                                                             : std::nullopt;
  }
  double number = 0;
  const char* end = std::from_chars(text.begin() + (text[0] == '+' ? 1 : 0), text.end(), number).ptr;
  return end == text.end() && NumberText(number).view() == text ? std::optional(number) : std::nullopt;
}

bool is_quoted_number(std::string_view text) {
  while (text.size() > 2 && text.front() == '"' && text.back() == '"') text = text.substr(1, text.size() - 2);
  return to_number(text).has_value();
}

}  // namespace shmdis::client

#include "client/nginx/lua_value.h"

#include "shm/bytes.h"

namespace shmdis::client {

char* NumberText::write_real(double number) {
  constexpr double kLeastWithoutExponent = 1e-7;
  // With a sign, so that the words "inf" and "nan" stay text.
  if (std::isnan(number)) return copy_bytes(text_, "+nan");
  if (std::isinf(number)) return copy_bytes(text_, number < 0 ? "-inf" : "+inf");
  const double magnitude = std::abs(number);
  const bool plain = number == 0 || (magnitude >= kLeastWithoutExponent && magnitude < static_cast<double>(kMostExact));
  return std::to_chars(text_, std::end(text_), number, plain ? std::chars_format::fixed : std::chars_format::scientific)
      .ptr;
}

std::optional<double> to_real(std::string_view text) {
  double number = 0;
  const char* end = std::from_chars(text.begin() + (text[0] == '+' ? 1 : 0), text.end(), number).ptr;
  return end == text.end() && NumberText(number).view() == text ? std::optional(number) : std::nullopt;
}

bool is_quoted_number(std::string_view text) {
  while (text.size() > 2 && text.front() == '"' && text.back() == '"') text = text.substr(1, text.size() - 2);
  return is_number(text);
}

}  // namespace shmdis::client

#include "resp/reals.h"

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <cstdio>

#include "resp/grisu.h"
#include "shm/bytes.h"
#include "shm/decimal.h"

namespace shmdis::resp {
namespace {

constexpr size_t kMostLongDoubleChars = 5 * 1024;

template <class Real>
std::optional<Real> parse_with(std::string_view text, Real (*convert)(const char*, char**)) {
  if (text.empty() || std::isspace(static_cast<unsigned char>(text[0])) != 0) return std::nullopt;
  const std::string terminated(text);
  char* end = nullptr;
  errno = 0;
  const Real value = convert(terminated.c_str(), &end);
  const bool out_of_range = errno == ERANGE && (std::isinf(value) || value == 0);
  if (end != terminated.c_str() + text.size() || out_of_range || std::isnan(value)) return std::nullopt;
  return value;
}

}  // namespace

std::optional<double> parse_double(std::string_view text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error == std::errc() && end == text.end() && !std::isnan(value)) return value;
  return parse_with(text, std::strtod);
}

std::optional<long double> parse_long_double(std::string_view text) {
  if (const auto integer = parse_integer(text)) return static_cast<long double>(*integer);
  return text.size() < kMostLongDoubleChars ? parse_with(text, std::strtold) : std::nullopt;
}

char* write_double(char* to, double value) {
  if (std::isnan(value)) return copy_bytes(to, "nan");
  if (std::isinf(value)) return copy_bytes(to, value < 0 ? "-inf" : "inf");
  if (value == 0) return copy_bytes(to, std::signbit(value) ? "-0" : "0");
  if (std::fabs(value) <= 0x1p62 && value == static_cast<double>(static_cast<int64_t>(value))) {
    return write_integer(to, static_cast<int64_t>(value));
  }
  if (value < 0) *to++ = '-';

  const auto [significand, trailing_zeros] = to_decimal(std::fabs(value));
  const IntegerText text(static_cast<int64_t>(significand));
  const std::string_view digits = text.view();
  const int exponent = trailing_zeros + static_cast<int>(digits.size()) - 1;

  if (trailing_zeros >= 0 && trailing_zeros < 8) return std::fill_n(copy_bytes(to, digits), trailing_zeros, '0');
  if (trailing_zeros < 0 && (trailing_zeros > -7 || std::abs(exponent) < 4)) {
    if (exponent < 0) return copy_bytes(std::fill_n(copy_bytes(to, "0."), -exponent - 1, '0'), digits);
    const auto whole = static_cast<size_t>(exponent) + 1;
    return copy_bytes(copy_bytes(copy_bytes(to, digits.substr(0, whole)), "."), digits.substr(whole));
  }
  *to++ = digits[0];
  if (digits.size() > 1) to = copy_bytes(copy_bytes(to, "."), digits.substr(1));
  to = copy_bytes(to, exponent < 0 ? "e-" : "e+");
  return std::to_chars(to, to + 3, std::abs(exponent)).ptr;
}

std::string format_long_double(long double value) {
  if (std::fabs(value) < 0x1p62L && value == static_cast<long double>(static_cast<int64_t>(value))) {
    return std::string(IntegerText(static_cast<int64_t>(value)).view());
  }
  char buffer[kMostLongDoubleChars];
  std::string_view text(buffer, static_cast<size_t>(std::snprintf(buffer, sizeof buffer, "%.17Lf", value)));
  if (text.find('.') != std::string_view::npos) {
    text = text.substr(0, text.find_last_not_of('0') + 1);
    if (text.ends_with('.')) text.remove_suffix(1);
  }
  return std::string(text == "-0" ? "0" : text);
}

}  // namespace shmdis::resp

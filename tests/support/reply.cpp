#include "tests/support/reply.h"

#include <fmt/core.h>

#include <charconv>
#include <ostream>
#include <stdexcept>

namespace shmdis::test {
namespace {

constexpr std::size_t kShownBytes = 48;
constexpr std::size_t kShownElements = 24;

}  // namespace

bool Reply::is_aggregate() const {
  return !nil && (type == Type::array || type == Type::map || type == Type::set || type == Type::push);
}

std::int64_t Reply::number() const {
  std::int64_t value = 0;
  const char* end = text.data() + text.size();
  const auto result = std::from_chars(text.data(), end, value);
  if (result.ec != std::errc() || result.ptr != end) throw std::runtime_error("not a number: " + describe());
  return value;
}

const Reply& Reply::operator[](std::size_t index) const {
  if (index >= elements.size()) throw std::runtime_error(fmt::format("no element {} in {}", index, describe()));
  return elements[index];
}

const Reply& Reply::field(std::string_view name) const {
  for (std::size_t i = 0; i + 1 < elements.size(); i += 2) {
    if (elements[i].text == name) return elements[i + 1];
  }
  throw std::runtime_error(fmt::format("no field {} in {}", name, describe()));
}

std::string Reply::plain() const {
  if (is_closed()) return "(closed)";
  if (nil) return "(nil)";
  if (is_error()) return "-" + text;
  if (!is_aggregate()) return text;
  std::string joined = "[";
  for (const Reply& element : elements) joined += (&element == elements.data() ? "" : ", ") + element.plain();
  return joined + "]";
}

std::string Reply::describe() const {
  if (is_closed()) return plain();
  std::string shown(1, static_cast<char>(type));
  if (nil) return shown + "nil";
  if (type == Type::bulk) return quote(text);
  if (!is_aggregate()) return shown + text;
  shown += "[";
  for (std::size_t i = 0; i < elements.size() && i < kShownElements; ++i) {
    shown += (i == 0 ? "" : ", ") + elements[i].describe();
  }
  if (elements.size() > kShownElements) shown += fmt::format(", ... {} in all", elements.size());
  return shown + "]";
}

std::ostream& operator<<(std::ostream& stream, const Reply& reply) { return stream << reply.describe(); }

std::string quote(std::string_view bytes) {
  std::string quoted = "\"";
  for (const char byte : bytes.substr(0, kShownBytes)) {
    if (byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\') {
      quoted += byte;
    } else {
      quoted += fmt::format("\\x{:02x}", static_cast<unsigned char>(byte));
    }
  }
  return quoted + (bytes.size() > kShownBytes ? fmt::format("\"...({} bytes)", bytes.size()) : "\"");
}

}  // namespace shmdis::test

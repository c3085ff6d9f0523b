#include "resp/words.h"

#include <fmt/core.h>

#include <charconv>
#include <cstdint>

namespace shmdis::resp {
namespace {

constexpr std::string_view kSpace = " \t\n\r\v\f";
// Vertical tabs and form feeds are skipped between words, but do not end one.
constexpr std::string_view kBareWordEnd = " \t\n\r\"'";
constexpr std::string_view kEscapeLetters = "nrtba";
constexpr std::string_view kEscapedBytes = "\n\r\t\b\a";

char take(std::string_view& rest) {
  const char first = rest.front();
  rest.remove_prefix(1);
  return first;
}

// Reads what follows a backslash inside double quotes.
char take_escape(std::string_view& rest) {
  const char letter = take(rest);
  if (letter == 'x' && rest.size() >= 2) {
    uint8_t byte = 0;
    const char* const end = rest.data() + 2;
    if (std::from_chars(rest.data(), end, byte, 16).ptr == end) {
      rest.remove_prefix(2);
      return static_cast<char>(byte);
    }
  }
  const size_t known = kEscapeLetters.find(letter);
  return known == std::string_view::npos ? letter : kEscapedBytes[known];
}

// Appends the quoted text at the start of `rest` to `word`. False unless the quote closes at the end of the word.
bool take_quoted(std::string_view& rest, std::string& word) {
  const char quote = take(rest);
  while (!rest.empty()) {
    const char byte = take(rest);
    if (byte == quote) return rest.empty() || kSpace.find(rest.front()) != std::string_view::npos;
    const bool escapes = byte == '\\' && !rest.empty() && (quote == '"' || rest.front() == quote);
    word += escapes ? take_escape(rest) : byte;
  }
  return false;
}

}  // namespace

std::optional<std::vector<std::string>> split_words(std::string_view line) {
  std::vector<std::string> words;
  std::string_view rest = line.substr(0, line.find('\0'));
  while (true) {
    const size_t start = rest.find_first_not_of(kSpace);
    if (start == std::string_view::npos) return words;
    rest.remove_prefix(start);
    std::string& word = words.emplace_back(rest.substr(0, rest.find_first_of(kBareWordEnd)));
    rest.remove_prefix(word.size());
    if ((rest.starts_with('"') || rest.starts_with('\'')) && !take_quoted(rest, word)) return std::nullopt;
  }
}

std::string quote_word(std::string_view word) {
  std::string quoted = "\"";
  for (const char byte : word) {
    if (byte == '"' || byte == '\\') {
      quoted += {'\\', byte};
    } else if (byte >= ' ' && byte <= '~') {
      quoted += byte;
    } else if (const size_t known = kEscapedBytes.find(byte); known != std::string_view::npos) {
      quoted += {'\\', kEscapeLetters[known]};
    } else {
      quoted += fmt::format("\\x{:02x}", static_cast<uint8_t>(byte));
    }
  }
  return quoted + '"';
}

}  // namespace shmdis::resp

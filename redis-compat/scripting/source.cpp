#include "redis-compat/scripting/source.h"

#include <algorithm>

#include "redis-compat/error.h"
#include "redis-compat/table/command.h"
#include "resp/words.h"

namespace shmdis::compat::scripting {
namespace {

std::string_view without_byte_order_mark(std::string_view text) {
  return text.substr(text.starts_with("\xef\xbb\xbf") ? 3 : 0);
}

uint32_t parse_flags(std::string_view list) {
  uint32_t flags = 0;
  for (size_t start = 0; !list.empty() && start <= list.size();) {
    const std::string_view name = list.substr(start, list.find(',', start) - start);
    const auto flag = flag_named(name);
    if (!flag) fail("ERR Unexpected flag in script shebang: {}", name);
    flags |= *flag;
    start += name.size() + 1;
  }
  return flags;
}

}  // namespace

std::optional<uint32_t> flag_named(std::string_view name) {
  const auto* const found = std::find(kFlagNames.begin(), kFlagNames.end(), name);
  return found == kFlagNames.end() ? std::nullopt : std::optional(1U << (found - kFlagNames.begin()));
}

ScriptSource parse_script(std::string_view text) {
  text = without_byte_order_mark(text);
  if (!text.starts_with("#!")) return {kUndeclared, text};
  const size_t line_end = text.find('\n');
  if (line_end == std::string_view::npos) fail("ERR Invalid script shebang");
  const auto words = resp::split_words(text.substr(0, line_end));
  if (!words) fail("ERR Invalid engine in script shebang");
  if (words->front() != "#!lua") fail("ERR Unexpected engine in script shebang: {}", words->front());
  uint32_t flags = 0;
  for (const std::string_view option : std::span(*words).subspan(1)) {
    if (!option.starts_with("flags=")) fail("ERR Unknown lua shebang option: {}", option);
    flags |= parse_flags(option.substr(option.find('=') + 1));
  }
  return {flags, text.substr(line_end)};
}

LibrarySource parse_library(std::string_view text) {
  text = without_byte_order_mark(text);
  if (!text.starts_with("#!")) fail("ERR Missing library metadata");
  const size_t line_end = text.find('\n');
  const auto words = resp::split_words(text.substr(0, line_end));
  if (line_end == std::string_view::npos || !words) fail("ERR Invalid library metadata");
  constexpr std::string_view kNameOption = "name=";
  std::optional<std::string> name;
  for (const std::string_view option : std::span(*words).subspan(1)) {
    if (!is_word(option.substr(0, kNameOption.size()), kNameOption))
      fail("ERR Invalid metadata value given: {}", option);
    if (name) fail("ERR Invalid metadata value, name argument was given multiple times");
    name = option.substr(kNameOption.size());
  }
  if (!name) fail("ERR Library name was not given");
  if (!is_valid_name(*name)) fail(kInvalidName);
  if (!is_word(words->front(), "#!lua")) fail("ERR Engine '{}' not found", words->front().substr(2));
  return {*name, text.substr(line_end)};
}

bool is_valid_name(std::string_view name) {
  const auto fits = [](char byte) {
    return byte == '_' || (byte >= '0' && byte <= '9') || ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z');
  };
  return !name.empty() && std::all_of(name.begin(), name.end(), fits);
}

}  // namespace shmdis::compat::scripting

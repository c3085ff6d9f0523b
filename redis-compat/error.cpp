#include "redis-compat/error.h"

namespace shmdis::compat {

void fail(std::string_view text) { throw CommandError{std::string(text)}; }

void fail_formatted(fmt::string_view format, fmt::format_args arguments) {
  std::string text = fmt::vformat(format, arguments);
  text.erase(text.find_last_not_of("\r\n") + 1);  // as Redis does, when it ends with a client's word
  throw CommandError{std::move(text)};
}

}  // namespace shmdis::compat

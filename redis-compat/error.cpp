#include "redis-compat/error.h"

namespace shmdis::compat {

void fail(std::string_view text) { throw CommandError{std::string(text)}; }

void fail_formatted(fmt::string_view format, fmt::format_args arguments) {
  throw CommandError{fmt::vformat(format, arguments)};
}

}  // namespace shmdis::compat

#pragma once

#include "redis-compat/call.h"

namespace shmdis::compat {

// The arguments of LMPOP, ZMPOP and their blocking forms: "[timeout] numkeys key [key ...] end [COUNT count]".
struct PopOptions {
  Wait wait;
  bool from_back;
  size_t count = 1;

  // `front` and `back` are the keywords for the two ends.
  PopOptions(const Call& call, Type type, std::string_view front, std::string_view back) {
    const bool blocks = (call.command.flags & kBlocking) != 0;
    const size_t first_key = blocks ? 3 : 2;
    const size_t key_count = to_integer_in(call[first_key - 1], 1, INT64_MAX, "ERR numkeys should be greater than 0");
    if (key_count >= call.size() - first_key) fail(kSyntaxError);
    Options options = call.options(first_key + key_count);
    from_back = options.take(back);
    if (!from_back && !options.take(front)) fail(kSyntaxError);
    if (options.take("count", 1)) {
      count = to_integer_in(options.next(), 1, INT64_MAX, "ERR count should be greater than 0");
    }
    if (options) fail(kSyntaxError);
    wait = {first_key, key_count, type, blocks ? call.deadline_in_seconds(call[1]) : kNoDeadline};
  }
};

}  // namespace shmdis::compat

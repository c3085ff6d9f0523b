// What SRANDMEMBER, HRANDFIELD and ZRANDMEMBER have in common when they are given a count.
#pragma once

#include "redis-compat/call.h"

namespace shmdis::compat {

struct SampleOptions {
  size_t count;
  bool repeats;  // the count was negative, so the draws are independent
  bool pairs;    // each name comes with its value or score

  // Reads the words after the key. `pairs_keyword` is in lower case, or empty if there is none.
  static SampleOptions parse(const Call& call, std::string_view pairs_keyword);
};

// The reply to such a command.
class SampleReply {
 public:
  // Writes the header for a collection of this size.
  SampleReply(const Call& call, const SampleOptions& options, size_t collection_size);

  // How many names must follow.
  [[nodiscard]] size_t count() const { return count_; }
  // If there are pairs, write the value next. With repeats a short request can ask for any amount, so this fails once
  // the reply is longer than proto-max-bulk-len.
  void add(std::string_view name) const {
    if (reply_.buffer().size() > most_buffer_bytes_) fail_too_long();
    if (nested_) reply_.array(2);
    reply_.bulk(name);
  }

 private:
  [[noreturn]] static void fail_too_long();

  resp::Writer& reply_;
  size_t count_;
  size_t most_buffer_bytes_ = SIZE_MAX;
  bool nested_;
};

}  // namespace shmdis::compat

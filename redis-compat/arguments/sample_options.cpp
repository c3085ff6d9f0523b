#include "redis-compat/arguments/sample_options.h"

#include "redis-compat/config/settings.h"

namespace shmdis::compat {

SampleOptions SampleOptions::parse(const Call& call, std::string_view pairs_keyword) {
  if (pairs_keyword.empty() && call.size() > 3) fail(kSyntaxError);
  const int64_t count = to_integer_in(call[2], -INT64_MAX, INT64_MAX);
  const bool pairs = call.size() > 3;
  if (pairs && (call.size() > 4 || !is_word(call[3], pairs_keyword))) fail(kSyntaxError);
  if (pairs && std::abs(count) > INT64_MAX / 2) fail("ERR value is out of range");
  return {static_cast<size_t>(std::abs(count)), count < 0, pairs};
}

SampleReply::SampleReply(const Call& call, const SampleOptions& options, size_t collection_size)
    : reply_(call.reply),
      count_(options.repeats && collection_size > 0 ? options.count : std::min(options.count, collection_size)),
      nested_(options.pairs && reply_.resp3()) {
  if (options.repeats) {
    constexpr size_t kEmptyBulkBytes = 6;
    const uint64_t most_bytes = call.settings().proto_max_bulk_len;
    if (count_ > most_bytes / kEmptyBulkBytes) fail_too_long();
    most_buffer_bytes_ = reply_.buffer().size() + most_bytes;
  }
  reply_.array(options.pairs && !nested_ ? 2 * count_ : count_);
}

void SampleReply::fail_too_long() { fail("ERR value is out of range, the reply would exceed proto-max-bulk-len"); }

}  // namespace shmdis::compat

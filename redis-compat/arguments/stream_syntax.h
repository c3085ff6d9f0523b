// What the stream commands share: how ids, entries and groups are named in requests and written in replies.
#pragma once

#include <vector>

#include "partition/values/stream_editor.h"
#include "redis-compat/call.h"

namespace shmdis::compat {

using partition::kGreatestId;
using partition::kLeastId;
using partition::References;
using partition::StreamEditor;
using partition::StreamEntry;
using partition::StreamId;
using partition::StreamValue;
namespace stream = partition::stream;

// "5-1", or "5" with the sequence number that is given here.
std::optional<StreamId> parse_stream_id(std::string_view word, uint64_t missing_sequence = 0);
StreamId to_stream_id(std::string_view word, uint64_t missing_sequence = 0);
// Also takes "-" and "+".
StreamId to_stream_bound(std::string_view word, uint64_t missing_sequence = 0);
// The ends of a range, which leave their id out after "(".
StreamId to_range_start(std::string_view word);
StreamId to_range_end(std::string_view word);

// Steps over KEEPREF, DELREF or ACKED, unless one has been given already.
bool take_references(Options& options, std::optional<References>& references);
// Steps over the number that follows IDS, and over the words that it counts.
Words take_counted_ids(Options& options, int64_t most, std::string_view bad_number_error,
                       std::string_view too_few_error);

// Puts an empty stream at a missing key.
void create_stream(const Call& call, Item& item);
// Null if the key or the group is missing.
const stream::Group* find_group(const Item& item, std::string_view name);
// Finds or adds a consumer, and notes that it was seen.
const stream::Consumer& greet_consumer(const Call& call, const Item& item, const StreamEditor& editor,
                                       const stream::Group& group, std::string_view name);
[[noreturn]] void fail_no_group(std::string_view key, std::string_view group);

class StreamIdText {
 public:
  explicit StreamIdText(const StreamId& id);
  [[nodiscard]] std::string_view view() const { return {text_, size_}; }

 private:
  char text_[2 * kMostIntegerChars + 1];
  size_t size_;
};

inline void reply_id(resp::Writer& reply, const StreamId& id) { reply.bulk(StreamIdText(id).view()); }
// The caller follows it with `more` further elements.
void reply_entry(resp::Writer& reply, const StreamEntry& entry, size_t more = 0);
// An array of the entries from `least` to `greatest`. `most` must not be 0.
void reply_range(resp::Writer& reply, const StreamValue& value, const StreamId& least, const StreamId& greatest,
                 size_t most, bool reversed = false);

}  // namespace shmdis::compat

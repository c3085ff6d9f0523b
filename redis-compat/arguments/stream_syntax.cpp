#include "redis-compat/arguments/stream_syntax.h"

#include <cerrno>
#include <string>

#include "redis-compat/config/settings.h"

namespace shmdis::compat {
namespace {

constexpr size_t kMostIdChars = 127;

// Redis falls back on strtoull, so it takes "+1", " 1" and "01".
std::optional<uint64_t> parse_id_part(std::string_view text) {
  if (const auto value = parse_integer(text)) return *value >= 0 ? std::optional<uint64_t>(*value) : std::nullopt;
  const std::string terminated(text);
  char* end = nullptr;
  errno = 0;
  const uint64_t value = std::strtoull(terminated.c_str(), &end, 10);
  return errno == 0 && !text.empty() && *end == '\0' ? std::optional(value) : std::nullopt;
}

bool is_exclusive(std::string_view word) { return word.size() > 1 && word[0] == '('; }

}  // namespace

std::optional<StreamId> parse_stream_id(std::string_view word, uint64_t missing_sequence) {
  if (word.size() > kMostIdChars) return std::nullopt;
  word = excerpt(word);
  const size_t dash = word.find('-');
  const auto ms = parse_id_part(word.substr(0, dash));
  const auto sequence = dash == std::string_view::npos ? missing_sequence : parse_id_part(word.substr(dash + 1));
  return ms && sequence ? std::optional(StreamId{*ms, *sequence}) : std::nullopt;
}

StreamId to_stream_id(std::string_view word, uint64_t missing_sequence) {
  const auto id = parse_stream_id(word, missing_sequence);
  if (!id) fail("ERR Invalid stream ID specified as stream command argument");
  return *id;
}

StreamId to_stream_bound(std::string_view word, uint64_t missing_sequence) {
  if (word == "-") return kLeastId;
  return word == "+" ? kGreatestId : to_stream_id(word, missing_sequence);
}

StreamId to_range_start(std::string_view word) {
  if (!is_exclusive(word)) return to_stream_bound(word);
  const auto id = to_stream_id(word.substr(1)).next();
  if (!id) fail("ERR invalid start ID for the interval");
  return *id;
}

StreamId to_range_end(std::string_view word) {
  if (!is_exclusive(word)) return to_stream_bound(word, UINT64_MAX);
  const auto id = to_stream_id(word.substr(1), UINT64_MAX).previous();
  if (!id) fail("ERR invalid end ID for the interval");
  return *id;
}

bool take_references(Options& options, std::optional<References>& references) {
  if (references) return false;
  if (options.take("keepref")) {
    references = References::keep;
  } else if (options.take("delref")) {
    references = References::remove;
  } else if (options.take("acked")) {
    references = References::respect;
  }
  return references.has_value();
}

Words take_counted_ids(Options& options, int64_t most, std::string_view bad_number_error,
                       std::string_view too_few_error) {
  const auto count = static_cast<size_t>(to_integer_in(options.next(), 1, most, bad_number_error));
  const Words rest = options.rest();
  if (count > rest.size()) fail(too_few_error);
  options = Options(rest.subspan(count));
  return rest.first(count);
}

void create_stream(const Call& call, Item& item) {
  const Settings& settings = call.settings();
  StreamEditor::create(item, {settings.stream_idmp_duration_seconds, settings.stream_idmp_maxsize});
}

const stream::Group* find_group(const Item& item, std::string_view name) {
  return item ? StreamValue(item).group(name) : nullptr;
}

const stream::Consumer& greet_consumer(const Call& call, const Item& item, const StreamEditor& editor,
                                       const stream::Group& group, std::string_view name) {
  if (const stream::Consumer* known = group.consumers.find(editor.base(), name)) {
    editor.edit(group).set_seen(*known, call.now_ms());
    return *known;
  }
  editor.count_change();
  call.notify(item, kEventStream, "xgroup-createconsumer");
  return editor.edit(group).add_consumer(name, call.now_ms());
}

void fail_no_group(std::string_view key, std::string_view group) {
  fail("NOGROUP No such consumer group '{}' for key name '{}'", excerpt(group), excerpt(key));
}

StreamIdText::StreamIdText(const StreamId& id) {
  char* dash = std::to_chars(text_, text_ + kMostIntegerChars, id.ms).ptr;
  *dash = '-';
  size_ = static_cast<size_t>(std::to_chars(dash + 1, std::end(text_), id.sequence).ptr - text_);
}

void reply_entry(resp::Writer& reply, const StreamEntry& entry, size_t more) {
  reply.array(2 + more);
  reply_id(reply, entry.id);
  reply.array(2 * entry.field_count);
  entry.for_each_field([&](std::string_view name, std::string_view value) {
    reply.bulk(name);
    reply.bulk(value);
  });
}

void reply_range(resp::Writer& reply, const StreamValue& value, const StreamId& least, const StreamId& greatest,
                 size_t most, bool reversed) {
  const resp::Writer::Deferred start = reply.defer();
  size_t count = 0;
  const auto visit = [&](const StreamEntry& entry) {
    reply_entry(reply, entry);
    return ++count < most;
  };
  reversed ? value.for_each_reversed(least, greatest, visit) : value.for_each(least, greatest, visit);
  reply.finish_array(start, count);
}

}  // namespace shmdis::compat

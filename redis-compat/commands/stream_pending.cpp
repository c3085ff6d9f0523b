// What becomes of entries once they are read: they are listed, claimed, released, acknowledged and deleted.
#include "redis-compat/arguments/stream_syntax.h"

namespace shmdis::compat {
namespace {

using stream::Consumer;
using stream::Pending;
using Erasure = StreamEditor::Erasure;

// The stream that the first word names, which must have the group that the second does.
Item stream_with_group(const Call& call, const Item& item) {
  if (find_group(item, call[2]) == nullptr) {
    fail("NOGROUP No such key '{}' or consumer group '{}'", excerpt(call[1]), excerpt(call[2]));
  }
  return item;
}

void xack(Call& call) {
  Item item = call.read(1, Type::stream);
  if (find_group(item, call[2]) == nullptr) return call.reply.integer(0);
  const StreamEditor editor(item);
  const stream::GroupEditor group = editor.edit(*editor.group(call[2]));
  int64_t count = 0;
  for (const std::string_view word : call.words.subspan(3)) count += group.forget(to_stream_id(word)) ? 1 : 0;
  if (count != 0) editor.count_change();
  call.reply.integer(count);
}

void xdel(Call& call) {
  Item item = call.write(1, Type::stream);
  if (!item) return call.reply.integer(0);
  StreamEditor editor(item);
  int64_t count = 0;
  for (const std::string_view word : call.words.subspan(2)) {
    count += editor.erase(to_stream_id(word), References::keep) == Erasure::erased ? 1 : 0;
  }
  if (count != 0) call.notify(item, kEventStream, "xdel");
  call.reply.integer(count);
}

// XDELEX, and XACKDEL, which deletes only what it acknowledges.
template <bool kAcknowledges>
void delete_each(Call& call) {
  Item item = kAcknowledges ? call.read(1, Type::stream) : call.write(1, Type::stream);
  std::optional<References> references;
  Words ids;
  for (Options options = call.options(kAcknowledges ? 3 : 2); options;) {
    if (take_references(options, references)) continue;
    if (!options.take("ids", 1)) fail(kSyntaxError);
    ids = take_counted_ids(options, INT64_MAX, "ERR Number of IDs must be a positive integer",
                           "ERR The `numids` parameter must match the number of arguments");
  }
  call.reply.array(ids.size());
  if (!item || (kAcknowledges && find_group(item, call[2]) == nullptr)) {
    for (size_t left = ids.size(); left > 0; --left) call.reply.integer(static_cast<int>(Erasure::missing));
    return;
  }
  StreamEditor editor(item);
  const stream::Group* group = kAcknowledges ? editor.group(call[2]) : nullptr;
  const size_t old_size = editor.size();
  for (const std::string_view word : ids) {
    const StreamId id = to_stream_id(word);
    Erasure erasure = Erasure::missing;
    if (group == nullptr) {
      erasure = editor.erase(id, references.value_or(References::keep));
    } else if (editor.edit(*group).forget(id)) {
      editor.count_change();
      erasure = std::max(editor.erase(id, references.value_or(References::keep)), Erasure::erased);
    }
    call.reply.integer(static_cast<int>(erasure));
  }
  if (editor.size() != old_size) call.notify(item, kEventStream, "xdel");
}

struct Release {
  enum class Mode : uint8_t { silent, fail, fatal };

  Mode mode = Mode::fail;
  Words ids;
  std::optional<int64_t> count;
  bool forced = false;

  [[nodiscard]] int64_t count_after(int64_t before) const {
    if (count) return *count;
    if (mode == Mode::fatal) return INT64_MAX;
    return mode == Mode::silent && before > 0 ? before - 1 : before;
  }
};

Release parse_release(Options options) {
  Release release;
  if (options.take("silent")) {
    release.mode = Release::Mode::silent;
  } else if (options.take("fatal")) {
    release.mode = Release::Mode::fatal;
  } else if (!options.take("fail")) {
    fail("ERR mode must be SILENT, FAIL, or FATAL");
  }
  while (options) {
    if (options.take("ids", 1)) {
      release.ids = take_counted_ids(options, INT32_MAX, "ERR numids must be a positive integer",
                                     "ERR number of IDs doesn't match numids");
    } else if (options.take("force")) {
      release.forced = true;
    } else if (options.take("retrycount", 1)) {
      release.count = to_integer(options.next());
      if (*release.count < 0) fail("ERR Invalid RETRYCOUNT value, must be >= 0");
    } else {
      fail("ERR Unrecognized XNACK option '{}'", excerpt(options.next()));
    }
  }
  if (release.ids.empty()) fail("ERR syntax error, expected IDS keyword");
  return release;
}

void xnack(Call& call) {
  Item item = stream_with_group(call, call.write(1, Type::stream));
  const Release release = parse_release(call.options(3));
  const StreamEditor editor(item);
  const stream::Group& group = *editor.group(call[2]);
  int64_t count = 0;
  for (const std::string_view word : release.ids) {
    const StreamId id = to_stream_id(word);
    const Pending* known = group.pending.find(editor.base(), id);
    if (known == nullptr && !(release.forced && editor.find(id))) continue;
    editor.edit(group).deliver(id, known, nullptr, 0,
                               release.count_after(known != nullptr ? known->delivery.count : 0));
    ++count;
  }
  if (count != 0) editor.count_change();
  call.reply.integer(count);
}

void reply_pending_summary(resp::Writer& reply, const char* base, const stream::Group& group) {
  reply.array(4);
  reply.integer(static_cast<int64_t>(group.pending.size()));
  if (group.pending.size() == 0) {
    reply.null();
    reply.null();
    return reply.null_array();
  }
  reply_id(reply, group.pending.at(base, 0).id);
  reply_id(reply, group.pending.at(base, group.pending.size() - 1).id);
  const resp::Writer::Deferred start = reply.defer();
  size_t count = 0;
  group.consumers.for_each(base, [&](const Consumer& consumer) {
    if (consumer.pending.size() == 0) return;
    reply.array(2);
    reply.bulk(consumer.name());
    reply.bulk_integer(static_cast<int64_t>(consumer.pending.size()));
    ++count;
  });
  reply.finish_array(start, count);
}

void xpending(Call& call) {
  const char* base = call.keyspace.base();
  const auto read_group = [&] { return find_group(stream_with_group(call, call.read(1, Type::stream)), call[2]); };
  if (call.size() == 3) return reply_pending_summary(call.reply, base, *read_group());
  if (call.size() < 6 || call.size() > 9) fail(kSyntaxError);
  Options options = call.options(3);
  const int64_t least_idle_ms = options.take("idle") ? to_integer(options.next()) : 0;
  const Words range = options.rest();
  if (range.size() < 3) fail(kSyntaxError);
  const int64_t most = to_integer(range[2]);
  const StreamId least = to_range_start(range[0]);
  const StreamId greatest = to_range_end(range[1]);

  const stream::Group& group = *read_group();
  const Consumer* consumer = range.size() > 3 ? group.consumers.find(base, range[3]) : nullptr;
  if (most <= 0 || (range.size() > 3 && consumer == nullptr)) return call.reply.array(0);
  const resp::Writer::Deferred start = call.reply.defer();
  int64_t count = 0;
  (consumer != nullptr ? consumer->pending : group.pending).for_each_from(base, least, [&](const Pending& pending) {
    if (pending.id > greatest) return false;
    if (!pending.is_idle(call.now_ms(), least_idle_ms)) return true;
    call.reply.array(4);
    reply_id(call.reply, pending.id);
    call.reply.bulk(pending.consumer_name(base));
    call.reply.integer(pending.is_released() ? -1 : std::max<int64_t>(call.now_ms() - pending.delivery.time_ms, 0));
    call.reply.integer(pending.delivery.count);
    return ++count < most;
  });
  call.reply.finish_array(start, static_cast<size_t>(count));
}

struct ClaimOptions {
  int64_t least_idle_ms;
  int64_t time_ms;
  int64_t count = -1;  // of deliveries, if it is to be set
  bool only_ids = false;
  bool forced = false;
};

// Gives pending entries to the consumer that XCLAIM or XAUTOCLAIM names, and writes them to the reply.
class Claimer {
 public:
  enum class Outcome : uint8_t { passed, claimed, deleted };

  Claimer(Call& call, Item& item, const ClaimOptions& options)
      : call_(call),
        options_(options),
        stream_(item),
        group_(*stream_.group(call[2])),
        consumer_(greet_consumer(call, item, stream_, group_, call[3])) {}

  [[nodiscard]] const stream::Group& group() const { return group_; }
  [[nodiscard]] size_t claimed() const { return claimed_; }

  void advance_group(const StreamId& last_id) const {
    if (last_id <= group_.progress.last_id) return;
    stream_.edit(group_).set_progress({last_id, group_.progress.entries_read});
    stream_.count_change();
  }

  // An id whose entry has been deleted stops being pending instead.
  Outcome claim(const StreamId& id, const Pending* known) {
    if (known == nullptr && !options_.forced) return Outcome::passed;
    const stream::GroupEditor editor = stream_.edit(group_);
    const auto entry = stream_.find(id);
    if (!entry) {
      if (editor.forget(id)) stream_.count_change();
      return Outcome::deleted;
    }
    if (known != nullptr && !known->is_idle(call_.now_ms(), options_.least_idle_ms)) return Outcome::passed;
    int64_t count = options_.only_ids ? 1 : 2;
    if (known != nullptr) count = options_.only_ids ? known->delivery.count : known->next_count();
    editor.deliver(id, known, &consumer_, options_.time_ms, options_.count >= 0 ? options_.count : count);
    if (claimed_++ == 0) editor.set_active(consumer_, call_.now_ms());
    stream_.count_change();
    options_.only_ids ? reply_id(call_.reply, id) : reply_entry(call_.reply, *entry);
    return Outcome::claimed;
  }

 private:
  Call& call_;
  const ClaimOptions& options_;
  StreamEditor stream_;
  const stream::Group& group_;
  const Consumer& consumer_;
  size_t claimed_ = 0;
};

void xclaim(Call& call) {
  Item item = stream_with_group(call, call.read(1, Type::stream));
  const int64_t now_ms = call.now_ms();
  ClaimOptions claim{to_integer(call[4], "ERR Invalid min-idle-time argument for XCLAIM"), now_ms};
  std::vector<StreamId> ids;
  for (const std::string_view word : call.words.subspan(5)) {
    const auto id = parse_stream_id(word);
    if (!id) break;
    ids.push_back(*id);
  }
  StreamId last_id = kLeastId;
  for (Options options = call.options(5 + ids.size()); options;) {
    if (options.take("force")) {
      claim.forced = true;
    } else if (options.take("justid")) {
      claim.only_ids = true;
    } else if (options.take("idle", 1)) {
      claim.time_ms =
          now_ms - std::max<int64_t>(to_integer(options.next(), "ERR Invalid IDLE option argument for XCLAIM"), 0);
    } else if (options.take("time", 1)) {
      claim.time_ms = to_integer(options.next(), "ERR Invalid TIME option argument for XCLAIM");
    } else if (options.take("retrycount", 1)) {
      claim.count = to_integer(options.next(), "ERR Invalid RETRYCOUNT option argument for XCLAIM");
    } else if (options.take("lastid", 1)) {
      last_id = to_stream_id(options.next());
    } else {
      fail("ERR Unrecognized XCLAIM option '{}'", excerpt(options.next()));
    }
  }
  // The client may have worked the time out from a clock of its own.
  if (claim.time_ms < 0 || claim.time_ms > now_ms) claim.time_ms = now_ms;

  Claimer claimer(call, item, claim);
  claimer.advance_group(last_id);
  const resp::Writer::Deferred start = call.reply.defer();
  for (const StreamId& id : ids) claimer.claim(id, claimer.group().pending.find(call.keyspace.base(), id));
  call.reply.finish_array(start, claimer.claimed());
}

void xautoclaim(Call& call) {
  constexpr int64_t kLooksPerClaim = 10;
  ClaimOptions claim{to_integer(call[4], "ERR Invalid min-idle-time argument for XAUTOCLAIM"), 0};
  const StreamId least = to_range_start(call[5]);
  int64_t most = 100;
  for (Options options = call.options(6); options;) {
    if (options.take("count", 1)) {
      most = to_integer_in(options.next(), 1, INT64_MAX / 16, "ERR COUNT must be > 0");
    } else if (options.take("justid")) {
      claim.only_ids = true;
    } else {
      fail(kSyntaxError);
    }
  }
  Item item = stream_with_group(call, call.read(1, Type::stream));
  claim.time_ms = call.now_ms();
  Claimer claimer(call, item, claim);

  // The reply starts with where to go on from, and claiming may change the index, so choose first.
  std::vector<const Pending*> chosen;
  StreamId cursor = kLeastId;
  int64_t looks = most * kLooksPerClaim;
  const StreamValue value(item);
  claimer.group().pending.for_each_from(value.base(), least, [&](const Pending& pending) {
    if (looks-- == 0 || std::ssize(chosen) == most) {
      cursor = pending.id;
      return false;
    }
    if (pending.is_idle(call.now_ms(), claim.least_idle_ms) || !value.find(pending.id)) chosen.push_back(&pending);
    return true;
  });
  call.reply.array(3);
  reply_id(call.reply, cursor);
  const resp::Writer::Deferred start = call.reply.defer();
  std::vector<StreamId> deleted;
  for (const Pending* pending : chosen) {
    if (claimer.claim(pending->id, pending) == Claimer::Outcome::deleted) deleted.push_back(pending->id);
  }
  call.reply.finish_array(start, claimer.claimed());
  call.reply.array(deleted.size());
  for (const StreamId& id : deleted) reply_id(call.reply, id);
}

constexpr KeySpec kGroupKey = key_at(1, kRW | kUpdate);
constexpr KeySpec kDeletedKey = key_at(1, kRW | kDelete);

// clang-format off
constexpr CommandRow kStreamPendingRows[] = {
    {"xack", xack, -4, kWrite | kFast, {kGroupKey},
     "key group id [id ...]", "Acknowledges entries, so that they stop being pending in a group."},
    {"xdel", xdel, -3, kWrite | kFast, {kDeletedKey},
     "key id [id ...]", "Deletes entries from a stream."},
    {"xdelex", delete_each<false>, -5, kWrite | kFast, {kDeletedKey},
     "key [KEEPREF | DELREF | ACKED] IDS numids id [id ...]",
     "Deletes entries from a stream, with a choice of what to do where groups refer to them."},
    {"xackdel", delete_each<true>, -6, kWrite | kFast, {key_at(1, kRW | kUpdate | kDelete)},
     "key group [KEEPREF | DELREF | ACKED] IDS numids id [id ...]", "Acknowledges entries and deletes them."},
    {"xnack", xnack, -7, kWrite | kFast, {kGroupKey},
     "key group <SILENT | FAIL | FATAL> IDS numids id [id ...] [RETRYCOUNT count] [FORCE]",
     "Takes pending entries from their consumers, so that any other can claim them at once."},
    {"xpending", xpending, -3, kReadOnly, {key_at(1, kRO | kAccess)},
     "key group [[IDLE min-idle-time] start end count [consumer]]", "Sums up or lists a group's pending entries."},
    {"xclaim", xclaim, -6, kWrite | kFast, {kGroupKey},
     "key group consumer min-idle-time id [id ...] [IDLE ms] [TIME unix-time-milliseconds] [RETRYCOUNT count] "
     "[FORCE] [JUSTID] [LASTID lastid]", "Gives a consumer the named pending entries, if they are idle."},
    {"xautoclaim", xautoclaim, -6, kWrite | kFast, {kDeletedKey},
     "key group consumer min-idle-time start [COUNT count] [JUSTID]",
     "Gives a consumer the idle pending entries from an id onwards."},
};
// clang-format on

}  // namespace

Family stream_pending_commands() { return {Group::stream, kStreamPendingRows}; }

}  // namespace shmdis::compat

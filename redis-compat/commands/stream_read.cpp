// Reading streams: by range, from an id onwards, and as a consumer of a group.
#include <string>

#include "redis-compat/arguments/stream_syntax.h"
#include "redis-compat/working_space.h"

namespace shmdis::compat {
namespace {

using stream::Pending;

// Nothing wakes a reader when a pending entry becomes idle enough to claim, so it looks again at least this often.
constexpr int64_t kClaimCheckMs = 100;

void xlen(Call& call) {
  const Item item = call.read(1, Type::stream);
  call.reply.integer(item ? static_cast<int64_t>(StreamValue(item).size()) : 0);
}

template <bool kReversed>
void xrange(Call& call) {
  const StreamId least = to_range_start(call[kReversed ? 3 : 2]);
  const StreamId greatest = to_range_end(call[kReversed ? 2 : 3]);
  int64_t most = INT64_MAX;
  for (Options options = call.options(4); options;) {
    if (!options.take("count", 1)) fail(kSyntaxError);
    most = to_integer(options.next());
  }
  const Item item = call.read(1, Type::stream);
  if (!item) return call.reply.array(0);
  if (most <= 0) return call.reply.null_array();
  reply_range(call.reply, StreamValue(item), least, greatest, static_cast<size_t>(most), kReversed);
}

struct Request {
  Words group_and_consumer;
  size_t most = SIZE_MAX;  // entries from each stream
  std::optional<int64_t> deadline_ms;
  std::optional<int64_t> claimed_idle_ms;
  bool acknowledged = false;
  size_t first_key = 0;
  size_t key_count = 0;
};

Request parse_request(const Call& call, bool grouped) {
  const auto require_group = [&](std::string_view option) {
    if (!grouped) fail("ERR The {} option is only supported by XREADGROUP. You called XREAD instead.", option);
  };
  Request request;
  Options options = call.options(1);
  while (!options.take("streams", 1)) {
    if (options.take("count", 1)) {
      const int64_t count = to_integer(options.next());
      request.most = count > 0 ? static_cast<size_t>(count) : SIZE_MAX;
    } else if (options.take("block", 1)) {
      request.deadline_ms = call.deadline_in_ms(options.next());
    } else if (options.take("group", 2)) {
      require_group("GROUP");
      request.group_and_consumer = options.rest().first(2);
      options = Options(options.rest().subspan(2));
    } else if (options.take("noack")) {
      require_group("NOACK");
      request.acknowledged = true;
    } else if (options.take("claim", 1)) {
      require_group("CLAIM");
      request.claimed_idle_ms = to_integer(options.next(), "ERR min-idle-time is not an integer or out of range");
      if (*request.claimed_idle_ms < 0) fail("ERR min-idle-time must be a positive integer");
    } else {
      fail(kSyntaxError);
    }
  }
  if (options.left() % 2 != 0) {
    fail("ERR Unbalanced '{}' list of streams: for each stream key an {} must be specified.", call.command.name,
         std::string_view(grouped ? "ID or '>'" : "ID, '+', or '$'"));
  }
  if (grouped && request.group_and_consumer.empty()) fail("ERR Missing GROUP option for XREADGROUP");
  request.first_key = call.size() - options.left();
  request.key_count = options.left() / 2;
  return request;
}

// The reply of both commands: the streams that have something, each with its entries.
class StreamsReply {
 public:
  explicit StreamsReply(const Call& call) : call_(call), reply_(call.reply), start_(reply_.defer()) {}

  void begin_stream(std::string_view key) {
    // A waiter's reply is outside its connection's limit until it has been copied into a letter, and then the mailbox.
    if (call_.caller == Call::Caller::waker) WorkingSpace(call_.engine).take(3 * reply_.buffer().size());
    if (!reply_.resp3()) reply_.array(2);
    reply_.bulk(key);
    ++count_;
  }
  // False, with nothing written, if there were none.
  bool finish() {
    if (count_ != 0) reply_.resp3() ? reply_.finish_map(start_, count_) : reply_.finish_array(start_, count_);
    return count_ != 0;
  }

 private:
  const Call& call_;
  resp::Writer& reply_;
  resp::Writer::Deferred start_;
  size_t count_ = 0;
};

bool has_entries_after(const StreamValue& value, const StreamId& id) {
  if (id >= value.last_id()) return false;
  const auto last = value.back();
  return last && last->id > id;
}

// The id that XREAD reads after.
StreamId to_read_position(const Item& item, std::string_view word) {
  if (word == "$") return item ? StreamValue(item).last_id() : kLeastId;
  if (word == "+") {
    const auto last = item ? StreamValue(item).back() : std::nullopt;
    return last ? last->id.previous().value_or(kLeastId) : kLeastId;
  }
  if (word == ">") {
    fail("ERR The > ID can be specified only when calling XREADGROUP using the GROUP <group> <consumer> option.");
  }
  return to_stream_id(word);
}

// "$" means the last id as it is now, not as it will be when the command runs again.
bool wait_for_entries(const Call& call, const Request& request, int64_t deadline_ms) {
  std::vector<std::string_view> words(call.words.begin(), call.words.end());
  std::vector<StreamIdText> texts;
  texts.reserve(request.key_count);
  for (size_t index = request.first_key; index < request.first_key + request.key_count; ++index) {
    std::string_view& word = words[index + request.key_count];
    if (word != "$") continue;
    word = texts.emplace_back(to_read_position(call.keyspace.find(call.database, call.key(index)), word)).view();
  }
  return call.block({request.first_key, request.key_count, Type::stream, deadline_ms, false, words});
}

void xread(Call& call) {
  const Request request = parse_request(call, false);
  StreamsReply reply(call);
  for (size_t index = request.first_key; index < request.first_key + request.key_count; ++index) {
    const Item item = call.read(index, Type::stream);
    const StreamId after = to_read_position(item, call[index + request.key_count]);
    if (!item || !has_entries_after(StreamValue(item), after)) continue;
    reply.begin_stream(call[index]);
    reply_range(call.reply, StreamValue(item), after.next().value_or(after), kGreatestId, request.most);
  }
  if (reply.finish() || (request.deadline_ms && wait_for_entries(call, request, *request.deadline_ms))) return;
  call.reply.null_array();
}

// The id after which a consumer rereads its pending entries. The greatest stands for ">".
StreamId to_group_position(std::string_view word) {
  if (word == "$" || word == "+") {
    fail(
        "ERR The {0} ID is meaningless in the context of XREADGROUP: you want to read the history of this consumer by "
        "specifying a proper ID, or use the > ID to get new messages. The {0} ID would just return an empty result "
        "set.",
        word);
  }
  return word == ">" ? kGreatestId : to_stream_id(word);
}

// XREADGROUP's work on one stream.
class GroupReader {
 public:
  GroupReader(Call& call, const Request& request, Item& item)
      : call_(call),
        request_(request),
        stream_(item),
        group_(*stream_.group(request.group_and_consumer[0])),
        editor_(stream_.edit(group_)),
        consumer_(greet_consumer(call, item, stream_, group_, request.group_and_consumer[1])) {}

  // When the next pending entry can be claimed. Ask only if the request claims.
  [[nodiscard]] int64_t next_claim_ms() const { return next_claim_ms_; }

  // Finds the entries to claim, and says whether there are any, or any new ones.
  bool prepare() {
    if (request_.claimed_idle_ms) find_claimable(*request_.claimed_idle_ms);
    return !claimable_.empty() || has_entries_after(stream_, group_.progress.last_id);
  }

  void reply_new() {
    const resp::Writer::Deferred start = call_.reply.defer();
    for (const auto& [pending, entry] : claimable_) {
      reply_delivery(entry, std::max<int64_t>(call_.now_ms() - pending->delivery.time_ms, 0), pending->delivery.count);
      deliver(entry.id, pending, pending->next_count());
    }
    size_t count = claimable_.size();
    if (count < request_.most) count += reply_unread(request_.most - count);
    if (!claimable_.empty() || !request_.acknowledged) editor_.set_active(consumer_, call_.now_ms());
    stream_.count_change();
    call_.reply.finish_array(start, count);
  }

  void reply_history(const StreamId& least) {
    const resp::Writer::Deferred start = call_.reply.defer();
    size_t count = 0;
    consumer_.pending.for_each_from(stream_.base(), least, [&](const Pending& pending) {
      if (const auto entry = stream_.find(pending.id)) {
        reply_entry(call_.reply, *entry);
        deliver(pending.id, &pending, pending.next_count());
      } else {
        call_.reply.array(2);
        reply_id(call_.reply, pending.id);
        call_.reply.null_array();
      }
      return ++count < request_.most;
    });
    call_.reply.finish_array(start, count);
  }

 private:
  void find_claimable(int64_t least_idle_ms) {
    group_.for_each_by_time(stream_.base(), [&](const Pending& pending) {
      if (!pending.is_idle(call_.now_ms(), least_idle_ms)) {
        next_claim_ms_ = pending.delivery.time_ms + std::min(least_idle_ms, INT64_MAX - pending.delivery.time_ms);
        return false;
      }
      if (const auto entry = stream_.find(pending.id)) claimable_.emplace_back(&pending, *entry);
      return claimable_.size() < request_.most;
    });
  }

  size_t reply_unread(size_t most) {
    stream::Progress progress = group_.progress;
    const auto least = progress.last_id.next();
    if (!least) return 0;
    const StreamId first_id = stream_.first_id();
    size_t count = 0;
    stream_.for_each(*least, kGreatestId, [&](const StreamEntry& entry) {
      progress = stream_.advance(progress, entry.id, first_id);
      reply_delivery(entry, 0, 0);
      if (!request_.acknowledged) deliver(entry.id, group_.pending.find(stream_.base(), entry.id), 1);
      return ++count < most;
    });
    editor_.set_progress(progress);
    return count;
  }

  void reply_delivery(const StreamEntry& entry, int64_t idle_ms, int64_t earlier_deliveries) {
    reply_entry(call_.reply, entry, request_.claimed_idle_ms ? 2 : 0);
    if (!request_.claimed_idle_ms) return;
    call_.reply.integer(idle_ms);
    call_.reply.integer(earlier_deliveries);
  }

  void deliver(const StreamId& id, const Pending* known, int64_t count) {
    editor_.deliver(id, known, &consumer_, call_.now_ms(), count);
  }

  Call& call_;
  const Request& request_;
  StreamEditor stream_;
  const stream::Group& group_;
  stream::GroupEditor editor_;
  const stream::Consumer& consumer_;
  std::vector<std::pair<const Pending*, StreamEntry>> claimable_;
  int64_t next_claim_ms_ = kNoDeadline;
};

void xreadgroup(Call& call) {
  Request request = parse_request(call, true);
  const std::string_view group = request.group_and_consumer[0];
  int64_t retry_ms = request.claimed_idle_ms ? call.now_ms() + kClaimCheckMs : kNoDeadline;
  StreamsReply reply(call);
  for (size_t index = request.first_key; index < request.first_key + request.key_count; ++index) {
    Item item = call.read(index, Type::stream);
    if (find_group(item, group) == nullptr) {
      fail("NOGROUP No such key '{}' or consumer group '{}' in XREADGROUP with GROUP option", excerpt(call[index]),
           excerpt(group));
    }
    const auto history_start = to_group_position(call[index + request.key_count]).next();
    if (history_start) request.claimed_idle_ms.reset();  // for the later streams too, as in Redis
    GroupReader reader(call, request, item);
    if (history_start || reader.prepare()) {
      reply.begin_stream(call[index]);
      history_start ? reader.reply_history(*history_start) : reader.reply_new();
    }
    retry_ms = std::min(retry_ms, reader.next_claim_ms());
  }
  if (reply.finish()) return;
  if (request.deadline_ms &&
      call.block({request.first_key, request.key_count, Type::stream, *request.deadline_ms, true, {}, retry_ms})) {
    return;
  }
  call.reply.null_array();
}

// A group or a consumer may be named "streams", so the options must be stepped over.
void find_read_keys(Words words, KeyVisitor visit) {
  size_t index = 1;
  while (index < words.size() && !is_word(words[index], "streams")) {
    index += is_word(words[index], "group") ? 3 : is_word(words[index], "noack") ? 1 : 2;
  }
  const size_t left = words.size() - std::min(++index, words.size());
  for (size_t key = 0; left % 2 == 0 && key < left / 2; ++key) visit(index + key, kRO | kAccess);
}

constexpr KeySpec kRangedKey = key_at(1, kRO | kAccess);

// clang-format off
constexpr CommandRow kStreamReadRows[] = {
    {"xlen", xlen, 2, kReadOnly | kFast, {key_at(1, kRO)},
     "key", "Counts a stream's entries."},
    {"xrange", xrange<false>, -4, kReadOnly, {kRangedKey},
     "key start end [COUNT count]", "Gets the entries between two ids of a stream."},
    {"xrevrange", xrange<true>, -4, kReadOnly, {kRangedKey},
     "key end start [COUNT count]", "Gets the entries between two ids of a stream, newest first."},
    {"xread", xread, -4, kReadOnly | kBlocking, {keys_after("STREAMS", 1, kRO | kAccess, -1, 2)},
     "[COUNT count] [BLOCK milliseconds] STREAMS key [key ...] id [id ...]",
     "Gets the entries that follow an id in each stream, and may wait for some.", find_read_keys},
    {"xreadgroup", xreadgroup, -7, kWrite | kBlocking, {keys_after("STREAMS", 4, kRO | kAccess, -1, 2)},
     "GROUP group consumer [COUNT count] [BLOCK milliseconds] [CLAIM min-idle-time] [NOACK] "
     "STREAMS key [key ...] id [id ...]",
     "Gives a consumer entries that its group has not read, or its own pending ones, and may wait for some.",
     find_read_keys},
};
// clang-format on

}  // namespace

Family stream_read_commands() { return {Group::stream, kStreamReadRows}; }

}  // namespace shmdis::compat

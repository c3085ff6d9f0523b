// Adding a stream's entries, trimming it and setting its counters.
#include "redis-compat/arguments/stream_syntax.h"
#include "redis-compat/clients/session.h"
#include "redis-compat/config/settings.h"
#include "shm/hash.h"

namespace shmdis::compat {
namespace {

constexpr size_t kMostEntryBytes = size_t{1} << 30;

// A primary passes a command on with the id and the exact threshold that it chose, beside options that a client may not
// combine with those.
bool is_from_primary(const Call& call) { return (call.session.modes & kFromPrimary) != 0; }

// The options that XADD and XTRIM share.
class TrimOptions {
 public:
  [[nodiscard]] bool given() const { return given_; }

  [[gnu::always_inline]] bool take(Options& options) {
    if (options.take("maxlen", 1)) {
      trim_.kept_size = to_natural(take_threshold(options), "ERR The MAXLEN argument must be >= 0.");
    } else if (options.take("minid", 1)) {
      trim_.least_kept_id = to_stream_id(take_threshold(options));
    } else if (options.take("limit", 1)) {
      limit_ = to_natural(options.next(), "ERR The LIMIT argument must be >= 0.");
    } else {
      return take_references(options, references_);
    }
    return true;
  }

  void finish(const Call& call, bool required) {
    if (is_from_primary(call)) limit_.reset();
    if (!given_ && limit_.value_or(0) != 0) {
      fail("ERR syntax error, LIMIT cannot be used without specifying a trimming strategy");
    }
    if (!given_ && required) fail("ERR syntax error, XTRIM must be called with a trimming strategy");
    if (limit_ && !trim_.whole_nodes) fail("ERR syntax error, LIMIT cannot be used without the special ~ option");
    trim_.references = references_.value_or(References::keep);
    if (!trim_.whole_nodes) return;
    const uint64_t node_entries = call.settings().stream_node_max_entries;
    trim_.most = limit_.value_or(100 * (node_entries == 0 ? 100 : std::min<uint64_t>(node_entries, 10'000)));
  }

  // Returns how many entries went.
  size_t apply(const Call& call, const Item& item, StreamEditor& editor) const {
    const size_t removed = editor.trim(trim_);
    if (removed != 0) call.notify(item, kEventStream, "xtrim");
    return removed;
  }

 private:
  static uint64_t to_natural(std::string_view word, std::string_view negative_error) {
    const int64_t value = to_integer(word);
    if (value < 0) fail(negative_error);
    return static_cast<uint64_t>(value);
  }

  std::string_view take_threshold(Options& options) {
    if (given_) fail("ERR syntax error, MAXLEN and MINID options at the same time are not compatible");
    given_ = true;
    trim_.whole_nodes = options.take("~", 1);
    if (!trim_.whole_nodes) options.take("=", 1);
    return options.next();
  }

  partition::StreamTrim trim_;
  bool given_ = false;
  std::optional<uint64_t> limit_;
  std::optional<References> references_;
};

struct Addition {
  enum class Given : uint8_t { nothing, time, all };

  TrimOptions trim;
  bool creates = true;
  std::string_view producer;
  std::string_view message;  // empty if it is to be told by its fields
  Given given = Given::nothing;
  StreamId id{};
  Words fields;
};

bool take_producer(Options& options, Addition& addition) {
  const bool automatic = options.take("idmpauto", 1);
  if (!automatic && !options.take("idmp", 2)) return false;
  if (!addition.producer.empty()) fail("ERR syntax error, IDMP/IDMPAUTO specified multiple times");
  addition.producer = options.next();
  if (addition.producer.empty()) {
    fail("ERR syntax error, {} requires a non-empty producer ID", std::string_view(automatic ? "IDMPAUTO" : "IDMP"));
  }
  if (automatic) return true;
  addition.message = options.next();
  if (addition.message.empty()) fail("ERR syntax error, IDMP requires a non-empty idempotent ID");
  return true;
}

void parse_new_id(std::string_view word, Addition& addition) {
  const bool only_time = word.ends_with("-*") && word.find('-') == word.size() - 2;
  addition.given = only_time ? Addition::Given::time : Addition::Given::all;
  addition.id = to_stream_id(only_time ? word.substr(0, word.size() - 2) : word);
}

void parse_addition(const Call& call, Addition& addition) {
  Options options = call.options(2);
  while (options && !options.take("*")) {
    if (addition.trim.take(options) || take_producer(options, addition)) continue;
    if (!options.take("nomkstream")) {
      parse_new_id(options.next(), addition);
      if (!addition.producer.empty() && !is_from_primary(call)) {
        fail("ERR syntax error, IDMP/IDMPAUTO can be used only with auto-generated IDs");
      }
      break;
    }
    addition.creates = false;
  }
  addition.trim.finish(call, false);
  addition.fields = options.rest();
  if (addition.fields.empty() || addition.fields.size() % 2 != 0) call.fail_arity();
  if (addition.given == Addition::Given::all && addition.id == kLeastId) {
    fail("ERR The ID specified in XADD must be greater than 0-0");
  }
  size_t size_bytes = 0;
  for (const std::string_view word : addition.fields) size_bytes += word.size();
  if (size_bytes > kMostEntryBytes) fail("ERR Elements are too large to be stored");
}

StreamId choose_id(const Addition& addition, const StreamId& last_id, int64_t now_ms) {
  const auto least = last_id.next();
  if (!least) fail("ERR The stream has exhausted the last possible ID, unable to add more items");
  if (addition.given == Addition::Given::nothing) return std::max(*least, {static_cast<uint64_t>(now_ms), 0});
  if (addition.given == Addition::Given::time && addition.id.ms == least->ms) return *least;
  if (addition.id < *least) fail("ERR The ID specified in XADD is equal or smaller than the target stream top item");
  return addition.id;
}

// The order of the fields does not matter. The seeds are fixed so that a fingerprint holds in a snapshot.
std::array<uint64_t, 2> fingerprint_of(Words fields) {
  std::array<uint64_t, 2> sums{};
  for (size_t index = 0; index < fields.size(); index += 2) {
    for (size_t seed = 0; seed < sums.size(); ++seed) {
      sums[seed] += shm::hash_bytes(fields[index + 1], shm::hash_bytes(fields[index], seed));
    }
  }
  return sums;
}

void xadd(Call& call) {
  const Settings& settings = call.settings();
  Addition addition;
  parse_addition(call, addition);
  Item item = call.write(1, Type::stream);
  if (!item && !addition.creates) return call.reply.null();
  if (!item) create_stream(call, item);
  StreamEditor editor(item);
  const stream::Receipts& receipts = editor.root().receipts;

  std::array<uint64_t, 2> fingerprint{};
  if (!addition.producer.empty()) {
    if (addition.message.empty()) addition.message = bytes_of(fingerprint = fingerprint_of(addition.fields));
    const auto known = receipts.recall(editor.arena(), call.now_ms(), addition.producer, addition.message);
    // A primary passes a repeat on with no id. Its word counts, since receipts lapse by each host's clock.
    if (is_from_primary(call) ? addition.given == Addition::Given::nothing : known.has_value()) {
      receipts.count_duplicate(call.keyspace.transaction());
      return reply_id(call.reply, known.value_or(kLeastId));
    }
    if (known) addition.producer = {};
  }
  const StreamId id = choose_id(addition, editor.last_id(), call.now_ms());
  editor.append(id, addition.fields, {settings.stream_node_max_bytes, settings.stream_node_max_entries});
  if (!addition.producer.empty()) receipts.add(editor.arena(), addition.producer, addition.message, id);
  reply_id(call.reply, id);
  call.notify(item, kEventStream, "xadd");
  if (addition.trim.given()) addition.trim.apply(call, item, editor);
}

void xtrim(Call& call) {
  TrimOptions trim;
  for (Options options = call.options(2); options;) {
    if (!trim.take(options)) fail(kSyntaxError);
  }
  trim.finish(call, true);
  Item item = call.write(1, Type::stream);
  if (!item) return call.reply.integer(0);
  StreamEditor editor(item);
  call.reply.integer(static_cast<int64_t>(trim.apply(call, item, editor)));
}

Item existing_stream(const Call& call) {
  Item item = call.write(1, Type::stream);
  if (!item) fail(kNoSuchKey);
  return item;
}

void xsetid(Call& call) {
  const StreamId id = to_stream_id(call[2]);
  std::optional<uint64_t> added;
  StreamId deleted_id = kLeastId;
  for (Options options = call.options(3); options;) {
    if (options.take("entriesadded", 1)) {
      const int64_t given = to_integer(options.next());
      if (given < 0) fail("ERR entries_added must be positive");
      added = given;
    } else if (options.take("maxdeletedid", 1)) {
      deleted_id = to_stream_id(options.next());
      if (id < deleted_id) fail("ERR The ID specified in XSETID is smaller than the provided max_deleted_entry_id");
    } else {
      fail(kSyntaxError);
    }
  }
  Item item = existing_stream(call);
  StreamEditor editor(item);
  const stream::Root& root = editor.root();
  if (id < root.greatest_deleted_id)
    fail("ERR The ID specified in XSETID is smaller than current max_deleted_entry_id");
  if (const auto last = editor.back(); last && id < last->id) {
    fail("ERR The ID specified in XSETID is smaller than the target stream top item");
  }
  if (added && *added < editor.size()) {
    fail("ERR The entries_added specified in XSETID is smaller than the target stream length");
  }
  editor.set_history(id, added.value_or(root.counters.added),
                     deleted_id != kLeastId ? deleted_id : StreamId(root.greatest_deleted_id));
  call.notify(item, kEventStream, "xsetid");
  call.reply.ok();
}

void take_limit(Options& options, std::optional<uint32_t>& limit, std::string_view name, int64_t most,
                std::string_view unit) {
  if (limit) fail("ERR {} specified multiple times", name);
  const int64_t given = to_integer(options.next());
  if (given < 1 || given > most) fail("ERR {} must be between 1 and {} {}", name, most, unit);
  limit = static_cast<uint32_t>(given);
}

void xcfgset(Call& call) {
  Item item = existing_stream(call);
  std::optional<uint32_t> duration_seconds;
  std::optional<uint32_t> most_per_producer;
  for (Options options = call.options(2); options;) {
    if (options.take("idmp-duration", 1)) {
      take_limit(options, duration_seconds, "IDMP-DURATION", 86'400, "seconds");
    } else if (options.take("idmp-maxsize", 1)) {
      take_limit(options, most_per_producer, "IDMP-MAXSIZE", 10'000, "entries");
    } else {
      fail(kSyntaxError);
    }
  }
  if (!duration_seconds && !most_per_producer) fail("ERR At least one parameter must be specified");
  const StreamEditor editor(item);
  const stream::Receipts& receipts = editor.root().receipts;
  const stream::Receipts::Limits limits{duration_seconds.value_or(receipts.limits.duration_seconds),
                                        most_per_producer.value_or(receipts.limits.most_per_producer)};
  if (limits != receipts.limits) editor.announce_change();
  receipts.set_limits(editor.arena(), limits);
  call.reply.ok();
}

void xidmprecord(Call& call) {
  const StreamId id = to_stream_id(call[4]);
  if (call[2].empty()) fail("ERR producer ID must be non-empty");
  if (call[3].empty()) fail("ERR idempotent ID must be non-empty");
  Item item = existing_stream(call);
  const StreamEditor editor(item);
  if (!editor.find(id)) fail("ERR No such message in stream");
  const stream::Receipts& receipts = editor.root().receipts;
  if (const auto known = receipts.recall(editor.arena(), call.now_ms(), call[2], call[3])) {
    if (*known != id) fail("ERR IID already exists for this producer with a different stream ID");
  } else {
    receipts.add(editor.arena(), call[2], call[3], id);
    editor.announce_change();
  }
  call.reply.ok();
}

constexpr KeySpec kUpdatedKey = key_at(1, kRW | kUpdate);

// clang-format off
constexpr CommandRow kStreamRows[] = {
    {"xadd", xadd, -5, kWrite | kDenyOom | kFast, {kUpdatedKey},
     "key [NOMKSTREAM] [KEEPREF | DELREF | ACKED] [IDMPAUTO pid | IDMP pid iid] "
     "[<MAXLEN | MINID> [= | ~] threshold [LIMIT count]] <* | id> field value [field value ...]",
     "Adds an entry to the end of a stream, and may trim its start."},
    {"xtrim", xtrim, -4, kWrite, {key_at(1, kRW | kDelete)},
     "key <MAXLEN | MINID> [= | ~] threshold [LIMIT count] [KEEPREF | DELREF | ACKED]",
     "Removes a stream's oldest entries."},
    {"xsetid", xsetid, -3, kWrite | kDenyOom | kFast, {kUpdatedKey},
     "key last-id [ENTRIESADDED entries-added] [MAXDELETEDID max-deleted-id]", "Sets a stream's last id and counters."},
    {"xcfgset", xcfgset, -2, kWrite | kFast, {kUpdatedKey},
     "key [IDMP-DURATION idmp-duration] [IDMP-MAXSIZE idmp-maxsize]",
     "Sets how many of each producer's messages a stream remembers, and for how long."},
    {"xidmprecord", xidmprecord, 5, kWrite | kDenyOom | kFast, {kUpdatedKey},
     "key pid iid stream-id", "Records which entry of a stream a producer's message became."},
};
// clang-format on

}  // namespace

Family stream_commands() { return {Group::stream, kStreamRows}; }

}  // namespace shmdis::compat

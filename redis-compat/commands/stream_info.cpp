// XINFO.
#include "redis-compat/arguments/stream_syntax.h"

namespace shmdis::compat {
namespace {

using stream::Consumer;
using stream::Pending;

// Writes the parts of a description. Lists of entries are cut off at `most`.
class Describer {
 public:
  Describer(const Call& call, const StreamValue& value, size_t most = SIZE_MAX)
      : reply_(call.reply), value_(value), base_(value.base()), now_ms_(call.now_ms()), most_(most) {}

  void consumers(const stream::Group& group) const {
    reply_.array(group.consumers.size());
    group.consumers.for_each(base_, [&](const Consumer& consumer) {
      begin_named(4, consumer.name());
      number("pending", consumer.pending.size());
      number("idle", std::max<int64_t>(now_ms_ - consumer.seen_ms, 0));
      number("inactive",
             consumer.active_ms == Consumer::kNever ? -1 : std::max<int64_t>(now_ms_ - consumer.active_ms, 0));
    });
  }

  void groups() const {
    reply_.array(value_.root().groups.size());
    value_.root().groups.for_each(base_, [&](const stream::Group& group) {
      begin_named(6, group.name());
      number("consumers", group.consumers.size());
      number("pending", group.pending.size());
      progress(group.progress);
    });
  }

  void summary() const {
    reply_.map(kCounterFields + 3);
    counters();
    number("groups", value_.root().groups.size());
    entry("first-entry", value_.front());
    entry("last-entry", value_.back());
  }

  void everything() const {
    reply_.map(kCounterFields + 2);
    counters();
    reply_.bulk("entries");
    reply_range(reply_, value_, kLeastId, kGreatestId, most_);
    reply_.bulk("groups");
    reply_.array(value_.root().groups.size());
    value_.root().groups.for_each(base_, [&](const stream::Group& group) { whole_group(group); });
  }

 private:
  static constexpr size_t kCounterFields = 13;

  void begin_named(size_t fields, std::string_view name) const {
    reply_.map(fields);
    reply_.field("name", name);
  }
  void number(std::string_view name, std::integral auto value) const {
    reply_.field(name, static_cast<int64_t>(value));
  }
  void number_if_known(std::string_view name, std::optional<int64_t> value) const {
    reply_.bulk(name);
    value ? reply_.integer(*value) : reply_.null();
  }
  void id(std::string_view name, const StreamId& value) const {
    reply_.bulk(name);
    reply_id(reply_, value);
  }
  void entry(std::string_view name, const std::optional<StreamEntry>& value) const {
    reply_.bulk(name);
    value ? reply_entry(reply_, *value) : reply_.null();
  }

  void counters() const {
    const stream::Root& root = value_.root();
    size_t index_nodes = 0;
    root.nodes.tree().for_each_block(base_, [&](shm::Offset) { ++index_nodes; });
    size_t producers = 0;
    size_t receipts = 0;
    const stream::Producer* last = nullptr;
    root.receipts.for_each(base_, now_ms_, [&](const stream::Producer& producer, const stream::Receipt&) {
      producers += std::exchange(last, &producer) != &producer ? 1 : 0;
      ++receipts;
    });
    number("length", value_.size());
    number("radix-tree-keys", root.nodes.size());
    number("radix-tree-nodes", index_nodes);
    id("last-generated-id", value_.last_id());
    id("max-deleted-entry-id", root.greatest_deleted_id);
    number("entries-added", root.counters.added);
    id("recorded-first-entry-id", value_.first_id());
    number("idmp-duration", root.receipts.limits.duration_seconds);
    number("idmp-maxsize", root.receipts.limits.most_per_producer);
    number("pids-tracked", producers);
    number("iids-tracked", receipts);
    number("iids-added", root.receipts.totals.added);
    number("iids-duplicates", root.receipts.totals.duplicates);
  }

  void progress(const stream::Progress& progress) const {
    const int64_t read = progress.entries_read;
    id("last-delivered-id", progress.last_id);
    number_if_known("entries-read", read != stream::Progress::kUnknown ? std::optional(read) : std::nullopt);
    number_if_known("lag", value_.lag(progress));
  }

  void pending_entries(const stream::IdIndex<Pending>& index, bool with_consumers) const {
    size_t left = std::min(index.size(), most_);
    reply_.bulk("pending");
    reply_.array(left);
    index.for_each_from(base_, kLeastId, [&](const Pending& pending) {
      reply_.array(with_consumers ? 4 : 3);
      reply_id(reply_, pending.id);
      if (with_consumers) reply_.bulk(pending.consumer_name(base_));
      reply_.integer(pending.delivery.time_ms);
      reply_.integer(pending.delivery.count);
      return --left > 0;
    });
  }

  void whole_group(const stream::Group& group) const {
    begin_named(8, group.name());
    progress(group.progress);
    number("pel-count", group.pending.size());
    number("nacked-count", group.released_count);
    pending_entries(group.pending, true);
    reply_.bulk("consumers");
    reply_.array(group.consumers.size());
    group.consumers.for_each(base_, [&](const Consumer& consumer) {
      begin_named(5, consumer.name());
      number("seen-time", consumer.seen_ms);
      number("active-time", consumer.active_ms);
      number("pel-count", consumer.pending.size());
      pending_entries(consumer.pending, false);
    });
  }

  resp::Writer& reply_;
  const StreamValue& value_;
  const char* base_;
  int64_t now_ms_;
  size_t most_;
};

StreamValue read_stream(const Call& call) {
  const Item item = call.read(2, Type::stream);
  if (!item) fail(kNoSuchKey);
  return StreamValue(item);
}

void describe_consumers(Call& call) {
  const StreamValue value = read_stream(call);
  const stream::Group* group = value.group(call[3]);
  if (group == nullptr) fail_no_group(call[2], call[3]);
  Describer(call, value).consumers(*group);
}

void describe_groups(Call& call) { Describer(call, read_stream(call)).groups(); }

void describe_stream(Call& call) {
  constexpr size_t kUsualCount = 10;
  const StreamValue value = read_stream(call);
  Options options = call.options(3);
  if (!options) return Describer(call, value).summary();
  if (!options.take("full") || (options && (options.left() != 2 || !options.take("count")))) {
    call.fail_subcommand_syntax();
  }
  const int64_t count = options ? to_integer(options.next()) : -1;
  Describer(call, value, count < 0 ? kUsualCount : count == 0 ? SIZE_MAX : static_cast<size_t>(count)).everything();
}

constexpr KeySpec kInspectedKey = key_at(2, kRO | kAccess);

// clang-format off
constexpr CommandRow kStreamInfoRows[] = {
    {"xinfo|consumers", describe_consumers, 4, kReadOnly, {kInspectedKey},
     "key group", "Describes a group's consumers."},
    {"xinfo|groups", describe_groups, 3, kReadOnly, {kInspectedKey},
     "key", "Describes a stream's consumer groups."},
    {"xinfo|stream", describe_stream, -3, kReadOnly, {kInspectedKey},
     "key [FULL [COUNT count]]", "Describes a stream."},
};
// clang-format on

}  // namespace

Family stream_info_commands() { return {Group::stream, kStreamInfoRows}; }

}  // namespace shmdis::compat

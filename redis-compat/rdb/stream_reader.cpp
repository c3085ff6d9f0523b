#include "partition/values/stream_editor.h"
#include "redis-compat/rdb/packed.h"
#include "redis-compat/rdb/streams.h"
#include "redis-compat/rdb/texts.h"

namespace shmdis::rdb {
namespace {

using partition::StreamEditor;
using partition::StreamId;
using namespace partition::stream;

StreamId read_id(Reader& reader) { return {reader.length(), reader.length()}; }

StreamId read_big_endian_id(Reader& reader) {
  return {__builtin_bswap64(reader.fixed<uint64_t>()), __builtin_bswap64(reader.fixed<uint64_t>())};
}

void read_node(Reader& reader, StreamEditor stream, const StreamEditor::NodeLimits& limits) {
  std::string scratch;
  Reader key(reader.string(scratch));
  const StreamId origin = read_big_endian_id(key);
  if (!key.at_end()) damaged("a stream's node has a malformed id");

  PackedReader pack(reader.string(scratch), PackedReader::Kind::listpack);
  const int64_t stated_live = pack.integer();
  pack.integer();  // how many are deleted
  Texts shared_names;
  for (int64_t left = pack.integer(); left > 0; --left) shared_names.add(pack.text());
  const std::span<const std::string_view> names = shared_names.views();
  pack.integer();
  int64_t live = 0;
  for (Texts fields; !pack.at_end(); fields.clear()) {
    const int64_t flags = pack.integer();
    const StreamId id{origin.ms + pack.integer(), origin.sequence + pack.integer()};
    const bool shares_names = (flags & kEntrySharesNames) != 0;
    const int64_t field_count = shares_names ? std::ssize(names) : pack.integer();
    for (int64_t index = 0; index < field_count; ++index) {
      fields.add(shares_names ? names[index] : pack.text());
      fields.add(pack.text());
    }
    pack.integer();  // for reading backwards
    if ((flags & kEntryDeleted) != 0) continue;
    if (field_count <= 0) damaged("a stream has an entry with no fields");
    if (id <= stream.last_id()) damaged("a stream's ids are out of order");
    stream.append(id, fields.views(), limits);
    ++live;
  }
  if (live != stated_live) damaged("a stream's node has the wrong count");
}

void read_history(Reader& reader, Tag form, StreamEditor& stream) {
  if (reader.length() != stream.size()) damaged("a stream has the wrong length");
  const StreamId last_id = read_id(reader);
  if (last_id < stream.last_id()) damaged("a stream's last id is less than that of its last entry");
  if (form == Tag::stream_1) return stream.set_history(last_id, stream.size(), partition::kLeastId);
  read_id(reader);  // its first entry's
  const StreamId greatest_deleted_id = read_id(reader);
  const uint64_t added = reader.length();
  if (added < stream.size() || added > INT64_MAX) damaged("a stream has an impossible count of added entries");
  stream.set_history(last_id, added, greatest_deleted_id);
}

// A group's pending entries are listed first, by id, and only then given their owners.
class PendingList {
 public:
  explicit PendingList(Reader& reader) {
    for (size_t left = reader.count(); left > 0; --left) {
      const Listed listed{read_big_endian_id(reader), reader.fixed<int64_t>(), static_cast<int64_t>(reader.length())};
      if (!all_.empty() && listed.id <= all_.back().id) damaged("a group's pending entries are out of order");
      all_.push_back(listed);
    }
  }

  // They are released if `consumer` is null.
  void read_owned_by(Reader& reader, const Consumer* consumer) {
    for (size_t left = reader.count(); left > 0; --left) {
      const StreamId id = read_big_endian_id(reader);
      const auto found = std::ranges::lower_bound(all_, id, {}, &Listed::id);
      if (found == all_.end() || found->id != id) damaged("a consumer has an entry that is not pending in its group");
      if (std::exchange(found->owned, true)) damaged("a pending entry has two owners");
      found->consumer = consumer;
      found->time_ms = consumer != nullptr ? std::max<int64_t>(found->time_ms, 0) : 0;
      queue_.push_back(&*found);
    }
  }

  void deliver(const GroupEditor& group) {
    if (queue_.size() != all_.size()) damaged("a pending entry has no owner");
    std::ranges::stable_sort(queue_, {}, [](const Listed* listed) {
      return std::pair(listed->time_ms, listed->consumer != nullptr ? listed->id : partition::kLeastId);
    });
    for (const Listed* each : queue_) {
      group.deliver(each->id, nullptr, each->consumer, each->time_ms, each->count < 0 ? INT64_MAX : each->count);
    }
  }

 private:
  struct Listed {
    StreamId id;
    int64_t time_ms;
    int64_t count;
    bool owned = false;
    const Consumer* consumer = nullptr;
  };

  std::vector<Listed> all_;
  std::vector<const Listed*> queue_;
};

void read_group(Reader& reader, Tag form, StreamEditor stream) {
  const std::string name = reader.string();
  if (stream.group(name) != nullptr) damaged("a stream has two groups with one name");
  Progress progress{read_id(reader), Progress::kUnknown};
  if (form == Tag::stream_1) {
    progress = stream.advance(progress, progress.last_id, stream.first_id());
  } else {
    progress.entries_read = std::max(static_cast<int64_t>(reader.length()), Progress::kUnknown);
  }
  const Group& group = stream.add_group(name, progress);
  const GroupEditor editor = stream.edit(group);

  PendingList pending(reader);
  for (size_t left = reader.count(); left > 0; --left) {
    const std::string consumer_name = reader.string();
    if (group.consumers.find(stream.base(), consumer_name) != nullptr) {
      damaged("a group has two consumers with one name");
    }
    const auto read_time = [&] { return std::max(reader.fixed<int64_t>(), Consumer::kNever); };
    const Consumer& consumer = editor.add_consumer(consumer_name, read_time());
    editor.set_active(consumer, form >= Tag::stream_3 ? read_time() : consumer.seen_ms);
    pending.read_owned_by(reader, &consumer);
  }
  if (form >= Tag::stream_5) pending.read_owned_by(reader, nullptr);
  pending.deliver(editor);
}

void read_receipts(Reader& reader, const StreamEditor& stream) {
  const Receipts& receipts = stream.root().receipts;
  const auto read_limit = [&] {
    const uint64_t limit = reader.length();
    if (limit == 0 || limit > INT32_MAX) damaged("a stream has an impossible limit for its producers");
    return static_cast<uint32_t>(limit);
  };
  receipts.set_limits(stream.arena(), {read_limit(), read_limit()});
  for (size_t producers = reader.count(); producers > 0; --producers) {
    const std::string producer = reader.string();
    for (size_t left = reader.count(); left > 0; --left) {
      const std::string message = reader.string();
      if (receipts.recall(stream.arena(), 0, producer, message)) damaged("a producer has two receipts for one message");
      receipts.add(stream.arena(), producer, message, read_id(reader));
    }
  }
  stream.arena().transaction().set(receipts.totals, {reader.length(), reader.length()});
}

}  // namespace

void read_stream(Reader& reader, Tag form, partition::Item& item, const compat::Settings& settings,
                 FunctionRef<void()> pause) {
  StreamEditor::create(item, {settings.stream_idmp_duration_seconds, settings.stream_idmp_maxsize});
  for (size_t left = reader.count(); left > 0; --left) {
    read_node(reader, StreamEditor(item), {settings.stream_node_max_bytes, settings.stream_node_max_entries});
    pause();
  }
  StreamEditor editor(item);
  read_history(reader, form, editor);
  for (size_t left = reader.count(); left > 0; --left) read_group(reader, form, StreamEditor(item));
  if (form >= Tag::stream_4) read_receipts(reader, StreamEditor(item));
}

}  // namespace shmdis::rdb

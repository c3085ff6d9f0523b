#include "partition/values/stream_value.h"
#include "redis-compat/rdb/packed.h"
#include "redis-compat/rdb/streams.h"

namespace shmdis::rdb {
namespace {

using partition::StreamEntry;
using partition::StreamId;
using partition::StreamValue;
using namespace partition::stream;

void write_id(Writer& writer, const StreamId& id) {
  writer.length(id.ms);
  writer.length(id.sequence);
}

StreamId big_endian(const StreamId& id) { return {__builtin_bswap64(id.ms), __builtin_bswap64(id.sequence)}; }

bool have_same_names(const StreamEntry& entry, const StreamEntry& other) {
  if (entry.field_count != other.field_count) return false;
  const char* name = entry.names;
  const char* other_name = other.names;
  for (size_t left = name == other_name ? 0 : entry.field_count; left > 0; --left) {
    if (StreamEntry::read_string(name) != StreamEntry::read_string(other_name)) return false;
  }
  return true;
}

// The listpack starts with counts and the first entry's names. Each entry ends with its number of elements.
void write_node(Writer& writer, const Node& node) {
  const StreamEntry first = node.entry(node.fill.first_live);
  ListpackWriter pack;
  pack.integer(node.fill.live);
  pack.integer(0);
  pack.integer(static_cast<int64_t>(first.field_count));
  first.for_each_field([&](std::string_view name, std::string_view) { pack.text(name); });
  pack.integer(0);
  for (size_t index = node.fill.first_live; index < node.fill.count; ++index) {
    if (node.slot(index).deleted != 0) continue;
    const StreamEntry entry = node.entry(index);
    const bool shares_names = have_same_names(entry, first);
    const auto field_count = static_cast<int64_t>(entry.field_count);
    pack.integer(shares_names ? kEntrySharesNames : 0);
    pack.integer(static_cast<int64_t>(entry.id.ms - first.id.ms));
    pack.integer(static_cast<int64_t>(entry.id.sequence - first.id.sequence));
    if (!shares_names) pack.integer(field_count);
    entry.for_each_field([&](std::string_view name, std::string_view value) {
      if (!shares_names) pack.text(name);
      pack.text(value);
    });
    pack.integer(shares_names ? 3 + field_count : 4 + 2 * field_count);
  }
  writer.string(bytes_of(big_endian(first.id)));
  writer.string(pack.finish());
}

void write_group(Writer& writer, const char* base, const Group& group, Tag form, int64_t now_ms) {
  writer.string(group.name());
  write_id(writer, group.progress.last_id);
  writer.length(static_cast<uint64_t>(group.progress.entries_read));
  writer.length(group.pending.size());
  group.pending.for_each(base, [&](const Pending& pending) {
    writer.fixed(big_endian(pending.id));
    writer.fixed(pending.delivery.time_ms);
    writer.length(static_cast<uint64_t>(pending.delivery.count));
  });

  const auto start_consumer = [&](std::string_view name, int64_t seen_ms, int64_t active_ms) {
    writer.string(name);
    writer.fixed(seen_ms);
    writer.fixed(active_ms);
  };
  const bool needs_stand_in = form == Tag::stream_3 && group.released_count != 0;
  writer.length(group.consumers.size() + (needs_stand_in ? 1 : 0));
  group.consumers.for_each(base, [&](const Consumer& consumer) {
    start_consumer(consumer.name(), consumer.seen_ms, consumer.active_ms);
    writer.length(consumer.pending.size());
    consumer.pending.for_each(base, [&](const Pending& pending) { writer.fixed(big_endian(pending.id)); });
  });
  if (needs_stand_in) {
    std::string name = "released";
    while (group.consumers.find(base, name) != nullptr) name += '_';
    start_consumer(name, now_ms, Consumer::kNever);
  } else if (form == Tag::stream_3) {
    return;
  }
  writer.length(group.released_count);
  group.for_each_by_time(base, [&](const Pending& pending) {
    if (pending.is_released()) writer.fixed(big_endian(pending.id));
    return pending.is_released();
  });
}

void write_receipts(Writer& writer, const char* base, const Receipts& receipts, int64_t now_ms) {
  std::vector<std::pair<const Producer*, std::vector<const Receipt*>>> producers;
  receipts.for_each(base, now_ms, [&](const Producer& producer, const Receipt& receipt) {
    if (producers.empty() || producers.back().first != &producer) producers.push_back({&producer, {}});
    producers.back().second.push_back(&receipt);
  });
  writer.length(receipts.limits.duration_seconds);
  writer.length(receipts.limits.most_per_producer);
  writer.length(producers.size());
  for (const auto& [producer, own] : producers) {
    writer.string(producer->name());
    writer.length(own.size());
    for (const Receipt* receipt : own) {
      writer.string(receipt->name());
      write_id(writer, receipt->entry_id);
    }
  }
  writer.length(receipts.totals.added);
  writer.length(receipts.totals.duplicates);
}

}  // namespace

bool fits_shared_form(const partition::Item& item, const compat::Settings& settings) {
  const StreamValue stream(item);
  const Receipts& receipts = stream.root().receipts;
  bool fits = receipts.totals.added == 0 && receipts.producers.size() == 0 &&
              receipts.limits == Receipts::Limits{settings.stream_idmp_duration_seconds, settings.stream_idmp_maxsize};
  stream.root().groups.for_each(stream.base(), [&](const Group& group) { fits &= group.released_count == 0; });
  return fits;
}

void write_stream(Writer& writer, const partition::Item& item, Tag form, int64_t now_ms) {
  const StreamValue stream(item);
  const Root& root = stream.root();
  writer.length(root.nodes.size());
  root.nodes.for_each(stream.base(), [&](const Node& node) { write_node(writer, node); });
  writer.length(stream.size());
  write_id(writer, stream.last_id());
  write_id(writer, stream.first_id());
  write_id(writer, root.greatest_deleted_id);
  writer.length(root.counters.added);
  writer.length(root.groups.size());
  root.groups.for_each(stream.base(),
                       [&](const Group& group) { write_group(writer, stream.base(), group, form, now_ms); });
  if (form == Tag::stream_5) write_receipts(writer, stream.base(), root.receipts, now_ms);
}

}  // namespace shmdis::rdb

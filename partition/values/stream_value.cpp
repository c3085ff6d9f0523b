#include "partition/values/stream_value.h"

namespace shmdis::partition {
namespace {

using stream::block_at;
using stream::Group;
using stream::Progress;
using NodeIndex = stream::IdIndex<stream::Node>;

void for_each_block(const char* base, const void* root_bytes, FunctionRef<void(shm::Offset)> visit) {
  const auto& root = *static_cast<const stream::Root*>(root_bytes);
  root.nodes.for_each_block(base, visit);
  root.groups.for_each_block(base, visit);
  root.groups.for_each(base, [&](const Group& group) { group.for_each_block(base, visit); });
  root.receipts.for_each_block(base, visit);
}

void clone(const void* from_root, const shm::Arena& arena, const void* to_root) {
  shm::Transaction& transaction = arena.transaction();
  const auto& from = *static_cast<const stream::Root*>(from_root);
  stream::Root& to = transaction.edit(*static_cast<const stream::Root*>(to_root));
  to.counters = from.counters;
  to.greatest_deleted_id = from.greatest_deleted_id;
  from.nodes.for_each(transaction.base(), [&](const stream::Node& node) {
    to.last_node = arena.allocate(node.capacity);
    to.nodes.insert(arena, node.copy_to(transaction.fresh<char>(to.last_node), node.capacity));
  });
  from.groups.for_each(transaction.base(), [&](const Group& group) {
    stream::GroupEditor(arena, Group::create(arena, to.groups, group.name())).copy_from(group);
  });
  to.receipts.copy_from(arena, from.receipts);
}

// `last_id` is that of the entry before the node, and becomes that of its last.
void audit_node(const stream::Node& node, size_t block_bytes, StreamId& last_id) {
  using shm::Audit;
  Audit::require(node.fill.live != 0 && node.used_bytes() <= node.capacity && node.capacity == block_bytes,
                 "a stream's node does not fit its block");
  size_t live = 0;
  size_t first_live = node.fill.count;
  const char* end = node.records();
  for (size_t index = 0; index < node.fill.count; ++index) {
    Audit::require(node.records() + node.slot(index).offset == end && node.id(index) > last_id,
                   "a stream's entries are out of order");
    const StreamEntry entry = node.entry(index);
    end = entry.end();
    last_id = entry.id;
    if (node.slot(index).deleted == 0 && live++ == 0) first_live = index;
  }
  Audit::require(
      end == node.records() + node.fill.record_bytes && live == node.fill.live && first_live == node.fill.first_live,
      "a stream's node miscounts its entries");
}

void audit(shm::Audit& audit, const Item& item) {
  shm::Audit::require(item.has_body(), "a stream has no body");
  const shm::Transaction& transaction = item.keyspace().transaction();
  const auto& root = item.body<stream::Root>();
  root.nodes.audit(audit);
  root.groups.audit(audit);
  root.groups.for_each(audit.base(), [&](const Group& group) { group.audit(audit); });
  root.receipts.audit(audit);
  StreamId last_id = kLeastId;
  shm::Offset last_node = 0;
  size_t size = 0;
  root.nodes.for_each(audit.base(), [&](const stream::Node& node) {
    last_node = transaction.offset_of(&node);
    audit_node(node, shm::block_bytes(transaction.page_infos(), last_node), last_id);
    size += node.fill.live;
  });
  shm::Audit::require(size == root.counters.size && last_node == root.last_node, "a stream's root is out of date");
}

}  // namespace

shm::Tree::Cursor StreamValue::seek_node(const StreamId& id) const {
  shm::Tree::Cursor cursor = root_.nodes.seek(base_, id);
  if (!cursor || NodeIndex::at(base_, cursor).first_id != id) cursor.previous();
  return cursor;
}

void StreamValue::for_each(const StreamId& least, const StreamId& greatest, Visitor visit) const {
  for (shm::Tree::Cursor cursor = seek_node(least); cursor; cursor.next()) {
    const stream::Node& node = NodeIndex::at(base_, cursor);
    for (size_t index = std::max<size_t>(node.count_below(least), node.fill.first_live); index < node.fill.count;
         ++index) {
      if (node.slot(index).deleted != 0) continue;
      const StreamEntry entry = node.entry(index);
      if (entry.id > greatest || !visit(entry)) return;
    }
  }
}

void StreamValue::for_each_reversed(const StreamId& least, const StreamId& greatest, Visitor visit) const {
  shm::Tree::Cursor cursor = seek_node(greatest);
  for (bool more = static_cast<bool>(cursor); more; more = cursor.previous()) {
    const stream::Node& node = NodeIndex::at(base_, cursor);
    size_t end = node.fill.count;
    if (node.id(end - 1) > greatest) end = node.count_below(*greatest.next());
    for (; end > node.fill.first_live; --end) {
      if (node.slot(end - 1).deleted != 0) continue;
      const StreamEntry entry = node.entry(end - 1);
      if (entry.id < least || !visit(entry)) return;
    }
  }
}

std::optional<StreamValue::Place> StreamValue::locate(const StreamId& id) const {
  if (size() == 0) return std::nullopt;
  const stream::Node* node = &block_at<stream::Node>(base_, root_.last_node);
  if (id < node->first_id) node = &NodeIndex::at(base_, seek_node(id));
  const size_t index = node->count_below(id);
  if (index == node->fill.count || node->slot(index).deleted != 0 || node->id(index) != id) return std::nullopt;
  return Place{node, index};
}

std::optional<StreamEntry> StreamValue::find(const StreamId& id) const {
  const auto place = locate(id);
  return place ? std::optional(place->node->entry(place->index)) : std::nullopt;
}

std::optional<StreamEntry> StreamValue::front() const {
  std::optional<StreamEntry> found;
  for_each(kLeastId, kGreatestId, [&](const StreamEntry& entry) { return !(found = entry); });
  return found;
}

std::optional<StreamEntry> StreamValue::back() const {
  std::optional<StreamEntry> found;
  for_each_reversed(kLeastId, kGreatestId, [&](const StreamEntry& entry) { return !(found = entry); });
  return found;
}

StreamId StreamValue::first_id() const { return front().value_or(StreamEntry{kLeastId}).id; }

bool StreamValue::is_unread(const StreamId& id) const {
  return root_.groups.any_of(base_, [&](const Group& group) { return group.progress.last_id < id; });
}

bool StreamValue::is_needed(const StreamId& id) const {
  return is_unread(id) ||
         root_.groups.any_of(base_, [&](const Group& group) { return group.pending.find(base_, id) != nullptr; });
}

// Whether the group's count is known, and no entry from its place onwards has been deleted.
bool StreamValue::can_count_on(const Progress& progress) const {
  const StreamId& deleted = root_.greatest_deleted_id;
  return progress.entries_read != Progress::kUnknown && (deleted == kLeastId || deleted < progress.last_id);
}

// This can be told only at the two ends of a stream, which must not be empty.
int64_t StreamValue::count_added_up_to(const StreamId& id, const StreamId& first) const {
  const auto added = static_cast<int64_t>(root_.counters.added);
  const StreamId& deleted = root_.greatest_deleted_id;
  if (id != kLeastId && id < deleted) return Progress::kUnknown;
  if (id == last_id()) return added;
  if (id > first || deleted >= first) return Progress::kUnknown;
  return added - static_cast<int64_t>(size()) + (id == first ? 1 : 0);
}

std::optional<int64_t> StreamValue::lag(const Progress& progress) const {
  const StreamId first = first_id();
  if (size() == 0 || (progress.last_id < first && root_.greatest_deleted_id < first)) return size();
  const int64_t read = can_count_on(progress) ? progress.entries_read : count_added_up_to(progress.last_id, first);
  if (read == Progress::kUnknown) return std::nullopt;
  return static_cast<int64_t>(root_.counters.added - static_cast<uint64_t>(read));
}

Progress StreamValue::advance(const Progress& progress, const StreamId& id, const StreamId& first) const {
  if (!can_count_on(progress) || progress.last_id < first) return {id, count_added_up_to(id, first)};
  return {id, static_cast<int64_t>(static_cast<uint64_t>(progress.entries_read) + 1)};
}

constinit const ValueType kStreamType{
    .name = "stream",
    .root_bytes = sizeof(stream::Root),
    .for_each_block = for_each_block,
    .clone = clone,
    .audit = audit,
    .encoding = [](const Item&) -> std::string_view { return "stream"; },
    .foresee =
        [](const void* root, std::string_view, shm::Prefetcher& prefetcher) {
          const auto& self = *static_cast<const stream::Root*>(root);
          shm::prefetch_bytes(prefetcher.base() + self.last_node, sizeof(stream::Node) + shm::kCacheLineBytes);
          self.nodes.tree().prefetch_root(prefetcher.base());
          self.groups.tree().prefetch_root(prefetcher.base());
        },
};

}  // namespace shmdis::partition

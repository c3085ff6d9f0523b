#include "partition/values/stream_editor.h"

namespace shmdis::partition {
namespace {

using stream::Group;
using stream::Slot;

constexpr size_t kNodeStepBytes = 512;

// Coarse steps, so that the heap of nodes sees few sizes.
size_t capacity_for(size_t size_bytes) {
  if (size_bytes < kNodeStepBytes) return std::bit_ceil(size_bytes);
  return shm::block_bytes_for((size_bytes + kNodeStepBytes - 1) / kNodeStepBytes * kNodeStepBytes);
}

bool is_full(const stream::Node& node, const stream::Record& next, const StreamEditor::NodeLimits& limits) {
  return node.fill.record_bytes >= Slot::kOffsetLimit || (limits.entries != 0 && node.fill.count >= limits.entries) ||
         (limits.size_bytes != 0 && node.used_bytes() + next.size_bytes() + sizeof(Slot) > limits.size_bytes);
}

}  // namespace

void StreamEditor::create(Item& item, const stream::Receipts::Limits& limits) {
  const BodyEdit<stream::Root> body = item.start_body<stream::Root>(Type::stream);
  body.root.receipts.set_limits(body.arena, limits);
}

void StreamEditor::append(const StreamId& id, StreamFields fields, const NodeLimits& limits) {
  if (root().last_node == 0 || !append_to_last_node(id, fields, limits)) append_node(id, fields);
  const stream::Root::Counters& counters = root().counters;
  transaction_.set(counters, {counters.size + 1, counters.added + 1, id});
  root().receipts.sweep(arena_, item_.keyspace().now_ms(), counters.added);
  announce_change();
}

bool StreamEditor::append_to_last_node(const StreamId& id, StreamFields fields, const NodeLimits& limits) {
  const stream::Node* node = &transaction_.at<stream::Node>(root().last_node);
  const stream::Record record(node, id, fields);
  if (is_full(*node, record, limits)) return false;
  if (const size_t needed = node->used_bytes() + record.size_bytes() + sizeof(Slot); needed > node->capacity) {
    node = &resize_last_node(std::max<size_t>(needed, node->capacity + node->capacity / 2));
  }
  stream::Node::Fill& fill = transaction_.edit(node->fill);
  record.write(transaction_.fresh<char>(transaction_.offset_of(node->records() + fill.record_bytes)));
  const Slot slot{static_cast<uint16_t>(fill.record_bytes), record.shares_names(), false};
  *transaction_.fresh<Slot>(transaction_.offset_of(&node->slot(fill.count))) = slot;
  fill.record_bytes += record.size_bytes();
  ++fill.count;
  ++fill.live;
  return true;
}

// The node that closes gives up its spare room, and in a long stream the new one expects to be as large.
void StreamEditor::append_node(const StreamId& id, StreamFields fields) {
  const stream::Record record(nullptr, id, fields);
  size_t size_bytes = sizeof(stream::Node) + record.size_bytes() + sizeof(Slot);
  if (root().last_node != 0) {
    const stream::Node& closed = transaction_.at<stream::Node>(root().last_node);
    if (capacity_for(closed.used_bytes()) < closed.capacity) resize_last_node(closed.used_bytes());
    if (closed.fill.count > 1 && root().nodes.size() > 3) size_bytes = std::max(size_bytes, closed.used_bytes());
  }
  const size_t capacity = capacity_for(size_bytes);
  const shm::Offset block = arena_.allocate(capacity);
  stream::Node& node = *transaction_.fresh<stream::Node>(block);
  node = {id, static_cast<uint32_t>(capacity), {static_cast<uint32_t>(record.size_bytes()), 1, 1, 0}};
  record.write(transaction_.fresh<char>(block + sizeof(stream::Node)));
  *transaction_.fresh<Slot>(block + capacity - sizeof(Slot)) = {};
  root().nodes.insert(arena_, node);
  transaction_.set(root().last_node, block);
}

const stream::Node& StreamEditor::resize_last_node(size_t size_bytes) {
  const size_t capacity = capacity_for(size_bytes);
  const shm::Offset block = arena_.allocate(capacity);
  const stream::Node& node =
      transaction_.at<stream::Node>(root().last_node).copy_to(transaction_.fresh<char>(block), capacity);
  root().nodes.replace(arena_, node);
  arena_.free(root().last_node);
  transaction_.set(root().last_node, block);
  return node;
}

StreamEditor::Erasure StreamEditor::erase(const StreamId& id, References references) {
  if (!settle_references(id, references)) return Erasure::still_needed;
  const auto place = locate(id);
  if (!place) return Erasure::missing;
  mark_deleted(*place->node, place->index);
  if (place->node->fill.live == 0) remove_node(*place->node);
  if (id > root().greatest_deleted_id) transaction_.set(root().greatest_deleted_id, id);
  announce_change();
  return Erasure::erased;
}

size_t StreamEditor::trim(const StreamTrim& trim) {
  const size_t old_size = size();
  for (size_t rank = 0; rank < root().nodes.size() && size() > trim.kept_size;) {
    const stream::Node& node = root().nodes.at(base(), rank);
    if (trim.most != 0 && old_size - size() + node.fill.live > trim.most) break;
    if (trim.references == References::respect && is_unread(node.first_id)) break;
    const bool whole = size() - node.fill.live >= trim.kept_size &&
                       (!trim.least_kept_id || node.id(node.fill.count - 1) < *trim.least_kept_id);
    if (trim.references == References::keep && whole) {
      remove_node(node);
      continue;
    }
    if (trim.references == References::keep && trim.whole_nodes) break;
    trim_entries(node, trim);
    if (node.fill.live == 0) {
      remove_node(node);
    } else {
      ++rank;
    }
    if (!whole) break;
  }
  if (size() != old_size) announce_change();
  return old_size - size();
}

void StreamEditor::trim_entries(const stream::Node& node, const StreamTrim& trim) {
  const size_t end = trim.least_kept_id ? node.count_below(*trim.least_kept_id) : node.fill.count;
  for (size_t index = node.fill.first_live; index < end && size() > trim.kept_size; ++index) {
    if (node.slot(index).deleted == 0 && settle_references(node.id(index), trim.references)) mark_deleted(node, index);
  }
}

bool StreamEditor::settle_references(const StreamId& id, References references) {
  if (references == References::remove) {
    root().groups.for_each(base(), [&](const Group& group) {
      if (edit(group).forget(id)) count_change();
    });
  }
  return references != References::respect || !is_needed(id);
}

void StreamEditor::mark_deleted(const stream::Node& node, size_t index) {
  transaction_.edit(node.slot(index)).deleted = 1;
  --transaction_.edit(root().counters.size);
  stream::Node::Fill& fill = transaction_.edit(node.fill);
  --fill.live;
  while (fill.first_live < fill.count && node.slot(fill.first_live).deleted != 0) ++fill.first_live;
}

void StreamEditor::remove_node(const stream::Node& node) {
  const stream::IdIndex<stream::Node>& nodes = root().nodes;
  transaction_.edit(root().counters.size) -= node.fill.live;
  nodes.remove_and_free(arena_, node);
  if (transaction_.offset_of(&node) != root().last_node) return;
  transaction_.set(root().last_node,
                   nodes.size() == 0 ? 0 : transaction_.offset_of(&nodes.at(base(), nodes.size() - 1)));
}

void StreamEditor::set_history(const StreamId& last_id, uint64_t added, const StreamId& greatest_deleted_id) {
  if (root().last_node != 0) cut_last_node(last_id);
  transaction_.set(root().counters, {size(), added, last_id});
  transaction_.set(root().greatest_deleted_id, greatest_deleted_id);
  count_change();
}

// The last id can be set back to before deleted entries, whose records must not then stay in front of new ones.
void StreamEditor::cut_last_node(const StreamId& last_id) {
  const stream::Node& node = transaction_.at<stream::Node>(root().last_node);
  if (node.id(node.fill.count - 1) <= last_id) return;
  // Appending writes over a node's free room with no journal, so the cut is made in a copy.
  stream::Node::Fill& fill = transaction_.edit(resize_last_node(node.capacity).fill);
  const size_t count = node.count_below(*last_id.next());
  fill.record_bytes = node.slot(count).offset;
  fill.count = static_cast<uint16_t>(count);
}

const Group& StreamEditor::add_group(std::string_view name, const stream::Progress& progress) {
  Group& group = Group::create(arena_, root().groups, name);
  group.progress = progress;
  count_change();
  return group;
}

void StreamEditor::remove_group(const Group& group) {
  group.for_each_block(base(), [&](shm::Offset block) { arena_.free(block); });
  root().groups.remove_and_free(arena_, group);
  announce_change();
}

}  // namespace shmdis::partition

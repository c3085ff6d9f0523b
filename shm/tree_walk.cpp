// Searching, walking and auditing a tree.
#include <bitset>

#include "shm/audit.h"
#include "shm/tree.h"

namespace shmdis::shm {

uint64_t Tree::Node::items_before(unsigned position) const {
  if (is_leaf()) return position;
  uint64_t items = 0;
  for (unsigned before = 0; before < position; ++before) items += link(before).size;
  return items;
}

[[gnu::always_inline]] inline unsigned Tree::Node::count_less(uint64_t key) const {
  unsigned count = 0;
#pragma GCC unroll 30
  for (const uint64_t each : keys) count += each < key ? 1 : 0;
  return count;
}

unsigned Tree::Node::partition_point(unsigned first, unsigned end, Precedes precedes) const {
  while (first < end) {
    const unsigned middle = (first + end) / 2;
    if (precedes(item(middle).payload)) {
      first = middle + 1;
    } else {
      end = middle;
    }
  }
  return first;
}

[[gnu::always_inline]] inline unsigned Tree::Node::count_before(uint64_t key, Precedes precedes) const {
  const unsigned first = count_less(key);
  if (first == size() || item(first).key != key || !precedes(item(first).payload)) return first;
  return partition_point(first + 1, key == kVacant ? size() : count_less(key + 1), precedes);
}

template <class CountPreceding>
[[gnu::always_inline]] inline Tree::Cursor Tree::descend(const char* base,
                                                         const CountPreceding& count_preceding) const {
  Cursor cursor(base);
  if (root_ == 0) return cursor;
  const Node* node = &root(base);
  cursor.levels_ = node->header.level + 1U;
  for (unsigned level = node->header.level; level > 0; --level) {
    // Which link is needed is known only once the keys have arrived, so load them all meanwhile.
    for (unsigned slot = 0; slot < kWidth; slot += kCacheLineBytes / sizeof(Link))
      __builtin_prefetch(&node->links[slot]);
    const unsigned position = std::max(count_preceding(*node), 1U) - 1;
    cursor.nodes_[level] = node;
    cursor.positions_[level] = static_cast<uint8_t>(position);
    node = &node->child(base, position);
  }
  for (unsigned slot = 0; slot < kWidth; slot += kCacheLineBytes / sizeof(uint64_t)) {
    __builtin_prefetch(&node->payloads[slot]);
  }
  cursor.nodes_[0] = node;
  cursor.positions_[0] = static_cast<uint8_t>(count_preceding(*node));
  if (!cursor) cursor.enter_next_leaf();
  return cursor;
}

Tree::Cursor Tree::lower_bound(const char* base, uint64_t key) const {
  return descend(base, [&](const Node& node) { return node.count_less(key); });
}

Tree::Cursor Tree::lower_bound(const char* base, uint64_t key, Precedes precedes) const {
  return descend(
      base, [&](const Node& node) __attribute__((always_inline)) { return node.count_before(key, precedes); });
}

Tree::Cursor Tree::find(const char* base, const Item& item, Precedes precedes) const {
  const auto up_to_it = [&](uint64_t payload) { return payload == item.payload || precedes(payload); };
  return descend(
      base, [&](const Node& node) __attribute__((always_inline)) {
        if (!node.is_leaf()) return node.count_before(item.key, up_to_it);
        // Its payload is enough here, so the leaf's keys are never loaded.
        unsigned position = 0;
        while (node.item(position).payload != item.payload) ++position;
        return position;
      });
}

Tree::Cursor Tree::partition_point(const char* base, Precedes precedes) const {
  return descend(base, [&](const Node& node) { return node.partition_point(0, node.size(), precedes); });
}

// Counts from the nearer end of each node, so that both ends of the tree are quick to reach.
Tree::Cursor Tree::select(const char* base, uint64_t rank) const {
  uint64_t subtree_size = size_;
  return descend(base, [&](const Node& node) {
    if (node.is_leaf()) return static_cast<unsigned>(rank);
    unsigned position = 0;
    if (rank < subtree_size / 2) {
      for (; rank >= node.link(position).size; ++position) rank -= node.link(position).size;
    } else {
      uint64_t before = subtree_size;
      position = node.size();
      do {
        before -= node.link(--position).size;
      } while (before > rank);
      rank -= before;
    }
    subtree_size = node.link(position).size;
    return position + 1;
  });
}

uint64_t Tree::Cursor::rank() const {
  uint64_t rank = 0;
  for (unsigned level = 0; level < levels_; ++level) rank += nodes_[level]->items_before(positions_[level]);
  return rank;
}

// From the end of the last leaf, which is the end of the tree, it does not move.
void Tree::Cursor::enter_next_leaf() {
  unsigned level = 1;
  while (level < levels_ && positions_[level] + 1U == nodes_[level]->size()) ++level;
  if (level == levels_) return;
  for (++positions_[level]; level > 0; --level) {
    nodes_[level - 1] = &nodes_[level]->child(base_, positions_[level]);
    positions_[level - 1] = 0;
  }
}

bool Tree::Cursor::enter_previous_leaf() {
  unsigned level = 1;
  while (level < levels_ && positions_[level] == 0) ++level;
  if (level >= levels_) return false;
  for (--positions_[level]; level > 0; --level) {
    nodes_[level - 1] = &nodes_[level]->child(base_, positions_[level]);
    positions_[level - 1] = static_cast<uint8_t>(nodes_[level - 1]->size() - 1);
  }
  return true;
}

void Tree::for_each_block(const char* base, FunctionRef<void(Offset)> visit) const {
  if (root_ != 0) visit_subtree(base, root_, visit);
}

void Tree::visit_subtree(const char* base, Offset block, FunctionRef<void(Offset)> visit) {
  visit(block);
  const Node& node = *reinterpret_cast<const Node*>(base + block);
  if (node.is_leaf()) return;
  for (unsigned position = 0; position < node.size(); ++position) visit_subtree(base, node.link(position).child, visit);
}

void Tree::audit(Audit& audit, FunctionRef<bool(uint64_t, uint64_t)> in_order) const {
  if (root_ == 0) return Audit::require(size_ == 0, "a tree has lost its root");
  const unsigned level = root(audit.base()).header.level;
  Audit::require(level < kMostLevels && audit_subtree(audit, root_, level) == size_, "a tree's size is wrong");
  Cursor cursor = select(audit.base(), 0);
  Item last = cursor.item();
  for (cursor.next(); cursor; cursor.next()) {
    const Item item = cursor.item();
    Audit::require(last.key == item.key ? in_order(last.payload, item.payload) : last.key < item.key,
                   "a tree's items are out of order");
    last = item;
  }
}

uint64_t Tree::audit_subtree(Audit& audit, Offset block, unsigned level) {
  const Node& node = *reinterpret_cast<const Node*>(audit.base() + block);
  Audit::require(node.header.level == level && node.size() > 0 && node.size() <= kWidth, "a tree's node is malformed");
  std::bitset<UINT8_MAX + 1> listed;
  for (const uint8_t slot : node.header.order) listed[slot] = slot < kWidth;
  Audit::require(listed.count() == kWidth, "a tree's node does not list each slot once");
  for (unsigned position = node.size(); position < kWidth; ++position) {
    Audit::require(node.item(position).key == kVacant, "a tree's vacant slot has a key");
  }
  for (unsigned position = 0; level > 0 && position < node.size(); ++position) {
    const Link& link = node.link(position);
    Audit::require(audit_subtree(audit, link.child, level - 1) == link.size &&
                       node.child(audit.base(), position).item(0) == node.item(position),
                   "a tree's branch misdescribes its child");
  }
  return node.items_before(node.size());
}

}  // namespace shmdis::shm

// Changing a tree.
//
// A full node is split in half, except near either end of the tree, where it is split at the new item so that rising or
// falling keys leave full nodes behind. A sparse node is merged with a sibling if the two fit with room to spare, and
// is otherwise left alone, since that sibling is then well filled.
#include "shm/tree.h"

#include <algorithm>
#include <numeric>

#include "shm/invariant.h"

namespace shmdis::shm {

Tree::Node& Tree::Node::create(const Arena& arena, unsigned level) {
  SHMDIS_REQUIRE(level < kMostLevels);
  Node& node = *arena.transaction().fresh<Node>(arena.allocate(size_bytes(level)));
  node.header.size = 0;
  node.header.level = static_cast<uint8_t>(level);
  std::iota(std::begin(node.header.order), std::end(node.header.order), 0);
  std::ranges::fill(node.keys, kVacant);
  return node;
}

Tree::Entry Tree::Node::entry_in_parent(const Journal& journal) const {
  return {item(0), {journal.offset_of(this), items_before(size())}};
}

void Tree::Node::place(unsigned position, const Entry& entry) {
  const uint8_t slot = header.order[size()];
  if (position < size()) std::memmove(header.order + position + 1, header.order + position, size() - position);
  header.order[position] = slot;
  ++header.size;
  keys[slot] = entry.item.key;
  payloads[slot] = entry.item.payload;
  if (!is_leaf()) links[slot] = entry.link;
}

void Tree::Node::append_from(const Node& other, unsigned first) {
  for (unsigned position = first; position < other.size(); ++position) {
    place(size(), {other.item(position), is_leaf() ? Link{} : other.link(position)});
  }
}

void Tree::Node::insert(Journal& journal, unsigned position, const Entry& entry) const {
  const uint8_t slot = header.order[size()];
  journal.edit(header);
  journal.edit(keys[slot]);
  journal.edit(payloads[slot]);
  if (!is_leaf()) journal.edit(links[slot]);
  const_cast<Node*>(this)->place(position, entry);
}

void Tree::Node::erase(Journal& journal, unsigned position, unsigned count) const {
  if (count == 1) {
    journal.set(keys[header.order[position]], kVacant);
  } else {
    auto& all_keys = journal.edit(keys);
    for (unsigned index = 0; index < count; ++index) all_keys[header.order[position + index]] = kVacant;
  }
  Header& edited = journal.edit(header);
  std::rotate(edited.order + position, edited.order + position + count, edited.order + edited.size);
  edited.size = static_cast<uint8_t>(edited.size - count);
}

void Tree::Node::replace(Journal& journal, unsigned position, const Item& item) const {
  journal.set(keys[header.order[position]], item.key);
  journal.set(payloads[header.order[position]], item.payload);
}

void Tree::count(Journal& journal, const Cursor& cursor, int64_t change) const {
  journal.edit(size_) += change;
  for (unsigned level = 1; level < cursor.levels_; ++level) {
    journal.edit(cursor.nodes_[level]->link(cursor.positions_[level]).size) += change;
  }
}

// Tells the branches above the cursor's node at this level that it has a new first item.
void Tree::announce_first(Journal& journal, const Cursor& cursor, unsigned level, const Item& item) {
  while (++level < cursor.levels_) {
    cursor.nodes_[level]->replace(journal, cursor.positions_[level], item);
    if (cursor.positions_[level] != 0) return;
  }
}

void Tree::insert(const Arena& arena, const Cursor& cursor, const Item& item) const {
  if (root_ == 0) return fill(arena, {&item, 1});
  Journal& journal = arena.transaction();
  constexpr unsigned kHalf = kWidth / 2;
  unsigned position = cursor.positions_[0];
  const uint64_t rank = cursor.nodes_[0]->size() == kWidth ? cursor.rank() : 0;
  const unsigned least_kept = rank < kHalf ? 0 : kHalf;
  const unsigned most_kept = size_ - rank < kHalf ? kWidth : kHalf;
  count(journal, cursor, 1);
  if (position == 0) announce_first(journal, cursor, 0, item);

  Entry entry{item, {}};
  for (unsigned level = 0;; ++level) {
    const Node& node = *cursor.nodes_[level];
    if (node.size() < kWidth) return node.insert(journal, position, entry);

    const unsigned kept = std::clamp(position, least_kept, most_kept);
    Node& right = Node::create(arena, level);
    right.append_from(node, kept);
    if (kept < kWidth) node.erase(journal, kept, kWidth - kept);
    if (position > kept || kept == kWidth) {
      right.place(position - kept, entry);
    } else {
      node.insert(journal, position, entry);
    }
    entry = right.entry_in_parent(journal);

    if (level + 1 == cursor.levels_) {
      Node& top = Node::create(arena, level + 1);
      top.place(0, node.entry_in_parent(journal));
      top.place(1, entry);
      return journal.set(root_, journal.offset_of(&top));
    }
    position = cursor.positions_[level + 1];
    journal.edit(cursor.nodes_[level + 1]->link(position++).size) -= entry.link.size;
  }
}

void Tree::replace(Transaction& transaction, const Cursor& cursor, const Item& item) const {
  SHMDIS_REQUIRE(root_ != 0 && cursor);
  cursor.nodes_[0]->replace(transaction, cursor.positions_[0], item);
  if (cursor.positions_[0] == 0) announce_first(transaction, cursor, 0, item);
}

void Tree::erase(const Arena& arena, const Cursor& cursor, uint64_t count) const {
  const auto erase_some = [&](const Cursor& from) {
    SHMDIS_REQUIRE(from);
    const uint64_t some = std::min<uint64_t>(count, from.nodes_[0]->size() - from.positions_[0]);
    erase_in_leaf(arena, from, static_cast<unsigned>(some));
    count -= some;
  };
  if (count == 0) return;
  const uint64_t rank = count > 1 ? cursor.rank() : 0;
  erase_some(cursor);
  while (count > 0) erase_some(select(cursor.base_, rank));
}

void Tree::erase_in_leaf(const Arena& arena, const Cursor& cursor, unsigned count) const {
  Journal& journal = arena.transaction();
  this->count(journal, cursor, -int64_t{count});
  unsigned position = cursor.positions_[0];
  for (unsigned level = 0; level + 1 < cursor.levels_; ++level, count = 1) {
    const Node& node = *cursor.nodes_[level];
    const unsigned own_position = cursor.positions_[level + 1];
    if (count == node.size()) {
      arena.free(journal.offset_of(&node));
      position = own_position;
      continue;
    }
    node.erase(journal, position, count);
    if (position == 0) announce_first(journal, cursor, level, node.item(0));
    if (node.size() >= kWidth * 2 / 5) return;

    const Node& parent = *cursor.nodes_[level + 1];
    if (own_position > 0 && merge_children(arena, parent, own_position - 1)) {
      position = own_position;
    } else if (own_position + 1 < parent.size() && merge_children(arena, parent, own_position)) {
      position = own_position + 1;
    } else {
      return;
    }
  }

  const Node* top = &root(journal.base());
  top->erase(journal, position, count);
  while (top->size() == 1 && !top->is_leaf()) {
    arena.free(root_);
    journal.set(root_, top->link(0).child);
    top = &root(journal.base());
  }
  if (top->size() == 0) {
    arena.free(root_);
    journal.set(root_, 0);
  }
}

// Moves the contents of the child after `left` into it, if they fit. The caller must then erase that child's entry.
bool Tree::merge_children(const Arena& arena, const Node& parent, unsigned left) {
  Journal& journal = arena.transaction();
  const Node& target = parent.child(journal.base(), left);
  const Node& source = parent.child(journal.base(), left + 1);
  if (target.size() + source.size() > kWidth * 5 / 6) return false;
  char* bytes = journal.edit_bytes(reinterpret_cast<const char*>(&target), Node::size_bytes(target.header.level));
  reinterpret_cast<Node*>(bytes)->append_from(source, 0);
  journal.edit(parent.link(left).size) += parent.link(left + 1).size;
  arena.free(parent.link(left + 1).child);
  return true;
}

void Tree::fill(const Arena& arena, std::span<const Item> items) const {
  SHMDIS_REQUIRE(root_ == 0);
  if (items.empty()) return;
  Journal& journal = arena.transaction();
  const auto build_level = [&](unsigned level, size_t size, const auto& entry_at) {
    std::vector<Entry> parents;
    for (size_t index = 0; index < size;) {
      Node& node = Node::create(arena, level);
      while (index < size && node.size() < kWidth) node.place(node.size(), entry_at(index++));
      parents.push_back(node.entry_in_parent(journal));
    }
    return parents;
  };
  std::vector<Entry> entries = build_level(0, items.size(), [&](size_t index) { return Entry{items[index], {}}; });
  for (unsigned level = 1; entries.size() > 1; ++level) {
    entries = build_level(level, entries.size(), [&](size_t index) { return entries[index]; });
  }
  journal.set(root_, entries[0].link.child);
  journal.set(size_, items.size());
}

}  // namespace shmdis::shm

#pragma once

#include <span>

#include "shm/heap.h"

namespace shmdis::shm {

class Audit;

// A counted B+-tree: a sequence of small items that can be reached by key or by rank in logarithmic time. All zeros is
// an empty tree, and a tree may be moved by copying it.
//
// Items are in order of key. The order of equal keys is the caller's: a search takes a predicate that says whether the
// item with some payload precedes what is sought, and a change takes the cursor that a search gave. So a key may be
// just the first 64 bits of a longer one, whose rest is in the block that the payload names.
//
// An item keeps its slot in a node while others come and go, and a list of slot numbers gives the order, so a change
// journals that list and one slot. Vacant slots hold the largest key, so a search counts the smaller keys of all slots
// and takes no branch. A branch holds a copy of each child's first item, always current, so a predicate is never shown
// a payload that has been erased.
class Tree {
 public:
  struct Item {
    uint64_t key;
    uint64_t payload;

    bool operator==(const Item&) const = default;
  };
  // Whether the item with this payload comes before the place that is sought.
  using Precedes = FunctionRef<bool(uint64_t payload)>;
  class Cursor;

  [[nodiscard]] uint64_t size() const { return size_; }

  // Starts fetching all that a search of a tree of a few items reads.
  void prefetch_root(const char* base) const {
    __builtin_prefetch(base + root_);
    __builtin_prefetch(base + root_ + offsetof(Node, payloads));
  }

  // The first item whose key is not less than `key`. With a predicate, it also passes equal keys that precede.
  [[nodiscard]] Cursor lower_bound(const char* base, uint64_t key) const;
  [[nodiscard]] Cursor lower_bound(const char* base, uint64_t key, Precedes precedes) const;
  // An item that is in the tree, and whose payload no other has. The predicate is needed only where its key is shared
  // across leaves.
  [[nodiscard]] Cursor find(const char* base, const Item& item, Precedes precedes) const;
  // The first item that does not precede, whatever the keys.
  [[nodiscard]] Cursor partition_point(const char* base, Precedes precedes) const;
  // The item that has `rank` others before it. The rank may be size(), for the end.
  [[nodiscard]] Cursor select(const char* base, uint64_t rank) const;

  // Each change spoils all cursors, and must keep the keys in order.
  // Inserts before the cursor. Throws OutOfMemory.
  void insert(const Arena& arena, const Cursor& cursor, const Item& item) const;
  void replace(Transaction& transaction, const Cursor& cursor, const Item& item) const;
  // Erases `count` items from the cursor on, a leaf at a time. Needs no memory.
  void erase(const Arena& arena, const Cursor& cursor, uint64_t count = 1) const;
  // Fills an empty tree with full nodes, in linear time. Throws OutOfMemory.
  void fill(const Arena& arena, std::span<const Item> items) const;

  // Visits the nodes' blocks. Whatever the payloads name is the caller's.
  void for_each_block(const char* base, FunctionRef<void(Offset)> visit) const;
  // `in_order` is asked about neighbours that have equal keys.
  void audit(Audit& audit, FunctionRef<bool(uint64_t first_payload, uint64_t second_payload)> in_order) const;

 private:
  static constexpr unsigned kWidth = 30;
  static constexpr unsigned kMostLevels = 16;
  static constexpr uint64_t kVacant = UINT64_MAX;

  struct Link {
    Offset child;
    uint64_t size;  // of the child's subtree, in items
  };
  // What a slot holds. Leaves have no links.
  struct Entry {
    Item item;
    Link link;
  };
  // A leaf's block ends before `links`. Positions count in order, and slots in memory.
  struct Node {
    struct Header {
      uint8_t size;
      uint8_t level;          // 0 for a leaf
      uint8_t order[kWidth];  // the slot at each position, then the vacant slots
    };

    Header header;
    uint64_t keys[kWidth];
    uint64_t payloads[kWidth];
    Link links[kWidth];

    static size_t size_bytes(unsigned level) { return level == 0 ? offsetof(Node, links) : sizeof(Node); }
    static Node& create(const Arena& arena, unsigned level);

    [[nodiscard]] unsigned size() const { return header.size; }
    [[nodiscard]] bool is_leaf() const { return header.level == 0; }
    [[nodiscard]] Item item(unsigned position) const {
      return {keys[header.order[position]], payloads[header.order[position]]};
    }
    [[nodiscard]] const Link& link(unsigned position) const { return links[header.order[position]]; }
    [[nodiscard]] const Node& child(const char* base, unsigned position) const {
      return *reinterpret_cast<const Node*>(base + link(position).child);
    }
    [[nodiscard]] uint64_t items_before(unsigned position) const;
    [[nodiscard]] unsigned count_less(uint64_t key) const;
    [[nodiscard]] unsigned count_before(uint64_t key, Precedes precedes) const;
    [[nodiscard]] unsigned partition_point(unsigned first, unsigned end, Precedes precedes) const;
    [[nodiscard]] Entry entry_in_parent(const Journal& journal) const;

    // For a node that is fresh or has been journalled.
    void place(unsigned position, const Entry& entry);
    void append_from(const Node& other, unsigned first);
    // These journal what they change.
    void insert(Journal& journal, unsigned position, const Entry& entry) const;
    void erase(Journal& journal, unsigned position, unsigned count) const;
    void replace(Journal& journal, unsigned position, const Item& item) const;
  };
  static_assert(offsetof(Node, links) == 512 && sizeof(Node) == 992);

  [[nodiscard]] const Node& root(const char* base) const { return *reinterpret_cast<const Node*>(base + root_); }
  template <class CountPreceding>
  [[nodiscard]] Cursor descend(const char* base, const CountPreceding& count_preceding) const;
  void count(Journal& journal, const Cursor& cursor, int64_t change) const;
  static void announce_first(Journal& journal, const Cursor& cursor, unsigned level, const Item& item);
  void erase_in_leaf(const Arena& arena, const Cursor& cursor, unsigned count) const;
  static bool merge_children(const Arena& arena, const Node& parent, unsigned left);
  static void visit_subtree(const char* base, Offset block, FunctionRef<void(Offset)> visit);
  static uint64_t audit_subtree(Audit& audit, Offset block, unsigned level);

  Offset root_;
  uint64_t size_;
};
static_assert(sizeof(Tree) == 16);

// An item of a tree, or its end. A cursor is private memory, good until the tree changes.
class Tree::Cursor {
 public:
  // False at the end.
  explicit operator bool() const { return levels_ != 0 && positions_[0] < nodes_[0]->size(); }
  [[nodiscard]] Item item() const { return nodes_[0]->item(positions_[0]); }
  // How many items come before. Takes logarithmic time.
  [[nodiscard]] uint64_t rank() const;

  // Must not be at the end.
  void next() {
    if (++positions_[0] == nodes_[0]->size()) enter_next_leaf();
  }
  // False, without moving, if nothing comes before.
  bool previous() {
    if (levels_ == 0 || positions_[0] == 0) return enter_previous_leaf();
    --positions_[0];
    return true;
  }

 private:
  friend class Tree;

  explicit Cursor(const char* base) : base_(base) {}
  void enter_next_leaf();
  bool enter_previous_leaf();

  const char* base_;
  unsigned levels_ = 0;
  uint8_t positions_[kMostLevels];  // from the leaf up
  const Node* nodes_[kMostLevels];
};

}  // namespace shmdis::shm

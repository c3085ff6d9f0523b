// A large list is a chain of nodes, each a block that holds a run with free room on either side of it. A push or a pop
// moves one edge of a run, so it journals one Node and the bytes of one element.
//
// The Nodes lie in order in a directory, which also has free room on either side. Each gives the position of its first
// element. Positions count from an arbitrary origin and fall when the list grows at the front, so a change at an end
// renumbers nothing, and an index is found by binary search. A change in the middle renumbers the nearer side.
#pragma once

#include <span>
#include <string>

#include "partition/values/list_run.h"
#include "shm/heap.h"

namespace shmdis::partition {

enum class End : uint8_t { front, back };

namespace list {

struct Node {
  shm::Offset block;
  int64_t position;
  uint16_t begin;  // of the run in the block
  uint16_t end;
  uint16_t count;  // never 0
  uint16_t capacity;

  [[nodiscard]] size_t run_bytes() const { return end - begin; }
  // A snapshot's copy of a packed list is outside the store, perhaps below it.
  [[nodiscard]] std::string_view run(const char* base) const {
    return {base + static_cast<ptrdiff_t>(block) + begin, run_bytes()};
  }
};
using Nodes = std::span<const Node>;

struct Root {
  shm::Offset directory;
  uint32_t capacity;  // of the directory, in Nodes
  uint32_t first;
  uint32_t node_count;
  uint32_t external_count;

  [[nodiscard]] Nodes nodes(const char* base) const {
    return {reinterpret_cast<const Node*>(base + directory) + first, node_count};
  }
};
static_assert(sizeof(Node) == 24 && sizeof(Root) == 24);

inline size_t element_count(Nodes nodes) {
  return nodes.empty() ? 0 : static_cast<size_t>(nodes.back().position + nodes.back().count - nodes.front().position);
}

// Where an element is. An index one past the last element gives the end of the last node.
struct Place {
  size_t node;
  size_t index;  // within the node
};
Place locate(Nodes nodes, size_t index);

// Copies a run, leaving out up to `most` of the elements from `index` on that match. Returns how many it left out.
size_t copy_without(const char* base, const Node& node, size_t index, const Encoded& unwanted, size_t most,
                    std::string& kept, FunctionRef<void(const Element&)> removed);

// Changes a chain. It may be left with no nodes.
class Chain {
 public:
  Chain(const shm::Arena& arena, const Root& root) : arena_(arena), transaction_(arena.transaction()), root_(root) {}

  [[nodiscard]] Nodes nodes() const { return root_.nodes(transaction_.base()); }

  // Fills an empty chain from a run.
  void start_with(std::string_view run, size_t count);
  void push(End end, Encoded element);
  void drop(End end, size_t count);
  // Drops one element, which must not be its node's last. It stays readable until the chain next changes.
  Element pop_within_node(End end);
  // Puts an element at `index`, in place of the one there or before it.
  void put(size_t index, bool replace, Encoded element);
  // Removes up to `most` of the elements from `index` on that match. Returns how many.
  size_t remove_matches(size_t index, const Encoded& unwanted, size_t most);

  static void for_each_block(const char* base, const Root& root, FunctionRef<void(shm::Offset)> visit);
  void copy_from(const Root& source);

 private:
  void add_node(End end, const Encoded& element);
  [[nodiscard]] Node new_node(std::string_view run, size_t count, size_t capacity) const;
  // Makes room in a node's block, and changes the Node to match. Null if there is too little.
  char* splice(Node& node, size_t offset, size_t removed, size_t inserted) const;
  // Drops the `count` elements between an end of a journalled Node and `edge`.
  void cut(Node& node, End end, const Cursor& edge, size_t count) const;
  void split(size_t index, std::string_view run, size_t count);
  bool append_run(Node& node, const Node& next) const;
  // Replaces `removed` Nodes of the directory. The positions of those added need not be set.
  void replace_nodes(size_t index, size_t removed, Nodes added);
  Node* move_directory(size_t index, size_t removed, size_t added, int64_t growth);

  void store_external(Encoded& element) const;
  void free_external(const Element& element) const;
  void free_externals(Cursor from, const char* last_link) const;

  shm::Arena arena_;
  shm::Transaction& transaction_;
  const Root& root_;
};

}  // namespace list
}  // namespace shmdis::partition

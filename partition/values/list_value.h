#pragma once

#include "partition/keyspace.h"
#include "partition/value_type.h"
#include "partition/values/list_chain.h"

namespace shmdis::partition {

extern const ValueType kListType;

// The list in an Item that holds one or is missing. The first push creates the key, and the last removal deletes it.
// A small list is a two-byte count and one run (list_run.h) in the entry; a large one is a chain (list_chain.h).
//
// Indexes count from the front, and must be in range. A visitor's text lasts only for that call.
class ListValue {
 public:
  using Visitor = FunctionRef<void(std::string_view text)>;

  explicit ListValue(Item& item) : item_(item), base_(item.keyspace().base()) {}

  [[nodiscard]] size_t size() const {
    if (!item_) return 0;
    return item_.has_body() ? list::element_count(root().nodes(base_)) : load<Count>(item_.value().data());
  }
  void for_each(Visitor visit) const { for_each(End::front, 0, size(), visit); }
  // Visits `count` elements, going inwards from one end after skipping some.
  void for_each(End from, size_t skipped, size_t count, Visitor visit) const;
  // Gives `found` the index of each match among `count` elements from one end, until it returns false.
  void search(End from, size_t count, std::string_view text, FunctionRef<bool(size_t index)> found) const;

  // Pushes the elements one after another.
  void push(End end, std::span<const std::string_view> texts);
  void push(End end, std::string_view text) { push(end, {&text, 1}); }
  // Replaces a value of any type, and its deadline, with at least one element.
  void assign(std::span<const std::string_view> texts);
  // Visits the element at an end and drops it. The key must be present.
  void pop(End end, Visitor visit);
  void drop(End end, size_t count);
  void set(size_t index, std::string_view text) { put(index, true, text); }
  // The new element gets this index, which may be the list's size.
  void insert(size_t index, std::string_view text) { put(index, false, text); }
  // Removes the matches that are nearest to one end, at most `most` of them. Returns how many.
  size_t remove(End from, std::string_view text, size_t most);

 private:
  using Count = uint16_t;
  friend void audit_list(shm::Audit& audit, const Item& item);

  [[nodiscard]] const list::Root& root() const { return item_.body<list::Root>(); }
  [[nodiscard]] std::string_view packed_run() const { return item_.value().substr(sizeof(Count)); }
  // A packed list is read as a chain of one node, which is made in `packed`.
  [[nodiscard]] list::Nodes nodes(list::Node& packed) const;
  template <class Visit>
  void walk(End from, size_t skipped, size_t count, const Visit& visit) const;

  bool push_packed(End end, std::span<const std::string_view> texts);
  char* splice_packed(size_t offset, size_t removed, size_t inserted, size_t new_count);
  void put(size_t index, bool replace, std::string_view text);
  list::Chain edit_chain();
  void make_chain();
  void shrink_chain();

  Item& item_;
  const char* base_;
};

}  // namespace shmdis::partition

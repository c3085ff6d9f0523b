// Ordered sets of blocks, on a tree whose key is the first 64 bits of each block's own key. All zeros is empty.
#pragma once

#include <algorithm>

#include "partition/values/stream_id.h"
#include "shm/audit.h"
#include "shm/tree.h"

namespace shmdis::partition::stream {

template <class T>
const T& block_at(const char* base, shm::Offset block) {
  return *reinterpret_cast<const T*>(base + block);
}

// T has a `key()`.
template <class T, class Key>
class Index {
 public:
  [[nodiscard]] size_t size() const { return tree_.size(); }
  [[nodiscard]] const shm::Tree& tree() const { return tree_; }
  [[nodiscard]] const T& at(const char* base, size_t rank) const { return at(base, tree_.select(base, rank)); }
  static const T& at(const char* base, const shm::Tree::Cursor& cursor) {
    return block_at<T>(base, cursor.item().payload);
  }

  // The first block whose key is not less.
  [[nodiscard]] shm::Tree::Cursor seek(const char* base, const Key& key) const {
    return tree_.lower_bound(base, abbreviate(key),
                             [&](uint64_t block) { return block_at<T>(base, block).key() < key; });
  }
  [[nodiscard]] const T* find(const char* base, const Key& key) const {
    const shm::Tree::Cursor cursor = seek(base, key);
    return cursor && at(base, cursor).key() == key ? &at(base, cursor) : nullptr;
  }
  // Visits blocks in order until `visit` returns false.
  void for_each_from(const char* base, const Key& least, FunctionRef<bool(const T&)> visit) const {
    for (shm::Tree::Cursor cursor = seek(base, least); cursor && visit(at(base, cursor));) cursor.next();
  }
  void for_each(const char* base, FunctionRef<void(const T&)> visit) const {
    for (shm::Tree::Cursor cursor = tree_.select(base, 0); cursor; cursor.next()) visit(at(base, cursor));
  }
  [[nodiscard]] bool any_of(const char* base, FunctionRef<bool(const T&)> test) const {
    shm::Tree::Cursor cursor = tree_.select(base, 0);
    while (cursor && !test(at(base, cursor))) cursor.next();
    return static_cast<bool>(cursor);
  }

  // The key must be new.
  void insert(const shm::Arena& arena, const T& block) const {
    tree_.insert(arena, seek(arena.transaction().base(), block.key()), item_of(arena, block));
  }
  // Puts a block in place of the one with the same key.
  void replace(const shm::Arena& arena, const T& block) const {
    tree_.replace(arena.transaction(), seek(arena.transaction().base(), block.key()), item_of(arena, block));
  }
  void remove(const shm::Arena& arena, const T& block) const {
    tree_.erase(arena, seek(arena.transaction().base(), block.key()));
  }
  void remove_and_free(const shm::Arena& arena, const T& block) const {
    remove(arena, block);
    arena.free(arena.transaction().offset_of(&block));
  }

  // Visits the tree's blocks and those that it holds.
  void for_each_block(const char* base, FunctionRef<void(shm::Offset)> visit) const {
    tree_.for_each_block(base, visit);
    for_each(base, [&](const T& block) { visit(static_cast<shm::Offset>(bytes_of(block).data() - base)); });
  }
  void audit(shm::Audit& audit) const {
    const char* base = audit.base();
    tree_.audit(audit, [&](uint64_t a, uint64_t b) { return block_at<T>(base, a).key() < block_at<T>(base, b).key(); });
    for_each(base, [&](const T& block) {
      shm::Audit::require(find(base, block.key()) == &block, "a part of a stream is filed under the wrong key");
    });
  }

 private:
  // Ids from the clock, up to the year 2527 and a million in a millisecond, do not tie.
  static uint64_t abbreviate(const StreamId& id) {
    constexpr int kSequenceBits = 20;
    if (id.ms >> (64 - kSequenceBits) != 0) return UINT64_MAX;
    return id.ms << kSequenceBits | std::min<uint64_t>(id.sequence, (1U << kSequenceBits) - 1);
  }
  static uint64_t abbreviate(std::string_view name) {
    uint64_t prefix = 0;
    name.copy(reinterpret_cast<char*>(&prefix), sizeof prefix);
    return __builtin_bswap64(prefix);
  }
  static shm::Tree::Item item_of(const shm::Arena& arena, const T& block) {
    return {abbreviate(block.key()), arena.transaction().offset_of(&block)};
  }

  shm::Tree tree_;
};

template <class T>
using IdIndex = Index<T, StreamId>;
template <class T>
using NameIndex = Index<T, std::string_view>;

// The base of a T whose block goes on with its name.
template <class T>
struct Named {
  uint64_t name_size;

  [[nodiscard]] std::string_view name() const { return {reinterpret_cast<const char*>(this) + sizeof(T), name_size}; }
  [[nodiscard]] std::string_view key() const { return name(); }

  // Adds a block, all zeros but for its name, and returns it writable for the rest of the command.
  static T& create(const shm::Arena& arena, const NameIndex<T>& index, std::string_view name) {
    T* block = new (arena.transaction().fresh<T>(arena.allocate((sizeof(T) + name.size() + 7) & ~size_t{7}))) T{};
    block->name_size = name.size();
    copy_bytes(reinterpret_cast<char*>(block + 1), name);
    index.insert(arena, *block);
    return *block;
  }
};

}  // namespace shmdis::partition::stream

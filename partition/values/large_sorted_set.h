// The large form of a sorted set. Each element is a block: its score, the size of its member, then the member. A table
// finds the block by its member, and a tree keyed by the score keeps the blocks in order.
#pragma once

#include "partition/values/scored_member.h"
#include "shm/table.h"
#include "shm/tree.h"

namespace shmdis::partition {

// A view of a body. Changes take the arena that Item::edit_body gives, and throw OutOfMemory.
class LargeSortedSet {
 public:
  struct Root {
    shm::Table table;
    shm::Tree tree;
  };
  static_assert(sizeof(Root) == 64);

  LargeSortedSet(const char* base, const Root& root) : base_(base), root_(root) {}

  // About how much memory these elements would take.
  static size_t estimate_bytes(std::span<const ScoredMember> elements);

  [[nodiscard]] size_t size() const { return root_.tree.size(); }
  [[nodiscard]] uint64_t hash_of(std::string_view member) const {
    return shm::hash_bytes(member, reinterpret_cast<const shm::Header*>(base_)->hash_seed);
  }
  // The member's block, or 0.
  [[nodiscard, gnu::always_inline]] shm::Offset find(std::string_view member, uint64_t hash) const {
    return root_.table.find(base_, hash, [&](shm::Offset block) { return equal_bytes(member_at(block), member); });
  }
  [[nodiscard]] double score_at(shm::Offset block) const { return load<double>(base_ + block); }
  [[nodiscard]] std::string_view member_at(shm::Offset block) const {
    const char* size = base_ + block + sizeof(double);
    if (static_cast<uint8_t>(*size) == kLongMember) [[unlikely]] {
      return {size + 1 + sizeof(uint64_t), load<uint64_t>(size + 1)};
    }
    return {size + 1, static_cast<uint8_t>(*size)};
  }

  [[nodiscard]] size_t rank_of(shm::Offset block) const { return cursor_of(block).rank(); }
  [[nodiscard]] size_t count_below(double score, bool or_equal) const;
  [[nodiscard]] size_t count_below(std::string_view member, bool or_equal) const;
  void for_each(RankRange range, bool reversed, ScoredMemberVisitor visit) const;
  uint64_t scan(uint64_t position, size_t count, ScoredMemberVisitor visit) const;

  // The member must be new.
  void insert(const shm::Arena& arena, const ScoredMember& element, uint64_t hash) const;
  void set_score(const shm::Arena& arena, shm::Offset block, double score) const;
  void erase(const shm::Arena& arena, shm::Offset block, uint64_t hash) const;
  void erase(const shm::Arena& arena, RankRange range) const;
  // Fills an empty set, in linear time.
  void fill(const shm::Arena& arena, std::span<const ScoredMember> sorted) const;

  void for_each_block(FunctionRef<void(shm::Offset)> visit) const;
  void audit(shm::Audit& audit) const;

 private:
  static constexpr uint8_t kLongMember = UINT8_MAX;  // as a size: eight bytes with the real one follow

  [[nodiscard]] auto hasher() const {
    return [this](shm::Offset block) { return hash_of(member_at(block)); };
  }
  [[nodiscard]] bool has_lesser_member(shm::Offset block, shm::Offset other) const {
    return member_at(block) < member_at(other);
  }
  // Where a block that is not in the tree belongs, if it has this score.
  [[nodiscard]] shm::Tree::Cursor locate(shm::Offset block, double score) const;
  [[nodiscard]] shm::Tree::Cursor cursor_of(shm::Offset block) const;
  template <class Visit>
  void for_each_batch(shm::Tree::Cursor cursor, size_t count, bool reversed, const Visit& visit) const;
  // Makes an element's block and enters it in the table.
  [[nodiscard]] shm::Offset create(const shm::Arena& arena, const ScoredMember& element, uint64_t hash) const;
  void destroy(const shm::Arena& arena, shm::Offset block, uint64_t hash) const;

  const char* base_;
  const Root& root_;
};

}  // namespace shmdis::partition

#include "partition/values/large_sorted_set.h"

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "shm/audit.h"

namespace shmdis::partition {
namespace {

using shm::Offset;
using shm::Tree;

constexpr size_t kBatchBlocks = 32;

}  // namespace

size_t LargeSortedSet::estimate_bytes(std::span<const ScoredMember> elements) {
  constexpr size_t kOverheadBytes = 40;
  size_t size_bytes = 0;
  for (const ScoredMember& element : elements) size_bytes += kOverheadBytes + element.member.size();
  return size_bytes;
}

Tree::Cursor LargeSortedSet::locate(Offset block, double score) const {
  return root_.tree.lower_bound(base_, key_of(score), [&](Offset other) { return has_lesser_member(other, block); });
}

Tree::Cursor LargeSortedSet::cursor_of(Offset block) const {
  return root_.tree.find(base_, {key_of(score_at(block)), block},
                         [&](Offset other) { return has_lesser_member(other, block); });
}

size_t LargeSortedSet::count_below(double score, bool or_equal) const {
  return root_.tree.lower_bound(base_, key_of(score) + (or_equal ? 1 : 0)).rank();
}

size_t LargeSortedSet::count_below(std::string_view member, bool or_equal) const {
  const auto precedes = [&](Offset block) { return member_at(block).compare(member) < (or_equal ? 1 : 0); };
  return root_.tree.partition_point(base_, precedes).rank();
}

// Works in batches, so that the blocks' cache misses overlap.
template <class Visit>
void LargeSortedSet::for_each_batch(Tree::Cursor cursor, size_t count, bool reversed, const Visit& visit) const {
  Offset blocks[kBatchBlocks];
  while (count > 0) {
    const std::span batch(blocks, std::min(count, std::size(blocks)));
    for (Offset& block : batch) {
      block = cursor.item().payload;
      __builtin_prefetch(base_ + block);
      if (reversed) {
        cursor.previous();
      } else {
        cursor.next();
      }
    }
    visit(batch);
    count -= batch.size();
  }
}

void LargeSortedSet::for_each(RankRange range, bool reversed, ScoredMemberVisitor visit) const {
  if (range.count == 0) return;
  for_each_batch(root_.tree.select(base_, range.first + (reversed ? range.count - 1 : 0)), range.count, reversed,
                 [&](std::span<const Offset> batch) {
                   for (const Offset block : batch) visit(member_at(block), score_at(block));
                 });
}

uint64_t LargeSortedSet::scan(uint64_t position, size_t count, ScoredMemberVisitor visit) const {
  const auto visit_block = [&](Offset block) { visit(member_at(block), score_at(block)); };
  return root_.table.scan_from_cursor(base_, position, count, hasher(), visit_block);
}

Offset LargeSortedSet::create(const shm::Arena& arena, const ScoredMember& element, uint64_t hash) const {
  const uint64_t size = element.member.size();
  const bool is_long = size >= kLongMember;
  const Offset block = arena.allocate(sizeof(double) + 1 + (is_long ? sizeof size : 0) + size);
  char* to = copy_bytes(arena.transaction().fresh<char>(block), bytes_of(element.score));
  *to++ = static_cast<char>(is_long ? kLongMember : size);
  copy_bytes(is_long ? copy_bytes(to, bytes_of(size)) : to, element.member);
  root_.table.insert(arena, hash, block, shm::Table::kNoDeadline, hasher());
  return block;
}

void LargeSortedSet::destroy(const shm::Arena& arena, Offset block, uint64_t hash) const {
  root_.table.erase(arena, hash, block, hasher());
  arena.free(block);
}

void LargeSortedSet::insert(const shm::Arena& arena, const ScoredMember& element, uint64_t hash) const {
  const Offset block = create(arena, element, hash);
  root_.tree.insert(arena, locate(block, element.score), {key_of(element.score), block});
}

void LargeSortedSet::set_score(const shm::Arena& arena, Offset block, double score) const {
  root_.tree.erase(arena, cursor_of(block));
  store(arena.transaction().edit_bytes(base_ + block, sizeof score), score);
  root_.tree.insert(arena, locate(block, score), {key_of(score), block});
}

void LargeSortedSet::erase(const shm::Arena& arena, Offset block, uint64_t hash) const {
  root_.tree.erase(arena, cursor_of(block));
  destroy(arena, block, hash);
}

void LargeSortedSet::erase(const shm::Arena& arena, RankRange range) const {
  const Tree::Cursor first = root_.tree.select(base_, range.first);
  for_each_batch(first, range.count, false, [&](std::span<const Offset> batch) {
    uint64_t hashes[kBatchBlocks];
    for (size_t index = 0; index < batch.size(); ++index) {
      hashes[index] = hasher()(batch[index]);
      __builtin_prefetch(root_.table.peek_bucket(base_, hashes[index]));
    }
    for (size_t index = 0; index < batch.size(); ++index) destroy(arena, batch[index], hashes[index]);
  });
  root_.tree.erase(arena, first, range.count);
}

void LargeSortedSet::fill(const shm::Arena& arena, std::span<const ScoredMember> sorted) const {
  std::vector<Tree::Item> items;
  items.reserve(sorted.size());
  root_.table.reserve(arena, sorted.size());
  for (const ScoredMember& element : sorted) {
    items.push_back({key_of(element.score), create(arena, element, hash_of(element.member))});
  }
  root_.tree.fill(arena, items);
}

void LargeSortedSet::for_each_block(FunctionRef<void(Offset)> visit) const {
  root_.table.for_each_own_block(base_, visit);
  root_.table.for_each(base_, visit);
  root_.tree.for_each_block(base_, visit);
}

void LargeSortedSet::audit(shm::Audit& audit) const {
  using shm::Audit;
  root_.table.audit(audit, hasher(), [](Offset) { return shm::Table::kNoDeadline; });
  // Only the table's blocks have been shown to be safe to read.
  std::unordered_set<Offset> blocks;
  root_.table.for_each(base_, [&](Offset block) { blocks.insert(block); });
  const auto known_member_at = [&](Offset block) {
    Audit::require(blocks.contains(block), "a sorted set's table lacks a member");
    return member_at(block);
  };
  root_.tree.audit(audit,
                   [&](Offset first, Offset second) { return known_member_at(first) < known_member_at(second); });
  Audit::require(size() > 0 && size() == root_.table.size(), "a sorted set's table and tree differ in size");
  for (Tree::Cursor cursor = root_.tree.select(base_, 0); cursor; cursor.next()) {
    const auto [key, block] = cursor.item();
    const std::string_view member = known_member_at(block);
    Audit::require(find(member, hash_of(member)) == block, "a sorted set has a member twice");
    Audit::require(!std::isnan(score_at(block)) && key == key_of(score_at(block)),
                   "a sorted set's tree has a wrong score");
  }
}

}  // namespace shmdis::partition

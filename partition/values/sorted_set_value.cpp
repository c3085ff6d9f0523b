#include "partition/values/sorted_set_value.h"

#include <cmath>
#include <unordered_set>

#include "partition/keyspace.h"
#include "partition/values/large_sorted_set.h"
#include "partition/values/packed_sorted_set.h"

namespace shmdis::partition {
namespace {

using SortedRoot = LargeSortedSet::Root;
using Outcome = SortedSetValue::Outcome;
using PackedCursor = PackedSortedSet::Cursor;

LargeSortedSet large(const Item& item) { return {item.keyspace().base(), item.body<SortedRoot>()}; }
PackedSortedSet packed(const Item& item) { return PackedSortedSet(item.value()); }

// Finding a member again is needed only if opening the body for a change has moved it.
struct LargeEdit {
  explicit LargeEdit(Item& item)
      : before(&item.body<SortedRoot>()), body(item.edit_body<SortedRoot>()), set(item.keyspace().base(), body.root) {}

  [[nodiscard]] shm::Offset refind(shm::Offset block, std::string_view member, uint64_t hash) const {
    return before == &body.root ? block : set.find(member, hash);
  }

  const SortedRoot* before;
  BodyEdit<SortedRoot> body;
  LargeSortedSet set;
};

Outcome decide_new(double score, SortedSetValue::Rules rules) {
  return {rules.only_present ? Outcome::Kind::forbidden : Outcome::Kind::added, score};
}

Outcome decide_present(double old_score, double score, SortedSetValue::Rules rules) {
  if (rules.only_new) return {Outcome::Kind::forbidden, score};
  if (rules.increment) score += old_score;
  if (std::isnan(score)) return {Outcome::Kind::not_a_number, score};
  if ((rules.only_higher && score <= old_score) || (rules.only_lower && score >= old_score)) {
    return {Outcome::Kind::forbidden, score};
  }
  return {score == old_score ? Outcome::Kind::same : Outcome::Kind::changed, score};
}

Outcome add_large(Item& item, std::string_view member, double score, SortedSetValue::Rules rules) {
  const LargeSortedSet set = large(item);
  const uint64_t hash = set.hash_of(member);
  const shm::Offset block = set.find(member, hash);
  const Outcome outcome = block != 0 ? decide_present(set.score_at(block), score, rules) : decide_new(score, rules);
  if (outcome.kind == Outcome::Kind::added) {
    const LargeEdit edit(item);
    edit.set.insert(edit.body.arena, {member, score}, hash);
  } else if (outcome.kind == Outcome::Kind::changed) {
    const LargeEdit edit(item);
    edit.set.set_score(edit.body.arena, edit.refind(block, member, hash), outcome.score);
  }
  return outcome;
}

void start_large(Item& item, std::span<const ScoredMember> sorted) {
  const BodyEdit<SortedRoot> body = item.start_body<SortedRoot>(Type::zset, LargeSortedSet::estimate_bytes(sorted));
  LargeSortedSet(item.keyspace().base(), body.root).fill(body.arena, sorted);
}

void insert_packed(Item& item, const ScoredMember& element) {
  const PackedSortedSet set = packed(item);
  const PackedSortedSet::Record record(element);
  const size_t size = set.size();
  if (size == 0) {
    char* bytes = item.assign_uninitialised(Type::zset, PackedSortedSet::kHeaderBytes + record.size(), kNoDeadline);
    record.write(PackedSortedSet::write_header(bytes, 1));
    return;
  }
  record.write(item.splice(set.offset_of(set.lower_bound(element)), 0, record.size()));
  PackedSortedSet::write_header(item.overwrite(0, PackedSortedSet::kHeaderBytes), size + 1);
}

// Rewrites the records between the old place and the new one.
void move_packed(Item& item, const PackedCursor& old, const ScoredMember& element) {
  const PackedSortedSet set = packed(item);
  const PackedSortedSet::Record record(element);
  const PackedCursor target = set.lower_bound(element);
  const bool rises = target.rank() > old.rank();
  const std::string_view passed = rises ? std::string_view(old.record() + old.size_bytes(), target.record())
                                        : std::string_view(target.record(), old.record());
  char copy[PackedSortedSet::kMostBytes];
  const std::string_view kept(copy, copy_bytes(copy, passed));
  char* to =
      item.splice(set.offset_of(rises ? old : target), kept.size() + old.size_bytes(), kept.size() + record.size());
  rises ? record.write(copy_bytes(to, kept)) : copy_bytes(record.write(to), kept);
}

// Some element must be left.
void erase_packed(Item& item, const PackedCursor& first, size_t count) {
  const PackedSortedSet set = packed(item);
  const size_t size = set.size();
  PackedCursor end = first;
  end.skip(count);
  item.splice(set.offset_of(first), static_cast<size_t>(end.record() - first.record()), 0);
  PackedSortedSet::write_header(item.overwrite(0, PackedSortedSet::kHeaderBytes), size - count);
}

template <class Set>
std::vector<ScoredMember> collect(const Set& set, RankRange range) {
  std::vector<ScoredMember> elements;
  elements.reserve(range.count);
  set.for_each(range, false, [&](std::string_view member, double score) { elements.push_back({member, score}); });
  return elements;
}

}  // namespace

const ValueType kSortedSetType{
    .name = "zset",
    .root_bytes = sizeof(SortedRoot),
    .for_each_block =
        [](const char* base, const void* root, FunctionRef<void(shm::Offset)> visit) {
          LargeSortedSet(base, *static_cast<const SortedRoot*>(root)).for_each_block(visit);
        },
    .clone =
        [](const void* from_root, const shm::Arena& arena, const void* to_root) {
          const char* base = arena.transaction().base();
          const LargeSortedSet from(base, *static_cast<const SortedRoot*>(from_root));
          LargeSortedSet(base, *static_cast<const SortedRoot*>(to_root)).fill(arena, collect(from, {0, from.size()}));
        },
    .audit = [](shm::Audit& audit,
                const Item& item) { item.has_body() ? large(item).audit(audit) : packed(item).audit(); },
    .encoding = [](const Item& item) -> std::string_view { return item.has_body() ? "skiplist" : "listpack"; },
    .foresee =
        [](const void* root, std::string_view name, shm::Prefetcher& prefetcher) {
          const auto& sorted = *static_cast<const SortedRoot*>(root);
          prefetcher.add(sorted.table, LargeSortedSet(prefetcher.base(), sorted).hash_of(name));
        },
};

size_t SortedSetValue::size() const { return is_large() ? large(item_).size() : packed(item_).size(); }

std::optional<double> SortedSetValue::score(std::string_view member) const {
  if (is_large()) {
    const LargeSortedSet set = large(item_);
    const shm::Offset block = set.find(member, set.hash_of(member));
    return block != 0 ? std::optional(set.score_at(block)) : std::nullopt;
  }
  const std::optional<Ranked> ranked = rank(member);
  return ranked ? std::optional(ranked->score) : std::nullopt;
}

std::optional<SortedSetValue::Ranked> SortedSetValue::rank(std::string_view member) const {
  if (is_large()) {
    const LargeSortedSet set = large(item_);
    const shm::Offset block = set.find(member, set.hash_of(member));
    if (block == 0) return std::nullopt;
    return Ranked{set.rank_of(block), set.score_at(block)};
  }
  const PackedSortedSet set = packed(item_);
  const PackedCursor cursor = set.find(member);
  if (cursor.rank() == set.size()) return std::nullopt;
  return Ranked{cursor.rank(), cursor.score()};
}

size_t SortedSetValue::count_below(double score, bool or_equal) const {
  if (std::isinf(score) && (score > 0) == or_equal) return or_equal ? size() : 0;
  if (is_large()) return large(item_).count_below(score, or_equal);
  const auto beyond = [&](const PackedCursor& cursor) {
    return or_equal ? cursor.score() > score : cursor.score() >= score;
  };
  return packed(item_).find_if(beyond).rank();
}

size_t SortedSetValue::count_below(std::string_view member, bool or_equal) const {
  if (is_large()) return large(item_).count_below(member, or_equal);
  const auto beyond = [&](const PackedCursor& cursor) { return cursor.member().compare(member) >= (or_equal ? 1 : 0); };
  return packed(item_).find_if(beyond).rank();
}

void SortedSetValue::for_each(RankRange range, bool reversed, ScoredMemberVisitor visit) const {
  is_large() ? large(item_).for_each(range, reversed, visit) : packed(item_).for_each(range, reversed, visit);
}

std::vector<ScoredMember> SortedSetValue::elements(RankRange range) const { return collect(*this, range); }

uint64_t SortedSetValue::scan(uint64_t cursor, size_t count, ScoredMemberVisitor visit) const {
  if (is_large()) return large(item_).scan(cursor, count, visit);
  for_each(visit);
  return 0;
}

void SortedSetValue::sample(size_t count, bool repeats, ScoredMemberVisitor visit) const {
  const size_t total = size();
  if (!repeats && count == total) return for_each({0, total}, true, visit);
  shm::Random& random = item_.keyspace().random();
  // Reading the whole set is cheaper than finding many elements by rank.
  if (count > (is_large() ? total / 8 : 2)) {
    std::vector<ScoredMember> pool = elements({0, total});
    for (; count > 0; --count) {
      ScoredMember& element = pool[random.below(pool.size())];
      visit(element.member, element.score);
      if (repeats) continue;
      element = pool.back();
      pool.pop_back();
    }
    return;
  }
  for (std::unordered_set<size_t> seen; count > 0;) {
    const size_t rank = random.below(total);
    if (!repeats && !seen.insert(rank).second) continue;
    for_each({rank, 1}, false, visit);
    --count;
  }
}

Outcome SortedSetValue::add(std::string_view member, double score, Rules rules) {
  if (is_large()) return add_large(item_, member, score, rules);
  const PackedSortedSet set = packed(item_);
  const PackedCursor old = set.find(member);
  const bool present = old.rank() < set.size();
  const Outcome outcome = present ? decide_present(old.score(), score, rules) : decide_new(score, rules);
  const ScoredMember element{member, outcome.score};
  if (outcome.kind == Outcome::Kind::changed) move_packed(item_, old, element);
  if (outcome.kind != Outcome::Kind::added) return outcome;

  if (std::max(set.size() + 1, expected_additions_) <= PackedSortedSet::kMostElements &&
      member.size() <= PackedSortedSet::kMostMemberBytes) {
    insert_packed(item_, element);
    return outcome;
  }
  // Starting a body may overwrite the packed bytes, so work from a copy of the whole entry.
  std::string copy;
  std::vector<ScoredMember> elements;
  if (item_) {
    copy.assign(item_.entry().bytes(), item_.entry().size());
    elements = collect(PackedSortedSet(reinterpret_cast<const Entry*>(copy.data())->stored()), {0, set.size()});
  }
  elements.insert(std::lower_bound(elements.begin(), elements.end(), element), element);
  start_large(item_, elements);
  return outcome;
}

bool SortedSetValue::erase(std::string_view member) {
  if (!is_large()) {
    const PackedSortedSet set = packed(item_);
    const PackedCursor cursor = set.find(member);
    if (cursor.rank() == set.size()) return false;
    set.size() == 1 ? item_.remove() : erase_packed(item_, cursor, 1);
    return true;
  }
  const LargeSortedSet set = large(item_);
  const uint64_t hash = set.hash_of(member);
  const shm::Offset block = set.find(member, hash);
  if (block == 0) return false;
  if (set.size() == 1) {
    item_.remove();
  } else {
    const LargeEdit edit(item_);
    edit.set.erase(edit.body.arena, edit.refind(block, member, hash), hash);
  }
  return true;
}

void SortedSetValue::erase(RankRange range) {
  if (range.count == 0) return;
  if (range.count == size()) return item_.remove();
  if (!is_large()) return erase_packed(item_, packed(item_).select(range.first), range.count);
  const LargeEdit edit(item_);
  edit.set.erase(edit.body.arena, range);
}

void SortedSetValue::assign(std::span<const ScoredMember> sorted) {
  if (sorted.empty()) return item_.remove();
  if (PackedSortedSet::can_hold(sorted)) return item_.assign(Type::zset, PackedSortedSet::pack(sorted), kNoDeadline);
  if (item_) item_.assign(Type::zset, {}, kNoDeadline);
  start_large(item_, sorted);
}

}  // namespace shmdis::partition

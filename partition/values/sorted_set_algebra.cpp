#include "partition/values/sorted_set_algebra.h"

#include <algorithm>
#include <cmath>

#include "partition/keyspace.h"
#include "partition/values/set_value.h"
#include "partition/values/sorted_set_value.h"

namespace shmdis::partition {
namespace {

bool is_plain(const Item& item) { return item && item.type() == Type::set; }

size_t size_of(Item item) { return is_plain(item) ? SetValue(item).size() : SortedSetValue(item).size(); }

std::optional<double> score_in(Item& item, std::string_view member) {
  if (!is_plain(item)) return SortedSetValue(item).score(member);
  return SetValue(item).contains(member) ? std::optional(1.0) : std::nullopt;
}

void for_each_in(Item& item, ScoredMemberVisitor visit) {
  if (!is_plain(item)) return SortedSetValue(item).for_each(visit);
  SetValue(item).for_each([&](std::string_view member) { visit(member, 1); });
}

// Redis combines scores in this order, which decides how sums round.
void put_smallest_first(SortedSetAlgebra::Operands operands) {
  std::ranges::stable_sort(operands, {}, [](const WeightedItem& operand) { return size_of(operand.item); });
}

double zero_if_nan(double score) { return std::isnan(score) ? 0 : score; }

double weigh(const WeightedItem& operand, double score, Aggregate aggregate) {
  return aggregate == Aggregate::count ? operand.weight : operand.weight * score;
}

double combine(double total, double score, Aggregate aggregate) {
  if (aggregate == Aggregate::min) return score < total ? score : total;
  if (aggregate == Aggregate::max) return score > total ? score : total;
  return zero_if_nan(total + score);
}

}  // namespace

// Finds the elements of a result by their members. Open addressing, at most half full.
class SortedSetAlgebra::Index {
 public:
  Index(SortedSetAlgebra& owner, const Item& any, size_t expected)
      : owner_(owner), seed_(any.keyspace().hash_seed()), slots_(std::bit_ceil(2 * expected + 2)) {
    owner.elements_.reserve(expected);
  }

  ScoredMember* find(std::string_view member) { return element_in(slot_for(member, shm::hash_bytes(member, seed_))); }

  // Appends an element unless its member is present, in which case it returns that.
  ScoredMember* find_or_append(std::string_view member, double score) {
    const uint64_t hash = shm::hash_bytes(member, seed_);
    Slot& slot = slot_for(member, hash);
    if (slot.number != 0) return element_in(slot);
    owner_.append(member, score);
    slot = {hash, owner_.elements_.size()};
    if (2 * slot.number > slots_.size()) grow();
    return nullptr;
  }

 private:
  struct Slot {
    uint64_t hash;
    size_t number;  // of an element, from 1
  };

  ScoredMember* element_in(const Slot& slot) { return slot.number != 0 ? &owner_.elements_[slot.number - 1] : nullptr; }

  Slot& slot_for(std::string_view member, uint64_t hash) {
    for (size_t index = hash;; ++index) {
      Slot& slot = slots_[index & (slots_.size() - 1)];
      if (slot.number == 0 || (slot.hash == hash && equal_bytes(element_in(slot)->member, member))) return slot;
    }
  }

  void grow() {
    for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(2 * slots_.size()))) {
      if (slot.number != 0) slot_for(element_in(slot)->member, slot.hash) = slot;
    }
  }

  SortedSetAlgebra& owner_;
  uint64_t seed_;
  std::vector<Slot> slots_;
};

void SortedSetAlgebra::append(std::string_view member, double score) {
  char* const copy = static_cast<char*>(members_.allocate(member.size() + 1, 1));
  elements_.push_back({{copy, copy_bytes(copy, member)}, score});
}

// Results are often sorted already, or made of sorted runs, which suits a merge sort.
SortedSetAlgebra::Result SortedSetAlgebra::sorted() {
  if (!std::is_sorted(elements_.begin(), elements_.end())) std::stable_sort(elements_.begin(), elements_.end());
  return elements_;
}

SortedSetAlgebra::Result SortedSetAlgebra::unite(Operands operands, Aggregate aggregate) {
  put_smallest_first(operands);
  Index index(*this, operands.back().item, size_of(operands.back().item));
  for (WeightedItem& operand : operands) {
    for_each_in(operand.item, [&](std::string_view member, double score) {
      score = zero_if_nan(weigh(operand, score, aggregate));
      if (ScoredMember* old = index.find_or_append(member, score)) old->score = combine(old->score, score, aggregate);
    });
  }
  return sorted();
}

SortedSetAlgebra::Result SortedSetAlgebra::intersect(Operands operands, Aggregate aggregate) {
  put_smallest_first(operands);
  for_each_in(operands[0].item, [&](std::string_view member, double score) {
    double total = zero_if_nan(weigh(operands[0], score, aggregate));
    for (WeightedItem& other : operands.subspan(1)) {
      const std::optional<double> other_score = score_in(other.item, member);
      if (!other_score) return;
      total = combine(total, weigh(other, *other_score, aggregate), aggregate);
    }
    append(member, total);
  });
  return sorted();
}

// Each of the others costs the lesser of its size and the first's. Elements that must go are marked with NaN.
SortedSetAlgebra::Result SortedSetAlgebra::subtract(Operands operands) {
  Index index(*this, operands[0].item, size_of(operands[0].item));
  for_each_in(operands[0].item, [&](std::string_view member, double score) { index.find_or_append(member, score); });
  for (WeightedItem& other : operands.subspan(1)) {
    if (size_of(other.item) <= elements_.size()) {
      for_each_in(other.item, [&](std::string_view member, double) {
        if (ScoredMember* element = index.find(member)) element->score = NAN;
      });
      continue;
    }
    for (ScoredMember& element : elements_) {
      if (!std::isnan(element.score) && score_in(other.item, element.member)) element.score = NAN;
    }
  }
  std::erase_if(elements_, [](const ScoredMember& element) { return std::isnan(element.score); });
  return sorted();
}

size_t SortedSetAlgebra::count_common(Operands operands, size_t most) {
  constexpr size_t kBatch = 64;
  put_smallest_first(operands);
  size_t count = 0;
  const auto consider = [&](std::string_view member) {
    const auto has_member = [&](WeightedItem& other) { return score_in(other.item, member).has_value(); };
    if (count < most && std::ranges::all_of(operands.subspan(1), has_member)) ++count;
  };
  Item& smallest = operands[0].item;
  uint64_t cursor = 0;
  do {
    cursor =
        is_plain(smallest)
            ? SetValue(smallest).scan(cursor, kBatch, [&](const Element& each) { consider(each.name); })
            : SortedSetValue(smallest).scan(cursor, kBatch, [&](std::string_view each, double) { consider(each); });
  } while (cursor != 0 && count < most);
  return count;
}

}  // namespace shmdis::partition

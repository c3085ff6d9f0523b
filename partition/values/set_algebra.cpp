#include "partition/values/set_algebra.h"

#include <unordered_set>

#include "partition/values/set_value.h"

namespace shmdis::partition {
namespace {

// Adding a member to a MemberIndex costs about as much as this many searches of a set.
constexpr size_t kSearchesPerInsertion = 3;

class MemberIndex {
 public:
  explicit MemberIndex(size_t expected) : members_(expected, copies_.memory()) {}

  [[nodiscard]] bool contains(std::string_view member) const { return members_.contains(member); }
  // Returns whether it was new.
  bool insert(std::string_view member) { return !contains(member) && members_.insert(copies_.keep(member)).second; }

 private:
  MemberCopies copies_;
  std::pmr::unordered_set<std::string_view> members_;
};

size_t members_in(Item& set) { return SetValue(set).size(); }
bool has_integers(Item& set) { return SetValue(set).integers().has_value(); }

size_t total_size(std::span<Item> sets) {
  size_t total = 0;
  for (Item& set : sets) total += members_in(set);
  return total;
}

bool is_in_any(std::span<Item> sets, std::string_view member) {
  return std::any_of(sets.begin(), sets.end(), [&](Item& set) { return SetValue(set).contains(member); });
}

bool is_in_all(std::span<Item> sets, std::string_view member) {
  return std::all_of(sets.begin(), sets.end(), [&](Item& set) { return SetValue(set).contains(member); });
}

// Leaves out the missing keys.
std::span<Item> present(std::span<Item> sets) {
  return {sets.begin(), std::remove_if(sets.begin(), sets.end(), [](const Item& set) { return !set; })};
}

// The smallest set is the one to walk, and the next smallest the likeliest to lack a member.
void order_by_size(std::span<Item> sets) {
  std::sort(sets.begin(), sets.end(), [](Item& one, Item& other) { return members_in(one) < members_in(other); });
}

void spell(const std::vector<int64_t>& members, NameVisitor visit) {
  Digits digits;
  for (const int64_t member : members) visit(digits.spell(member));
}

// The members of the first set that each of the others has, or with `wanted` false that each lacks, if all are
// integers.
std::optional<std::vector<int64_t>> filter_integers(std::span<Item> sets, bool wanted) {
  if (!std::all_of(sets.begin(), sets.end(), has_integers)) return std::nullopt;
  std::vector<int64_t> members;
  SetValue(sets.front()).integers()->append_to(members);
  for (Item& set : sets.subspan(1)) {
    const PackedIntegers other = *SetValue(set).integers();
    std::erase_if(members, [&](int64_t member) { return other.locate(member).has_value() != wanted; });
  }
  return members;
}

}  // namespace

void intersect(std::span<Item> sets, NameVisitor visit) {
  order_by_size(sets);
  if (const auto members = filter_integers(sets, true)) return spell(*members, visit);
  SetValue(sets.front()).for_each([&](std::string_view member) {
    if (is_in_all(sets.subspan(1), member)) visit(member);
  });
}

size_t count_common(std::span<Item> sets, size_t most) {
  order_by_size(sets);
  if (const auto members = filter_integers(sets, true)) return std::min(members->size(), most);
  size_t count = 0;
  const auto tally = [&](const Element& member) {
    count += count < most && is_in_all(sets.subspan(1), member.name) ? 1 : 0;
  };
  uint64_t cursor = 0;
  for (size_t step = most; count < most; step = std::max(step, 2 * step)) {
    cursor = SetValue(sets.front()).scan(cursor, step, tally);
    if (cursor == 0) break;
  }
  return count;
}

void unite(std::span<Item> sets, NameVisitor visit) {
  sets = present(sets);
  if (std::all_of(sets.begin(), sets.end(), has_integers)) {
    std::vector<int64_t> members;
    for (Item& set : sets) SetValue(set).integers()->append_to(members);
    std::stable_sort(members.begin(), members.end());
    members.erase(std::unique(members.begin(), members.end()), members.end());
    return spell(members, visit);
  }
  if (sets.size() / 2 <= kSearchesPerInsertion) {
    for (size_t index = 0; index < sets.size(); ++index) {
      SetValue(sets[index]).for_each([&](std::string_view member) {
        if (!is_in_any(sets.first(index), member)) visit(member);
      });
    }
    return;
  }
  MemberIndex seen(members_in(sets.front()));
  for (Item& set : sets) {
    SetValue(set).for_each([&](std::string_view member) {
      if (seen.insert(member)) visit(member);
    });
  }
}

void subtract(std::span<Item> sets, NameVisitor visit) {
  if (!sets.front()) return;
  sets = present(sets);
  if (const auto members = filter_integers(sets, false)) return spell(*members, visit);
  const SetValue first(sets.front());
  const std::span<Item> others = sets.subspan(1);
  const size_t others_size = total_size(others);
  if (first.size() * others.size() <= kSearchesPerInsertion * (first.size() + others_size)) {
    return first.for_each([&](std::string_view member) {
      if (!is_in_any(others, member)) visit(member);
    });
  }
  MemberIndex excluded(others.size());
  for (Item& set : others) {
    SetValue(set).for_each([&](std::string_view member) {
      if (first.contains(member)) excluded.insert(member);
    });
  }
  first.for_each([&](std::string_view member) {
    if (!excluded.contains(member)) visit(member);
  });
}

}  // namespace shmdis::partition

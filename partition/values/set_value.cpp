#include "partition/values/set_value.h"

#include "partition/values/packed_elements.h"

namespace shmdis::partition {
namespace {

// In order and distinct, or none if the members cannot all be PackedIntegers.
std::vector<int64_t> as_integers(SetValue::Members members) {
  std::vector<int64_t> numbers;
  if (members.size() > PackedIntegers::kMostMembers) return numbers;
  for (const std::string_view member : members) {
    const std::optional<int64_t> number = parse_integer(member);
    if (!number) return {};
    if (numbers.empty()) numbers.reserve(members.size());
    numbers.push_back(*number);
  }
  if (!std::is_sorted(numbers.begin(), numbers.end())) std::sort(numbers.begin(), numbers.end());
  numbers.erase(std::unique(numbers.begin(), numbers.end()), numbers.end());
  return numbers;
}

}  // namespace

bool SetValue::add(std::string_view member) {
  if (!item()) {
    if (const std::optional<int64_t> number = parse_integer(member)) {
      PackedIntegers::assign(item(), {&*number, 1}, kNoDeadline);
      return true;
    }
  } else if (const std::optional<PackedIntegers> packed = integers()) {
    const std::optional<int64_t> number = parse_integer(member);
    if (number && packed->locate(*number)) return false;
    if (number && packed->size() < PackedIntegers::kMostMembers) {
      packed->insert(item(), *number);
      return true;
    }
    packed->size() < most_packed() ? spell_out(*packed) : unpack();
  }
  return put({member}, false);
}

void SetValue::spell_out(const PackedIntegers& integers) {
  PackedElements::Builder builder(Type::set);
  integers.for_each([&](const Element& member) { builder.add(member); });
  builder.assign_to(item(), item().deadline_ms());
}

size_t SetValue::add_all(Members members) {
  if (!item() && members.size() > 1) {
    assign(members);
    return size();
  }
  size_t added = 0;
  for (const std::string_view member : members) added += add(member) ? 1 : 0;
  return added;
}

void SetValue::assign(Members members) {
  if (const std::vector<int64_t> numbers = as_integers(members); !numbers.empty()) {
    return PackedIntegers::assign(item(), numbers, kNoDeadline);
  }
  const auto fits = [](std::string_view member) { return PackedElements::fits({member}); };
  if (members.size() <= most_packed() && std::all_of(members.begin(), members.end(), fits)) {
    PackedElements::Builder builder(Type::set);
    for (const std::string_view member : members) builder.add({member});
    return builder.assign_to(item(), kNoDeadline);
  }
  item().assign(Type::set, {}, kNoDeadline);
  unpack();
  for (const std::string_view member : members) put({member}, false);
}

void SetValue::pop(size_t count, NameVisitor visit) {
  if (count >= size()) {
    for_each(visit);
    return item().remove();
  }
  // Erasing leaves the other members of a table where they are, but not those of a packed set.
  if (item().has_body() && count > 1) {
    std::vector<std::string_view> chosen;
    chosen.reserve(count);
    sample(count, [&](const Element& member) { chosen.push_back(member.name); });
    for (const std::string_view member : chosen) {
      visit(member);
      erase(member);
    }
    return;
  }
  for (; count > 0; --count) {
    std::string_view chosen;
    draw(1, [&](const Element& member) { chosen = member.name; });
    visit(chosen);
    erase(chosen);
  }
}

}  // namespace shmdis::partition

#pragma once

#include <span>

#include "partition/values/elements.h"
#include "partition/values/packed_integers.h"

namespace shmdis::partition {

// A set. See Elements for size, contains, erase, scanning and sampling.
class SetValue : public Elements {
 public:
  using Members = std::span<const std::string_view>;

  explicit SetValue(Item& item) : Elements(item, Type::set) {}

  // Calls `visit` with each member, as a view that lasts only for the call.
  template <class Visit>
  void for_each(const Visit& visit) const {
    Elements::for_each([&](const Element& member) { visit(member.name); });
  }
  // The members, if the set has that form.
  [[nodiscard]] std::optional<PackedIntegers> integers() const {
    if (!item() || item().has_body() || !PackedIntegers::is_form_of(item().value())) return std::nullopt;
    return PackedIntegers(item().value());
  }

  // Returns whether the member was new.
  bool add(std::string_view member);
  // Returns how many were new.
  size_t add_all(Members members);
  // Replaces a value of any type, and its deadline, with at least one member. They may repeat, but must not be views
  // of the old value.
  void assign(Members members);
  // Removes and visits `count` members at random, or all if there are no more.
  void pop(size_t count, NameVisitor visit);

 private:
  void spell_out(const PackedIntegers& integers);
};

}  // namespace shmdis::partition

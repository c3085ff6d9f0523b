#pragma once

#include <span>

#include "partition/values/elements.h"

namespace shmdis::partition {

// A hash. The keyspace erases its expired fields before anyone sees the key.
class HashValue : public Elements {
 public:
  explicit HashValue(Item& item) : Elements(item, Type::hash) {}

  using Elements::find;
  // Sets a field's value and deadline, and returns whether it was new. What `find` gave may be put back with another
  // deadline; otherwise the field must not be a view of this hash.
  bool set(const Element& field) { return put(field, true); }
  // Does nothing, and returns false, if the name is taken.
  bool add(const Element& field) { return put(field, false); }
  // Sets alternating names and values, with no deadlines. Returns how many were new.
  size_t set_all(std::span<const std::string_view> names_and_values);
};

}  // namespace shmdis::partition

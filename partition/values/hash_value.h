#pragma once

#include <span>
#include <string>
#include <vector>

#include "partition/values/elements.h"

namespace shmdis::partition {

// A hash. The keyspace erases its expired fields before anyone sees the key, except under Deadlines::hidden.
// Then reading passes over them, and counting or sampling takes linear time for as long as there are any.
class HashValue : public Elements {
 public:
  explicit HashValue(Item& item) : Elements(item, Type::hash) {}

  [[nodiscard]] std::optional<Element> find(std::string_view name) const {
    std::optional<Element> field = Elements::find(name);
    if (field && field->has_deadline() && is_hidden(*field)) field.reset();
    return field;
  }
  [[nodiscard]] bool contains(std::string_view name) const { return find(name).has_value(); }
  [[nodiscard]] size_t size() const { return hides_any() ? visible_fields().size() : Elements::size(); }
  void for_each(ElementVisitor visit) const;
  uint64_t scan(uint64_t cursor, size_t count, ElementVisitor visit) const;
  void sample(size_t count, ElementVisitor visit) const;
  void draw(size_t count, ElementVisitor visit) const;
  [[nodiscard]] bool hides_all() const;

  // Sets a field's value and deadline, and returns whether it was new. What `find` gave may be put back with another
  // deadline; otherwise the field must not be a view of this hash.
  bool set(const Element& field) { return put(field, true); }
  // Does nothing, and returns false, if the name is taken.
  bool add(const Element& field) { return put(field, false); }
  // Sets alternating names and values, with no deadlines. Returns how many were new.
  size_t set_all(std::span<const std::string_view> names_and_values);

 private:
  struct Field {
    std::string name;
    std::string value;
    int64_t deadline_ms;
  };

  [[nodiscard]] bool is_hidden(const Element& field) const;
  [[nodiscard]] bool hides_any() const {
    return item() && item().entry().prefix == Entry::Prefix::full &&
           is_hidden({.deadline_ms = item().entry().part_deadline_ms()});
  }
  [[nodiscard]] std::vector<Field> visible_fields() const;
};

}  // namespace shmdis::partition

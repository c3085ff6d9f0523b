#pragma once

#include <optional>

#include "partition/value_type.h"
#include "partition/values/element.h"

namespace shmdis::partition {

// What hashes and sets share: elements with distinct names, held by a key that is missing or of the right type.
//
// A value starts as PackedElements, or as PackedIntegers if it is a set of integers, and becomes an ElementTable for
// good once it outgrows the limits that Redis has by default. The first element creates the key and erasing the last
// removes it. Changes throw OutOfMemory.
class Elements {
 public:
  static const ValueType kHashType;
  static const ValueType kSetType;

  [[nodiscard]] size_t size() const;
  [[nodiscard]] bool contains(std::string_view name) const;
  // In order of insertion while packed, and in rising order while a small set of integers.
  void for_each(ElementVisitor visit) const;
  // Visits about `count` elements, or all of a packed value, and returns the cursor to go on from, or 0 at the end.
  // Starting from 0, every element that stays is visited. A cursor is below 2^32, and any number is a harmless one.
  uint64_t scan(uint64_t cursor, size_t count, ElementVisitor visit) const;
  // Visits `count` different elements at random, or all if there are no more.
  void sample(size_t count, ElementVisitor visit) const;
  // Makes `count` independent draws. The key must be present.
  void draw(size_t count, ElementVisitor visit) const;

  // The name may be a view of this value.
  bool erase(std::string_view name);

 protected:
  Elements(Item& item, Type type) : item_(item), type_(type) {}

  [[nodiscard]] Item& item() const { return item_; }
  [[nodiscard]] size_t most_packed() const { return type_ == Type::hash ? 512 : 128; }
  // The element lasts until the next call or change. The value must not be PackedIntegers, here or in `put`.
  [[nodiscard]] std::optional<Element> find(std::string_view name) const;
  // Returns whether the name was new. If not, `replace` says whether to change its element.
  bool put(const Element& element, bool replace);
  // Turns a packed or missing value into a table, which the caller must not leave empty.
  void unpack();

 private:
  static size_t expire(Item& item, size_t most, NameVisitor expired);

  [[nodiscard]] const char* base() const;
  bool put_in_table(const Element& element, bool replace);
  void track_deadline(int64_t old_ms, int64_t new_ms);
  void renew_part_deadline();

  Item& item_;
  Type type_;
  mutable Digits digits_;
};

}  // namespace shmdis::partition

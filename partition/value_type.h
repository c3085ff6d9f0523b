#pragma once

#include "partition/item.h"
#include "shm/prefetcher.h"

namespace shmdis::partition {

// What the store must know of a type in order to copy, free, expire and audit its values. `root` is the type's own
// root, after the BodyHeader.
struct ValueType {
  std::string_view name;  // as TYPE gives it
  size_t root_bytes;
  // Visits every block of a body except the root, each once.
  void (*for_each_block)(const char* base, const void* root, FunctionRef<void(shm::Offset)> visit);
  // Fills an empty body with the contents of another.
  void (*clone)(const void* from_root, const shm::Arena& arena, const void* to_root);
  // Checks a value in any form, throwing shm::Damage. Its blocks have been accounted for already.
  void (*audit)(shm::Audit& audit, const Item& item);
  // Removes the parts whose deadlines have passed, then sets the next part deadline or removes the key. If `most` is
  // too few it may leave some, with a part deadline that has still passed. It names each part to `expired`, and
  // returns how many there were.
  size_t (*expire_parts)(Item& item, size_t most, FunctionRef<void(std::string_view)> expired);
  // Redis's name for the form that a value is in, as OBJECT ENCODING gives it.
  std::string_view (*encoding)(const Item& item);
  // Starts fetching what a command on one element of a body will reach beyond the root. It may be null.
  void (*foresee)(const void* root, std::string_view name, shm::Prefetcher& prefetcher);
};

const ValueType& value_type(Type type);

}  // namespace shmdis::partition

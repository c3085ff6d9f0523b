// Changing part of a string. A whole one needs only Item::value and Item::assign.
#pragma once

#include "partition/item.h"

namespace shmdis::partition {

// Returns where to write `size` bytes at `offset`, all of which the caller must fill in. The string is created or
// lengthened if need be, with zeros before the offset.
char* write_string_range(Item& item, size_t offset, size_t size);

// Creates the string, or lengthens it with zeros, unless it has this size already. False if it did.
inline bool pad_string(Item& item, size_t size) {
  if (item.value().size() >= size) return false;
  write_string_range(item, size, 0);
  return true;
}

// Has a string that was just assigned count as one that was changed in part, which shows in its encoding.
inline void mark_edited(Item& item) { item.overwrite(0, 0); }

std::string_view string_encoding(const Item& item);

}  // namespace shmdis::partition

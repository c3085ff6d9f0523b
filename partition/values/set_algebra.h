// Intersection, union and difference. Each takes at least one key, all of them sets or missing, and visits each member
// of the result once, as a view that lasts only for the visit. They may reorder the keys.
#pragma once

#include <memory_resource>
#include <span>

#include "partition/item.h"
#include "partition/values/element.h"

namespace shmdis::partition {

void intersect(std::span<Item> sets, NameVisitor visit);
void unite(std::span<Item> sets, NameVisitor visit);
// The members of the first that are in none of the others.
void subtract(std::span<Item> sets, NameVisitor visit);

// The size of the intersection, or `most` if that is less.
size_t count_common(std::span<Item> sets, size_t most);

// Keeps copies of members for as long as it lives.
class MemberCopies {
 public:
  std::string_view keep(std::string_view member) {
    auto* bytes = static_cast<char*>(memory_.allocate(member.size() + 1, 1));
    copy_bytes(bytes, member);
    return {bytes, member.size()};
  }
  std::pmr::memory_resource* memory() { return &memory_; }

 private:
  std::pmr::monotonic_buffer_resource memory_;
};

}  // namespace shmdis::partition

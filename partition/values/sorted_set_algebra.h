// Unions, intersections and differences of sorted sets. A plain set may take part, as if its scores were all 1.
#pragma once

#include <memory_resource>
#include <span>
#include <vector>

#include "partition/item.h"
#include "partition/values/scored_member.h"

namespace shmdis::partition {

struct WeightedItem {
  Item item;  // a sorted set, a set or missing
  double weight = 1;
};

// How the weighted scores of one member are combined. `count` sums the weights alone.
enum class Aggregate : uint8_t { sum, min, max, count };

// A result in private memory, so it may be stored over one of its operands. Each object does one operation, which may
// reorder the operands, and owns the elements that it returns in order.
class SortedSetAlgebra {
 public:
  using Operands = std::span<WeightedItem>;
  using Result = std::span<const ScoredMember>;

  Result unite(Operands operands, Aggregate aggregate);
  Result intersect(Operands operands, Aggregate aggregate);
  // The elements of the first whose members are in none of the others.
  Result subtract(Operands operands);
  // Stops counting at `most`.
  static size_t count_common(Operands operands, size_t most);

 private:
  class Index;

  void append(std::string_view member, double score);
  Result sorted();

  std::pmr::monotonic_buffer_resource members_;
  std::vector<ScoredMember> elements_;
};

}  // namespace shmdis::partition

#pragma once

#include <string_view>

#include "shm/function_ref.h"

namespace shmdis::partition {

// An element of a sorted set. It borrows its member, and its score is never NaN.
struct ScoredMember {
  std::string_view member;
  double score;

  bool operator<(const ScoredMember& other) const {
    return score != other.score ? score < other.score : member < other.member;
  }
};

using ScoredMemberVisitor = FunctionRef<void(std::string_view member, double score)>;

// Consecutive elements, from the one that has `first` others before it.
struct RankRange {
  size_t first;
  size_t count;
};

}  // namespace shmdis::partition

#pragma once

#include <bit>
#include <cstdint>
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

// An integer that sorts as the score does, and is the same for both zeros.
inline uint64_t key_of(double score) {
  constexpr uint64_t kSign = uint64_t{1} << 63;
  const auto bits = std::bit_cast<uint64_t>(score + 0.0);
  return (bits & kSign) != 0 ? ~bits : bits | kSign;
}

using ScoredMemberVisitor = FunctionRef<void(std::string_view member, double score)>;

// Consecutive elements, from the one that has `first` others before it.
struct RankRange {
  size_t first;
  size_t count;
};

}  // namespace shmdis::partition

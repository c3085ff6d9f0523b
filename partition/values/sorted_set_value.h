#pragma once

#include <optional>
#include <span>
#include <vector>

#include "partition/value_type.h"
#include "partition/values/scored_member.h"

namespace shmdis::partition {

extern const ValueType kSortedSetType;

// The sorted set at a key that holds one or is missing: members with scores, in order of score and then of bytes. The
// key comes with the first element and goes with the last. A set starts out packed, and once large stays large.
//
// Changes throw OutOfMemory. Members that are visited are views, good until the set changes.
class SortedSetValue {
 public:
  struct Ranked {
    size_t rank;
    double score;
  };
  // How `add` treats a member. All false simply sets its score.
  struct Rules {
    bool only_new = false;
    bool only_present = false;
    bool only_higher = false;  // these two restrict changes, not additions
    bool only_lower = false;
    bool increment = false;
  };
  struct Outcome {
    enum class Kind : uint8_t { added, changed, same, forbidden, not_a_number };

    Kind kind;
    double score;  // the one that was asked for, after any increment
  };

  explicit SortedSetValue(Item& item) : item_(item) {}

  [[nodiscard]] size_t size() const;
  [[nodiscard]] bool is_large() const { return item_ && item_.has_body(); }
  [[nodiscard]] std::optional<double> score(std::string_view member) const;
  [[nodiscard]] std::optional<Ranked> rank(std::string_view member) const;
  // How many elements have a lower score.
  [[nodiscard]] size_t count_below(double score, bool or_equal) const;
  // How many have a lesser member, provided that the set's order is also that of its members.
  [[nodiscard]] size_t count_below(std::string_view member, bool or_equal) const;

  // A range must lie within the set. Reversed, it is visited from its last element to its first.
  void for_each(RankRange range, bool reversed, ScoredMemberVisitor visit) const;
  void for_each(ScoredMemberVisitor visit) const { for_each({0, size()}, false, visit); }
  [[nodiscard]] std::vector<ScoredMember> elements(RankRange range) const;
  // Visits about `count` elements and returns the cursor to go on from, or 0. A packed set is visited whole.
  uint64_t scan(uint64_t cursor, size_t count, ScoredMemberVisitor visit) const;
  // Visits `count` elements at random. Unless they may repeat, there must be that many.
  void sample(size_t count, bool repeats, ScoredMemberVisitor visit) const;

  // Says that so many additions are coming, so that a set which will outgrow the packed form can skip it.
  void expect(size_t additions) { expected_additions_ = additions; }
  Outcome add(std::string_view member, double score, Rules rules);
  bool erase(std::string_view member);
  void erase(RankRange range);
  // Replaces whatever the key holds, of any type, and drops its deadline. The elements are in order, with distinct
  // members, which may be views of a sorted set at this key only if they all are.
  void assign(std::span<const ScoredMember> sorted);

 private:
  Item& item_;
  size_t expected_additions_ = 0;
};

}  // namespace shmdis::partition

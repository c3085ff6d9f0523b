// What the sorted-set and geo commands share.
#pragma once

#include "partition/values/sorted_set_value.h"
#include "redis-compat/call.h"

namespace shmdis::compat {

using partition::RankRange;
using partition::ScoredMember;
using partition::ScoredMemberVisitor;
using partition::SortedSetValue;

// Writes an array of `count` elements. Call it with each in turn.
class ElementsReply {
 public:
  enum class Shape : uint8_t { members, flat, pairs };

  ElementsReply(resp::Writer& reply, size_t count, Shape shape) : reply_(reply), shape_(shape) {
    reply.array(shape == Shape::flat ? 2 * count : count);
  }
  // As WITHSCORES has it: flat in RESP2 and pairs in RESP3.
  ElementsReply(resp::Writer& reply, size_t count, bool with_scores)
      : ElementsReply(reply, count, with_scores ? (reply.resp3() ? Shape::pairs : Shape::flat) : Shape::members) {}

  void operator()(std::string_view member, double score) const {
    if (shape_ == Shape::pairs) reply_.array(2);
    reply_.bulk(member);
    if (shape_ != Shape::members) reply_.real(score);
  }

 private:
  resp::Writer& reply_;
  Shape shape_;
};

// The keywords that come before the elements of ZADD and GEOADD.
struct AddOptions {
  SortedSetValue::Rules rules;
  bool counts_changes = false;

  // Steps over the next word if it is NX, XX or CH.
  bool take_common(Options& options);
};

// Adds to the sorted set at the first argument, then notifies and replies as ZADD does.
void add_elements(Call& call, std::span<const ScoredMember> elements, const AddOptions& options);

// Replaces the key at `index` with these elements, or deletes it if there are none, and replies with their number.
void store_elements(Call& call, size_t index, std::span<const ScoredMember> sorted, std::string_view event);

}  // namespace shmdis::compat

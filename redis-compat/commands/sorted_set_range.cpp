// Sorted-set commands that take a range. Whether it is given by rank, score or member, it is first turned into ranks.
#include <cmath>

#include "partition/values/packed_sorted_set.h"
#include "redis-compat/arguments/index_range.h"
#include "redis-compat/commands/sorted_set.h"
#include "resp/reals.h"

namespace shmdis::compat {
namespace {

enum class By : uint8_t { rank, score, member };

// A place between elements: just before those that equal a score or member, or just after them.
struct Bound {
  bool after = false;
  double score = 0;
  std::optional<std::string_view> member;
};

// Looser than a score to be stored: anything that strtod reads up to a zero byte, the empty string included.
double to_score_limit(std::string_view word) {
  if (const auto score = resp::parse_double(word)) return *score;
  const std::string text(word);
  char* end = nullptr;
  const double score = std::strtod(text.c_str(), &end);
  if (*end != '\0' || std::isnan(score)) fail("ERR min or max is not a float");
  return score;
}

Bound to_bound(By by, std::string_view word, bool is_upper) {
  const bool exclusive = word.starts_with('(');
  if (by == By::score) return {is_upper != exclusive, to_score_limit(word.substr(exclusive ? 1 : 0))};
  if (exclusive || word.starts_with('[')) return {.after = is_upper != exclusive, .member = word.substr(1)};
  if (excerpt(word) == "-") return {false, -HUGE_VAL};
  if (excerpt(word) == "+") return {true, HUGE_VAL};
  fail("ERR min or max not valid string range item");
}

class Range {
 public:
  // Ranks count from the highest element if `reversed`, and other limits then come highest first.
  Range(By by, std::string_view from, std::string_view to, bool reversed = false) : by_(by), reversed_(reversed) {
    if (by == By::rank) {
      start_ = to_integer(from);
      stop_ = to_integer(to);
    } else {
      lower_ = to_bound(by, reversed ? to : from, false);
      upper_ = to_bound(by, reversed ? from : to, true);
    }
  }

  [[nodiscard]] RankRange in(const SortedSetValue& set) const {
    if (by_ != By::rank) {
      const size_t first = count_before(set, lower_);
      return {first, std::max(first, count_before(set, upper_)) - first};
    }
    const auto [first, count] = clip(start_, stop_, set.size());
    return {reversed_ ? set.size() - first - count : first, count};
  }

 private:
  static size_t count_before(const SortedSetValue& set, const Bound& bound) {
    return bound.member ? set.count_below(*bound.member, bound.after) : set.count_below(bound.score, bound.after);
  }

  By by_;
  bool reversed_;
  int64_t start_ = 0;
  int64_t stop_ = 0;
  Bound lower_;
  Bound upper_;
};

// What ZRANGE and its relatives ask for. The older commands fix `by` and `reversed`, and refuse the keywords for them.
struct Query {
  By by = By::rank;
  bool reversed = false;
  bool has_keywords = false;
  bool stores = false;
  bool with_scores = false;
  int64_t offset = 0;
  int64_t limit = -1;

  void parse(Options options) {
    while (options) {
      if (!stores && options.take("withscores")) {
        with_scores = true;
      } else if (options.take("limit", 2)) {
        offset = to_integer(options.next());
        limit = to_integer(options.next());
      } else if (has_keywords && !reversed && options.take("rev")) {
        reversed = true;
      } else if (has_keywords && by == By::rank && options.take("byscore")) {
        by = By::score;
      } else if (has_keywords && by == By::rank && options.take("bylex")) {
        by = By::member;
      } else {
        fail(kSyntaxError);
      }
    }
    if (limit != -1 && by == By::rank) {
      fail("ERR syntax error, LIMIT is only supported in combination with either BYSCORE or BYLEX");
    }
    if (with_scores && by == By::member) fail("ERR syntax error, WITHSCORES not supported in combination with BYLEX");
  }

  // As unsigned numbers, a negative offset skips everything and a negative limit is none.
  [[nodiscard]] RankRange apply_limit(RankRange range) const {
    if (by == By::rank) return range;
    const size_t skipped = std::min(static_cast<size_t>(offset), range.count);
    const size_t count = std::min(static_cast<size_t>(limit), range.count - skipped);
    return {range.first + (reversed ? range.count - skipped - count : skipped), count};
  }
};

// Redis adds the elements one at a time, to a set that starts in the small form unless a range of ranks is too long for
// it. Those that get in before it outgrows that form lose the sign of a zero score.
void store_range(Call& call, const Query& query, std::vector<ScoredMember> elements) {
  using Small = partition::PackedSortedSet;
  const size_t size = elements.size();
  const size_t small_size =
      query.by == By::rank && size > Small::kMostElements ? 0 : std::min(size, Small::kMostElements);
  for (size_t index = 0; index < small_size; ++index) {
    ScoredMember& element = elements[query.reversed ? size - 1 - index : index];
    if (element.member.size() > Small::kMostMemberBytes) break;
    if (element.score == 0) element.score = 0;
  }
  store_elements(call, 1, elements, "zrangestore");
}

void run_query(Call& call, Query query) {
  const size_t source = query.stores ? 2 : 1;
  query.parse(call.options(source + 3));
  const Range range(query.by, call[source + 1], call[source + 2], query.reversed);
  Item item = call.read(source, Type::zset);
  const SortedSetValue set(item);
  const RankRange ranks = query.apply_limit(range.in(set));
  if (query.stores) return store_range(call, query, set.elements(ranks));
  set.for_each(ranks, query.reversed, ElementsReply(call.reply, ranks.count, query.with_scores));
}

void zrange(Call& call) { run_query(call, {.has_keywords = true}); }
void zrangestore(Call& call) { run_query(call, {.has_keywords = true, .stores = true}); }

template <By kBy, bool kReversed>
void zrange_by(Call& call) {
  run_query(call, {kBy, kReversed});
}

template <By kBy>
void zcount(Call& call) {
  const Range range(kBy, call[2], call[3]);
  Item item = call.read(1, Type::zset);
  call.reply.integer(static_cast<int64_t>(range.in(SortedSetValue(item)).count));
}

template <By kBy>
void zremrange(Call& call) {
  const Range range(kBy, call[2], call[3]);
  Item item = call.write(1, Type::zset);
  SortedSetValue set(item);
  const RankRange ranks = range.in(set);
  set.erase(ranks);
  if (ranks.count != 0) call.notify_removal(item, kEventSortedSet, call.command.name);
  call.reply.integer(static_cast<int64_t>(ranks.count));
}

// clang-format off
constexpr CommandRow kSortedSetRangeRows[] = {
    {"zrange", zrange, -4, kReadOnly, {key_at(1, kRO | kAccess)},
     "key start stop [BYSCORE | BYLEX] [REV] [LIMIT offset count] [WITHSCORES]",
     "Lists the members between two ranks, scores or names."},
    {"zrangestore", zrangestore, -5, kWrite | kDenyOom, {key_at(1, kOW | kUpdate), key_at(2, kRO | kAccess)},
     "dst src min max [BYSCORE | BYLEX] [REV] [LIMIT offset count]", "Copies part of a sorted set to another key."},
    {"zrevrange", zrange_by<By::rank, true>, -4, kReadOnly, {key_at(1, kRO | kAccess)},
     "key start stop [WITHSCORES]", "Lists the members between two ranks, counting from the highest."},
    {"zrangebyscore", zrange_by<By::score, false>, -4, kReadOnly, {key_at(1, kRO | kAccess)},
     "key min max [WITHSCORES] [LIMIT offset count]", "Lists the members between two scores."},
    {"zrevrangebyscore", zrange_by<By::score, true>, -4, kReadOnly, {key_at(1, kRO | kAccess)},
     "key max min [WITHSCORES] [LIMIT offset count]", "Lists the members between two scores, highest first."},
    {"zrangebylex", zrange_by<By::member, false>, -4, kReadOnly, {key_at(1, kRO | kAccess)},
     "key min max [LIMIT offset count]", "Lists the members between two names."},
    {"zrevrangebylex", zrange_by<By::member, true>, -4, kReadOnly, {key_at(1, kRO | kAccess)},
     "key max min [LIMIT offset count]", "Lists the members between two names, last first."},
    {"zcount", zcount<By::score>, 4, kReadOnly | kFast, {key_at(1, kRO | kAccess)},
     "key min max", "Counts the members between two scores."},
    {"zlexcount", zcount<By::member>, 4, kReadOnly | kFast, {key_at(1, kRO | kAccess)},
     "key min max", "Counts the members between two names."},
    {"zremrangebyrank", zremrange<By::rank>, 4, kWrite, {key_at(1, kRW | kDelete)},
     "key start stop", "Removes the members between two ranks."},
    {"zremrangebyscore", zremrange<By::score>, 4, kWrite, {key_at(1, kRW | kDelete)},
     "key min max", "Removes the members between two scores."},
    {"zremrangebylex", zremrange<By::member>, 4, kWrite, {key_at(1, kRW | kDelete)},
     "key min max", "Removes the members between two names."},
};
// clang-format on

}  // namespace

Family sorted_set_range_commands() { return {Group::sorted_set, kSortedSetRangeRows}; }

}  // namespace shmdis::compat

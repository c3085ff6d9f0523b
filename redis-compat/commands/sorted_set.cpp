// Sorted-set commands that name their members, or pop or pick them.
#include "redis-compat/commands/sorted_set.h"

#include "redis-compat/arguments/pop_options.h"
#include "redis-compat/arguments/sample_options.h"
#include "redis-compat/arguments/scan_options.h"
#include "resp/reals.h"

namespace shmdis::compat {

bool AddOptions::take_common(Options& options) {
  if (options.take("nx")) return rules.only_new = true;
  if (options.take("xx")) return rules.only_present = true;
  if (options.take("ch")) return counts_changes = true;
  return false;
}

void add_elements(Call& call, std::span<const ScoredMember> elements, const AddOptions& options) {
  using Kind = SortedSetValue::Outcome::Kind;
  Item item = call.write(1, Type::zset);
  SortedSetValue set(item);
  set.expect(elements.size());
  int64_t added = 0;
  int64_t changed = 0;
  SortedSetValue::Outcome outcome{};
  for (const ScoredMember& element : elements) {
    outcome = set.add(element.member, element.score, options.rules);
    if (outcome.kind == Kind::not_a_number) fail("ERR resulting score is not a number (NaN)");
    added += outcome.kind == Kind::added ? 1 : 0;
    changed += outcome.kind == Kind::changed ? 1 : 0;
  }
  if (added + changed != 0) call.notify(item, kEventSortedSet, options.rules.increment ? "zincr" : "zadd");
  if (!options.rules.increment) return call.reply.integer(options.counts_changes ? added + changed : added);
  outcome.kind == Kind::forbidden ? call.reply.null() : call.reply.real(outcome.score);
}

void store_elements(Call& call, size_t index, std::span<const ScoredMember> sorted, std::string_view event) {
  Item item = call.write(index);
  const bool existed = static_cast<bool>(item);
  if (!sorted.empty()) call.notify_replacement(item, Type::zset);
  SortedSetValue(item).assign(sorted);
  if (item) call.notify(item, kEventSortedSet, event);
  if (!item && existed) call.notify(item, kEventGeneric, "del");
  call.reply.integer(static_cast<int64_t>(sorted.size()));
}

namespace {

using Shape = ElementsReply::Shape;

// ZINCRBY is ZADD with INCR, down to how it mistakes an increment for a keyword.
template <bool kIncrement>
void zadd(Call& call) {
  AddOptions add{.rules = {.increment = kIncrement}};
  SortedSetValue::Rules& rules = add.rules;
  Options options = call.options(2);
  while (true) {
    if (options.take("gt")) {
      rules.only_higher = true;
    } else if (options.take("lt")) {
      rules.only_lower = true;
    } else if (options.take("incr")) {
      rules.increment = true;
    } else if (!add.take_common(options)) {
      break;
    }
  }
  const Words pairs = options.rest();
  if (pairs.empty() || pairs.size() % 2 != 0) fail(kSyntaxError);
  if (rules.only_new && rules.only_present) fail("ERR XX and NX options at the same time are not compatible");
  if (int{rules.only_new} + int{rules.only_higher} + int{rules.only_lower} > 1) {
    fail("ERR GT, LT, and/or NX options at the same time are not compatible");
  }
  if (pairs.size() == 2) {
    const ScoredMember element{pairs[1], to_double(pairs[0])};
    return add_elements(call, {&element, 1}, add);
  }
  if (rules.increment) fail("ERR INCR option supports a single increment-element pair");
  std::vector<ScoredMember> elements;
  elements.reserve(pairs.size() / 2);
  for (size_t index = 0; index < pairs.size(); index += 2) {
    elements.push_back({pairs[index + 1], to_double(pairs[index])});
  }
  add_elements(call, elements, add);
}

void zrem(Call& call) {
  Item item = call.write(1, Type::zset);
  int64_t removed = 0;
  for (const std::string_view member : call.words.subspan(2)) removed += SortedSetValue(item).erase(member) ? 1 : 0;
  if (removed != 0) call.notify_removal(item, kEventSortedSet, "zrem");
  call.reply.integer(removed);
}

void zcard(Call& call) {
  Item item = call.read(1, Type::zset);
  call.reply.integer(static_cast<int64_t>(SortedSetValue(item).size()));
}

template <bool kMany>
void zscore(Call& call) {
  Item item = call.read(1, Type::zset);
  if (kMany) call.reply.array(call.size() - 2);
  for (const std::string_view member : call.words.subspan(2)) {
    const std::optional<double> score = SortedSetValue(item).score(member);
    score ? call.reply.real(*score) : call.reply.null();
  }
}

template <bool kReversed>
void zrank(Call& call) {
  if (call.size() > 4) call.fail_arity();
  const bool with_score = call.size() == 4;
  if (with_score && !is_word(call[3], "withscore")) fail(kSyntaxError);
  Item item = call.read(1, Type::zset);
  const SortedSetValue set(item);
  const std::optional<SortedSetValue::Ranked> ranked = set.rank(call[2]);
  if (!ranked) return with_score ? call.reply.null_array() : call.reply.null();
  if (with_score) call.reply.array(2);
  call.reply.integer(static_cast<int64_t>(kReversed ? set.size() - 1 - ranked->rank : ranked->rank));
  if (with_score) call.reply.real(ranked->score);
}

void pop(Call& call, Item& item, bool highest, size_t count, ScoredMemberVisitor visit) {
  if (count == 0) return;
  SortedSetValue set(item);
  const RankRange range{highest ? set.size() - count : 0, count};
  set.for_each(range, highest, visit);
  set.erase(range);
  call.notify_removal(item, kEventSortedSet, highest ? "zpopmax" : "zpopmin");
}

template <bool kHighest>
void zpop(Call& call) {
  if (call.size() > 3) fail(kSyntaxError);
  const bool counted = call.size() == 3;
  const size_t wanted = counted ? to_count(call[2]) : 1;
  Item item = call.write(1, Type::zset);
  const size_t count = std::min(wanted, SortedSetValue(item).size());
  pop(call, item, kHighest, count,
      ElementsReply(call.reply, count, counted && call.reply.resp3() ? Shape::pairs : Shape::flat));
}

// The first of the keys that is present. If none is, the client has been made to wait or has its reply.
std::optional<Item> first_or_wait(Call& call, const Wait& wait) {
  for (size_t index = wait.first_key; index < wait.first_key + wait.key_count; ++index) {
    if (const Item item = call.write(index, Type::zset)) return item;
  }
  if ((call.command.flags & kBlocking) == 0 || !call.block(wait)) call.reply.null_array();
  return std::nullopt;
}

template <bool kHighest>
void bzpop(Call& call) {
  auto item = first_or_wait(call, {1, call.size() - 2, Type::zset, call.deadline_in_seconds(call.words.back())});
  if (!item) return;
  call.reply.array(3);
  call.reply.bulk(item->key().name);
  pop(call, *item, kHighest, 1, [&](std::string_view member, double score) {
    call.reply.bulk(member);
    call.reply.real(score);
  });
}

void zmpop(Call& call) {
  const PopOptions options(call, Type::zset, "min", "max");
  auto item = first_or_wait(call, options.wait);
  if (!item) return;
  call.reply.array(2);
  call.reply.bulk(item->key().name);
  const size_t count = std::min(options.count, SortedSetValue(*item).size());
  pop(call, *item, options.from_back, count, ElementsReply(call.reply, count, Shape::pairs));
}

void zrandmember(Call& call) {
  if (call.size() == 2) {
    Item item = call.read(1, Type::zset);
    if (!item) return call.reply.null();
    return SortedSetValue(item).sample(1, true, [&](std::string_view member, double) { call.reply.bulk(member); });
  }
  const SampleOptions options = SampleOptions::parse(call, "withscores");
  Item item = call.read(1, Type::zset);
  const SortedSetValue set(item);
  const SampleReply reply(call, options, set.size());
  set.sample(reply.count(), options.repeats, [&](std::string_view member, double score) {
    reply.add(member);
    if (options.pairs) call.reply.real(score);
  });
}

void zscan(Call& call) {
  const uint64_t cursor = to_cursor(call[2]);
  Item item = call.read(1, Type::zset);
  const ScanOptions options = item ? ScanOptions::parse(call.options(3), Type::zset) : ScanOptions{};
  ScanReply reply(call.reply);
  reply.finish(SortedSetValue(item).scan(cursor, options.count, [&](std::string_view member, double score) {
    if (!options.matches(member)) return;
    reply.add(member);
    char text[resp::kMostDoubleChars];
    if (!options.names_only) reply.add({text, resp::write_double(text, score)});
  }));
}

// clang-format off
constexpr CommandRow kSortedSetRows[] = {
    {"zadd", zadd<false>, -4, kWrite | kDenyOom | kFast, {key_at(1, kRW | kUpdate)},
     "key [NX | XX] [GT | LT] [CH] [INCR] score member [score member ...]",
     "Puts members in a sorted set, or gives them new scores."},
    {"zincrby", zadd<true>, 4, kWrite | kDenyOom | kFast, {key_at(1, kRW | kAccess | kUpdate)},
     "key increment member", "Adds to a member's score."},
    {"zrem", zrem, -3, kWrite | kFast, {key_at(1, kRW | kDelete)},
     "key member [member ...]", "Takes members out of a sorted set."},
    {"zcard", zcard, 2, kReadOnly | kFast, {key_at(1, kRO)},
     "key", "Counts a sorted set's members."},
    {"zscore", zscore<false>, 3, kReadOnly | kFast, {key_at(1, kRO | kAccess)},
     "key member", "Gets a member's score."},
    {"zmscore", zscore<true>, -3, kReadOnly | kFast, {key_at(1, kRO | kAccess)},
     "key member [member ...]", "Gets the scores of several members."},
    {"zrank", zrank<false>, -3, kReadOnly | kFast, {key_at(1, kRO | kAccess)},
     "key member [WITHSCORE]", "Counts the members that come before this one."},
    {"zrevrank", zrank<true>, -3, kReadOnly | kFast, {key_at(1, kRO | kAccess)},
     "key member [WITHSCORE]", "Counts the members that come after this one."},
    {"zpopmin", zpop<false>, -2, kWrite | kFast, {key_at(1, kPopped)},
     "key [count]", "Takes the members with the lowest scores."},
    {"zpopmax", zpop<true>, -2, kWrite | kFast, {key_at(1, kPopped)},
     "key [count]", "Takes the members with the highest scores."},
    {"bzpopmin", bzpop<false>, -3, kWrite | kBlocking | kFast, {keys_from(1, kPopped, -2)},
     "key [key ...] timeout", "Takes the lowest member of the first sorted set that has one, waiting if need be."},
    {"bzpopmax", bzpop<true>, -3, kWrite | kBlocking | kFast, {keys_from(1, kPopped, -2)},
     "key [key ...] timeout", "Takes the highest member of the first sorted set that has one, waiting if need be."},
    {"zmpop", zmpop, -4, kWrite, {keys_counted_at(1, kPopped)},
     "numkeys key [key ...] <MIN | MAX> [COUNT count]", "Takes members from the first sorted set that has any."},
    {"bzmpop", zmpop, -5, kWrite | kBlocking, {keys_counted_at(2, kPopped)},
     "timeout numkeys key [key ...] <MIN | MAX> [COUNT count]",
     "Takes members from the first sorted set that has any, waiting if need be."},
    {"zrandmember", zrandmember, -2, kReadOnly, {key_at(1, kRO | kAccess)},
     "key [count [WITHSCORES]]", "Picks members of a sorted set at random."},
    {"zscan", zscan, -3, kReadOnly, {key_at(1, kRO | kAccess)},
     "key cursor [MATCH pattern] [COUNT count] [NOSCORES]", "Walks a sorted set a few members at a time."},
};
// clang-format on

}  // namespace

Family sorted_set_commands() { return {Group::sorted_set, kSortedSetRows}; }

}  // namespace shmdis::compat

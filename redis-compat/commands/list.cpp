#include <optional>
#include <string>

#include "partition/values/list_value.h"
#include "redis-compat/arguments/index_range.h"
#include "redis-compat/arguments/pop_options.h"
#include "redis-compat/call.h"

namespace shmdis::compat {
namespace {

using partition::End;
using partition::ListValue;

std::string_view push_event(End end) { return end == End::front ? "lpush" : "rpush"; }
std::string_view pop_event(End end) { return end == End::front ? "lpop" : "rpop"; }

End to_end(std::string_view word) {
  if (is_word(word, "left")) return End::front;
  if (!is_word(word, "right")) fail(kSyntaxError);
  return End::back;
}

std::optional<size_t> to_index(std::string_view word, size_t size) {
  const int64_t given = to_integer(word);
  const size_t index = static_cast<size_t>(given) + (given < 0 ? size : 0);
  return index < size ? std::optional(index) : std::nullopt;
}

void reply_elements(Call& call, const ListValue& list, End from, IndexRange range) {
  list.for_each(from, range.first, range.count, [&](std::string_view text) { call.reply.bulk(text); });
}

void pop_elements(Call& call, Item& item, End end, size_t count) {
  ListValue list(item);
  if (count == 1) {
    list.pop(end, [&](std::string_view text) { call.reply.bulk(text); });
  } else {
    reply_elements(call, list, end, {0, count});
    list.drop(end, count);
  }
  call.notify_removal(item, kEventList, pop_event(end));
}

void pop_array(Call& call, Item& item, End end, size_t most) {
  const size_t count = std::min(most, ListValue(item).size());
  call.reply.array(count);
  if (count != 0) pop_elements(call, item, end, count);
}

template <End kEnd, bool kCreates>
void push(Call& call) {
  Item item = call.write(1, Type::list);
  ListValue list(item);
  if (item || kCreates) {
    list.push(kEnd, call.words.subspan(2));
    call.notify(item, kEventList, push_event(kEnd));
  }
  call.reply.integer(static_cast<int64_t>(list.size()));
}

template <End kEnd>
void pop(Call& call) {
  if (call.size() == 2) {
    Item item = call.write(1, Type::list);
    return item ? pop_elements(call, item, kEnd, 1) : call.reply.null();
  }
  if (call.size() > 3) call.fail_arity();
  const int64_t count = to_count(call[2]);
  Item item = call.write(1, Type::list);
  item ? pop_array(call, item, kEnd, count) : call.reply.null_array();
}

// Replies with the name of the first key that holds a list, and returns it for the caller to add what it pops.
std::optional<Item> reply_first_list(Call& call, size_t first_key, size_t key_count) {
  for (size_t index = first_key; index < first_key + key_count; ++index) {
    if (Item item = call.write(index, Type::list)) {
      call.reply.array(2);
      call.reply.bulk(call[index]);
      return item;
    }
  }
  return std::nullopt;
}

template <End kEnd>
void blocking_pop(Call& call) {
  const Wait wait{1, call.size() - 2, Type::list, call.deadline_in_seconds(call.words.back())};
  if (auto item = reply_first_list(call, wait.first_key, wait.key_count)) return pop_elements(call, *item, kEnd, 1);
  if (!call.block(wait)) call.reply.null_array();
}

void multiple_pop(Call& call) {
  const PopOptions options(call, Type::list, "left", "right");
  if (auto item = reply_first_list(call, options.wait.first_key, options.wait.key_count)) {
    return pop_array(call, *item, options.from_back ? End::back : End::front, options.count);
  }
  if ((call.command.flags & kBlocking) == 0 || !call.block(options.wait)) call.reply.null_array();
}

// The source and the destination are the first two arguments, and a timeout is the last.
void move(Call& call, End from, End to) {
  const bool blocks = (call.command.flags & kBlocking) != 0;
  const int64_t deadline_ms = blocks ? call.deadline_in_seconds(call.words.back()) : kNoDeadline;
  Item source = call.write(1, Type::list);
  if (!source) {
    if (!blocks || !call.block({1, 1, Type::list, deadline_ms})) call.reply.null();
    return;
  }
  Item other = call.write(2, Type::list);
  const bool rotates = other.is_same_key(source);
  Item& destination = rotates ? source : other;
  // Pushing first means that a list of one element is rotated without losing its key's deadline.
  ListValue(source).for_each(from, 0, 1, [&](std::string_view text) {
    call.reply.bulk(text);
    rotates ? ListValue(destination).push(to, std::string(text)) : ListValue(destination).push(to, text);
  });
  call.notify(destination, kEventList, push_event(to));
  ListValue(source).drop(from, 1);
  call.notify_removal(source, kEventList, pop_event(from));
}

void lmove(Call& call) { move(call, to_end(call[3]), to_end(call[4])); }

void rpoplpush(Call& call) { move(call, End::back, End::front); }

void llen(Call& call) {
  Item item = call.read(1, Type::list);
  call.reply.integer(static_cast<int64_t>(ListValue(item).size()));
}

void lindex(Call& call) {
  Item item = call.read(1, Type::list);
  const ListValue list(item);
  const auto index = item ? to_index(call[2], list.size()) : std::nullopt;
  index ? reply_elements(call, list, End::front, {*index, 1}) : call.reply.null();
}

void lrange(Call& call) {
  const int64_t start = to_integer(call[2]);
  const int64_t stop = to_integer(call[3]);
  Item item = call.read(1, Type::list);
  const ListValue list(item);
  const IndexRange range = clip(start, stop, list.size());
  call.reply.array(range.count);
  reply_elements(call, list, End::front, range);
}

void lpos(Call& call) {
  int64_t rank = 1;
  std::optional<size_t> count;
  size_t most_compared = 0;
  for (Options options = call.options(3); options;) {
    if (options.take("rank", 1)) {
      rank = to_integer_in(options.next(), -INT64_MAX, INT64_MAX);
      if (rank == 0) {
        fail(
            "ERR RANK can't be zero: use 1 to start from the first match, 2 from the second ... or use negative to "
            "start from the end of the list");
      }
    } else if (options.take("count", 1)) {
      count = to_count(options.next(), "ERR COUNT can't be negative");
    } else if (options.take("maxlen", 1)) {
      most_compared = to_count(options.next(), "ERR MAXLEN can't be negative");
    } else {
      fail(kSyntaxError);
    }
  }
  Item item = call.read(1, Type::list);
  const ListValue list(item);
  const size_t compared = most_compared == 0 ? list.size() : std::min(most_compared, list.size());
  const auto start = call.reply.defer();
  int64_t to_skip = std::abs(rank) - 1;
  size_t found = 0;
  list.search(rank > 0 ? End::front : End::back, compared, call[2], [&](size_t index) {
    if (to_skip-- > 0) return true;
    call.reply.integer(static_cast<int64_t>(index));
    return ++found != count.value_or(1);
  });
  if (count) return call.reply.finish_array(start, found);
  if (found == 0) call.reply.null();
}

void lset(Call& call) {
  Item item = call.write(1, Type::list);
  if (!item) fail(kNoSuchKey);
  ListValue list(item);
  const auto index = to_index(call[2], list.size());
  if (!index) fail("ERR index out of range");
  list.set(*index, call[3]);
  call.notify(item, kEventList, "lset");
  call.reply.ok();
}

void linsert(Call& call) {
  const bool after = is_word(call[2], "after");
  if (!after && !is_word(call[2], "before")) fail(kSyntaxError);
  Item item = call.write(1, Type::list);
  ListValue list(item);
  std::optional<size_t> pivot;
  list.search(End::front, list.size(), call[3], [&](size_t index) {
    pivot = index;
    return false;
  });
  if (!pivot) return call.reply.integer(item ? -1 : 0);
  list.insert(*pivot + (after ? 1 : 0), call[4]);
  call.notify(item, kEventList, "linsert");
  call.reply.integer(static_cast<int64_t>(list.size()));
}

void lrem(Call& call) {
  const int64_t count = to_integer_in(call[2], -INT64_MAX, INT64_MAX);
  Item item = call.write(1, Type::list);
  const size_t most = count == 0 ? SIZE_MAX : static_cast<size_t>(std::abs(count));
  const size_t removed = ListValue(item).remove(count < 0 ? End::back : End::front, call[3], most);
  if (removed != 0) call.notify_removal(item, kEventList, "lrem");
  call.reply.integer(static_cast<int64_t>(removed));
}

void ltrim(Call& call) {
  const int64_t start = to_integer(call[2]);
  const int64_t stop = to_integer(call[3]);
  if (Item item = call.write(1, Type::list)) {
    ListValue list(item);
    const IndexRange kept = clip(start, stop, list.size());
    list.drop(End::back, list.size() - kept.first - kept.count);
    list.drop(End::front, kept.first);
    call.notify_removal(item, kEventList, "ltrim");
  }
  call.reply.ok();
}

constexpr uint32_t kPushFlags = kWrite | kDenyOom | kFast;
constexpr KeySpec kReadKey = key_at(1, kRO | kAccess);
constexpr KeySpec kPushedKey = key_at(1, kRW | kInsert);
constexpr std::array<KeySpec, 3> kMoveKeys = {key_at(1, kPopped), key_at(2, kRW | kInsert)};

// clang-format off
constexpr CommandRow kListRows[] = {
    {"lpush", push<End::front, true>, -3, kPushFlags, {kPushedKey},
     "key element [element ...]", "Adds elements to the front of a list."},
    {"rpush", push<End::back, true>, -3, kPushFlags, {kPushedKey},
     "key element [element ...]", "Adds elements to the back of a list."},
    {"lpushx", push<End::front, false>, -3, kPushFlags, {kPushedKey},
     "key element [element ...]", "Adds elements to the front of a list that exists."},
    {"rpushx", push<End::back, false>, -3, kPushFlags, {kPushedKey},
     "key element [element ...]", "Adds elements to the back of a list that exists."},
    {"lpop", pop<End::front>, -2, kWrite | kFast, {key_at(1, kPopped)},
     "key [count]", "Takes elements from the front of a list."},
    {"rpop", pop<End::back>, -2, kWrite | kFast, {key_at(1, kPopped)},
     "key [count]", "Takes elements from the back of a list."},
    {"blpop", blocking_pop<End::front>, -3, kWrite | kBlocking | kBrief, {keys_from(1, kPopped, -2)},
     "key [key ...] timeout", "Takes the front element of the first list that has one, waiting if none has."},
    {"brpop", blocking_pop<End::back>, -3, kWrite | kBlocking | kBrief, {keys_from(1, kPopped, -2)},
     "key [key ...] timeout", "Takes the back element of the first list that has one, waiting if none has."},
    {"lmpop", multiple_pop, -4, kWrite, {keys_counted_at(1, kPopped)},
     "numkeys key [key ...] <LEFT | RIGHT> [COUNT count]", "Takes elements from the first list that has any."},
    {"blmpop", multiple_pop, -5, kWrite | kBlocking, {keys_counted_at(2, kPopped)},
     "timeout numkeys key [key ...] <LEFT | RIGHT> [COUNT count]",
     "Takes elements from the first list that has any, waiting if none has."},
    {"lmove", lmove, 5, kWrite | kDenyOom | kBrief, kMoveKeys,
     "source destination <LEFT | RIGHT> <LEFT | RIGHT>", "Moves an element from an end of one list to an end of another."},
    {"blmove", lmove, 6, kWrite | kDenyOom | kBlocking | kBrief, kMoveKeys,
     "source destination <LEFT | RIGHT> <LEFT | RIGHT> timeout", "Does LMOVE, waiting if the source is empty."},
    {"rpoplpush", rpoplpush, 3, kWrite | kDenyOom | kBrief, kMoveKeys,
     "source destination", "Moves the back element of one list to the front of another."},
    {"brpoplpush", rpoplpush, 4, kWrite | kDenyOom | kBlocking | kBrief, kMoveKeys,
     "source destination timeout", "Does RPOPLPUSH, waiting if the source is empty."},
    {"llen", llen, 2, kReadOnly | kFast, {key_at(1, kRO)},
     "key", "Counts a list's elements."},
    {"lindex", lindex, 3, kReadOnly | kBrief, {kReadKey},
     "key index", "Gets the element at an index of a list."},
    {"lrange", lrange, 4, kReadOnly, {kReadKey},
     "key start stop", "Gets the elements between two indexes of a list."},
    {"lpos", lpos, -3, kReadOnly, {kReadKey},
     "key element [RANK rank] [COUNT num-matches] [MAXLEN len]", "Finds where an element is in a list."},
    {"lset", lset, 4, kWrite | kDenyOom | kBrief, {key_at(1, kRW | kUpdate)},
     "key index element", "Replaces the element at an index of a list."},
    {"linsert", linsert, 5, kWrite | kDenyOom, {kPushedKey},
     "key <BEFORE | AFTER> pivot element", "Adds an element to a list, next to another."},
    {"lrem", lrem, 4, kWrite, {key_at(1, kRW | kDelete)},
     "key count element", "Removes copies of an element from a list."},
    {"ltrim", ltrim, 4, kWrite, {key_at(1, kRW | kDelete)},
     "key start stop", "Keeps only the elements between two indexes of a list."},
};
// clang-format on

}  // namespace

Family list_commands() { return {Group::list, kListRows}; }

}  // namespace shmdis::compat

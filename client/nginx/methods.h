// The methods of ngx.shared.DICT that no Redis command has the meaning of. Each runs as a command's handler does, and
// so may be undone and run again: it changes no operand that it reads. They are inline because nginx's own take 50 ns.
#pragma once

#include "client/nginx/lua_value.h"
#include "redis-compat/arguments/expiry_options.h"
#include "redis-compat/monitoring/statistics.h"

namespace shmdis::client {

// What the functions return, beside SHMDIS_FAILED.
enum Outcome : int8_t { done, done_by_evicting, not_found, exists, no_memory, not_a_number, a_list, not_a_list };

enum class Kind : int32_t { boolean, number, string };
enum class Condition : int32_t { always, if_missing, if_present };

// A call's arguments and results, which Lua writes and reads.
struct Operands {
  const char* bytes;
  size_t size;
  double now_seconds;  // as nginx last read it, which is the time that its own dictionaries go by
  double result;
  double number;
  double initial;
  double ttl_ms;
  Kind kind;
  int32_t flags;
  Condition condition;
  bool has_initial;
  bool is_safe;  // it must not evict
  bool is_stale;
};

using Method = Outcome (*)(compat::Call& call, Operands& operands);

// As in nginx, less than a millisecond means never.
[[gnu::always_inline]] inline int64_t deadline_ms(const compat::Call& call, const Operands& operands) {
  constexpr double kLongestMs = 0x1p62;
  const bool ends = operands.ttl_ms >= 1 && operands.ttl_ms < kLongestMs;
  return ends ? call.now_ms() + static_cast<int64_t>(operands.ttl_ms) : partition::kNoDeadline;
}

// Whether or not it has expired.
[[gnu::always_inline]] inline partition::Item held_item(const compat::Call& call) {
  const partition::Key key = call.key(1);
  const partition::Partition& partition = call.keyspace.locate(call.database, key);
  return {call.keyspace, call.database, partition, partition.data, key, call.keyspace.search(partition.data, key)};
}

// Leaves a string's bytes in the reply.
template <bool kTakesStale>
[[gnu::always_inline]] inline Outcome get(compat::Call& call, Operands& operands) {
  const partition::Item item = held_item(call);
  operands.is_stale = item.deadline_ms() < call.now_ms();
  const bool found = item && (kTakesStale || !operands.is_stale);
  compat::count(found ? item.partition().hits : item.partition().misses);
  if (!found) {
    call.notify(item, compat::kEventKeyMiss, "keymiss");
    return not_found;
  }
  if (item.type() == partition::Type::list) return a_list;
  if (!partition::ignores_reads(call.database.account->policy)) call.keyspace.touch(item);
  const std::string_view text = compat::Call::checked(item, partition::Type::string).value();
  const uint64_t annotation = item.entry().annotation();
  operands.flags = static_cast<int32_t>(annotation);
  if (annotation < kStaysText && read_number(text, operands.result)) {
    operands.kind = Kind::number;
  } else if (annotation < kStaysText && is_boolean(text)) {
    operands.kind = Kind::boolean;
    operands.result = text == boolean_text(true) ? 1 : 0;
  } else {
    operands.kind = Kind::string;
    call.reply.raw(text);
  }
  return done;
}

[[gnu::always_inline]] inline void assign(partition::Item& item, std::string_view text, int64_t deadline_ms,
                                          uint64_t annotation) {
  if (annotation == 0) return item.assign(partition::Type::string, text, deadline_ms);
  item.assign_annotated(text, deadline_ms, annotation);
}

[[gnu::always_inline]] inline Outcome store(compat::Call& call, Operands& operands) {
  const bool stays_text = operands.kind == Kind::string && (is_boolean(call[2]) || is_number(call[2]));
  const int64_t deadline = deadline_ms(call, operands);
  partition::Item item = call.keyspace.write(call.database, call.key(1));
  if (operands.condition == (item ? Condition::if_missing : Condition::if_present)) return item ? exists : not_found;
  call.notify_replacement(item, partition::Type::string);
  assign(item, call[2], deadline, static_cast<uint32_t>(operands.flags) | (stays_text ? kStaysText : 0));
  call.notify(item, compat::kEventString, "set");
  if (deadline != partition::kNoDeadline) call.notify(item, compat::kEventGeneric, "expire");
  return done;
}

// The engine would answer a shortage by evicting.
inline Outcome store_safely(compat::Call& call, Operands& operands) {
  try {
    return store(call, operands);
  } catch (const shm::OutOfMemory&) {
    compat::fail(compat::kOutOfMemory);
  }
}

// The usual case: a plain counter that keeps its number of digits. Integers give the same sum as doubles, and sooner,
// and it can be written straight into the key. False if this is not that case.
[[gnu::always_inline]] inline bool add_to_counter(partition::Item& item, Operands& operands) {
  static constexpr auto kPowersOfTen = [] {
    std::array<int64_t, 16> powers{1};
    for (size_t index = 1; index < powers.size(); ++index) powers[index] = 10 * powers[index - 1];
    return powers;
  }();
  const std::string_view text = item.value();
  const std::optional<int64_t> step = to_exact_integer(operands.number);
  const std::optional<int64_t> old = parse_integer(text);
  if (!step || !old || text.size() >= kPowersOfTen.size()) return false;
  const int64_t sum = *old + *step;
  if (sum < kPowersOfTen[text.size() - 1] || sum >= kPowersOfTen[text.size()]) return false;
  operands.result = static_cast<double>(sum);
  char* const digits = item.assign_uninitialised(partition::Type::string, text.size(), item.deadline_ms());
  auto rest = static_cast<uint64_t>(sum);
  for (char* digit = digits + text.size(); digit != digits; rest /= 10) *--digit = static_cast<char>('0' + rest % 10);
  return true;
}

[[gnu::always_inline]] inline Outcome increment(compat::Call& call, Operands& operands) {
  partition::Item item = call.keyspace.write(call.database, call.key(1));
  const bool is_new = !item;
  if (is_new && !operands.has_initial) return not_found;
  const uint64_t annotation = is_new ? 0 : item.entry().annotation();
  if (item && (item.type() != partition::Type::string || annotation >= kStaysText)) return not_a_number;
  const int64_t deadline = is_new ? deadline_ms(call, operands) : item.deadline_ms();
  if (is_new || annotation != 0 || !add_to_counter(item, operands)) {
    double number = operands.initial;
    if (item && !read_number(item.value(), number)) return not_a_number;
    operands.result = number + operands.number;
    assign(item, NumberText(operands.result).view(), deadline, annotation);
  }
  call.notify(item, compat::kEventString, "incrby");
  if (is_new && deadline != partition::kNoDeadline) call.notify(item, compat::kEventGeneric, "expire");
  return done;
}

// As in nginx, these two also see a key that has expired but is still held.
inline Outcome time_to_live(compat::Call& call, Operands& operands) {
  const partition::Item item = held_item(call);
  const int64_t deadline = item.deadline_ms();
  operands.result = deadline == partition::kNoDeadline ? 0 : static_cast<double>(deadline - call.now_ms());
  return item ? done : not_found;
}

inline Outcome expire(compat::Call& call, Operands& operands) {
  partition::Item item = held_item(call);
  if (!item) return not_found;
  const int64_t deadline = deadline_ms(call, operands);
  if (deadline == partition::kNoDeadline) {
    compat::persist_key(call, item);
  } else {
    compat::expire_key(call, item, deadline);
  }
  return done;
}

}  // namespace shmdis::client

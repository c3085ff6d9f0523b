#include <cmath>

#include "partition/values/hash_value.h"
#include "redis-compat/arguments/sample_options.h"
#include "redis-compat/arguments/scan_options.h"
#include "redis-compat/changed_fields.h"
#include "resp/reals.h"

namespace shmdis::compat {
namespace {

using partition::Element;
using partition::HashValue;

size_t set_fields(Call& call) {
  if (call.size() % 2 != 0) call.fail_arity();
  Item item = call.write(1, Type::hash);
  const Words names_and_values = call.words.subspan(2);
  const size_t added = HashValue(item).set_all(names_and_values);
  ChangedFields changed(call);
  changed.add_names_of(names_and_values);
  changed.notify(item, "hset");
  return added;
}

void hset(Call& call) { call.reply.integer(static_cast<int64_t>(set_fields(call))); }

void hmset(Call& call) {
  set_fields(call);
  call.reply.ok();
}

void hsetnx(Call& call) {
  Item item = call.write(1, Type::hash);
  const bool added = HashValue(item).add({call[2], call[3]});
  if (added) call.notify(item, kEventHash, "hset", call.words.subspan(2, 1));
  call.reply.integer(added ? 1 : 0);
}

void reply_values(Call& call, Item& item) {
  const HashValue hash(item);
  for (const std::string_view name : call.words.subspan(2)) {
    const std::optional<Element> field = hash.find(name);
    field ? call.reply.bulk(field->value) : call.reply.null();
  }
}

void hget(Call& call) {
  Item item = call.read(1, Type::hash);
  reply_values(call, item);
}

void hmget(Call& call) {
  Item item = call.read(1, Type::hash);
  call.reply.array(call.size() - 2);
  reply_values(call, item);
}

void hexists(Call& call) {
  Item item = call.read(1, Type::hash);
  call.reply.integer(HashValue(item).contains(call[2]) ? 1 : 0);
}

void hstrlen(Call& call) {
  Item item = call.read(1, Type::hash);
  call.reply.integer(static_cast<int64_t>(HashValue(item).find(call[2]).value_or(Element{}).value.size()));
}

void hlen(Call& call) {
  Item item = call.read(1, Type::hash);
  call.reply.integer(static_cast<int64_t>(HashValue(item).size()));
}

void hdel(Call& call) {
  Item item = call.write(1, Type::hash);
  HashValue hash(item);
  ChangedFields erased(call);
  for (const std::string_view name : call.words.subspan(2)) {
    if (hash.erase(name)) erased.add(name);
  }
  erased.notify(item, "hdel");
  call.reply.integer(static_cast<int64_t>(erased.count()));
}

// Gives a field the value that `change` makes of its old one, or of "0". The field keeps its deadline.
template <class Change>
void change_number(Call& call, const Change& change) {
  Item item = call.write(1, Type::hash);
  HashValue hash(item);
  const Element old = hash.find(call[2]).value_or(Element{.value = "0"});
  hash.set({call[2], change(old.value), old.deadline_ms});
  call.notify(item, kEventHash, call.command.name, call.words.subspan(2, 1));
}

void hincrby(Call& call) {
  const int64_t increment = to_integer(call[3]);
  int64_t sum = 0;
  partition::Digits digits;
  change_number(call, [&](std::string_view value) {
    if (__builtin_add_overflow(to_integer(value, "ERR hash value is not an integer"), increment, &sum)) {
      fail("ERR increment or decrement would overflow");
    }
    return digits.spell(sum);
  });
  call.reply.integer(sum);
}

void hincrbyfloat(Call& call) {
  const long double increment = to_long_double(call[3]);
  if (!std::isfinite(increment)) fail("ERR value is NaN or Infinity");
  std::string text;
  change_number(call, [&](std::string_view value) -> std::string_view {
    const long double sum = to_long_double(value, "ERR hash value is not a float") + increment;
    if (!std::isfinite(sum)) fail("ERR increment would produce NaN or Infinity");
    return text = resp::format_long_double(sum);
  });
  call.reply.bulk(text);
}

template <bool kNames, bool kValues>
void list_fields(Call& call) {
  Item item = call.read(1, Type::hash);
  const HashValue hash(item);
  resp::Writer& reply = call.reply;
  (kNames && kValues) ? reply.map(hash.size()) : reply.array(hash.size());
  hash.for_each([&](const Element& field) {
    if constexpr (kNames) reply.bulk(field.name);
    if constexpr (kValues) reply.bulk(field.value);
  });
}

void hrandfield(Call& call) {
  if (call.size() == 2) {
    Item item = call.read(1, Type::hash);
    if (!item) return call.reply.null();
    return HashValue(item).draw(1, [&](const Element& field) { call.reply.bulk(field.name); });
  }
  const SampleOptions options = SampleOptions::parse(call, "withvalues");
  Item item = call.read(1, Type::hash);
  const HashValue hash(item);
  const SampleReply reply(call, options, hash.size());
  const auto add = [&](const Element& field) {
    reply.add(field.name);
    if (options.pairs) call.reply.bulk(field.value);
  };
  options.repeats ? hash.draw(reply.count(), add) : hash.sample(reply.count(), add);
}

void hscan(Call& call) {
  const uint64_t cursor = to_cursor(call[2]);
  Item item = call.read(1, Type::hash);
  const ScanOptions options = item ? ScanOptions::parse(call.options(3), Type::hash) : ScanOptions{};
  ScanReply reply(call.reply);
  reply.finish(HashValue(item).scan(cursor, options.count, [&](const Element& field) {
    if (!options.matches(field.name)) return;
    reply.add(field.name);
    if (!options.names_only) reply.add(field.value);
  }));
}

// clang-format off
constexpr CommandRow kHashRows[] = {
    {"hset", hset, -4, kWrite | kDenyOom | kFast, {key_at(1, kRW | kUpdate)},
     "key field value [field value ...]", "Sets fields of a hash and counts the new ones."},
    {"hmset", hmset, -4, kWrite | kDenyOom | kFast, {key_at(1, kRW | kUpdate)},
     "key field value [field value ...]", "Sets fields of a hash."},
    {"hsetnx", hsetnx, 4, kWrite | kDenyOom | kFast, {key_at(1, kRW | kInsert)},
     "key field value", "Adds a field to a hash unless it is there."},
    {"hget", hget, 3, kReadOnly | kFast, {key_at(1, kRO | kAccess)},
     "key field", "Gets a field's value."},
    {"hmget", hmget, -3, kReadOnly | kFast, {key_at(1, kRO | kAccess)},
     "key field [field ...]", "Gets the values of several fields."},
    {"hexists", hexists, 3, kReadOnly | kFast, {key_at(1, kRO)},
     "key field", "Tells whether a hash has a field."},
    {"hstrlen", hstrlen, 3, kReadOnly | kFast, {key_at(1, kRO)},
     "key field", "Counts the bytes of a field's value."},
    {"hlen", hlen, 2, kReadOnly | kFast, {key_at(1, kRO)},
     "key", "Counts a hash's fields."},
    {"hdel", hdel, -3, kWrite | kFast, {key_at(1, kRW | kDelete)},
     "key field [field ...]", "Removes fields from a hash."},
    {"hincrby", hincrby, 4, kWrite | kDenyOom | kFast, {key_at(1, kRW | kAccess | kUpdate)},
     "key field increment", "Adds an integer to a field's value."},
    {"hincrbyfloat", hincrbyfloat, 4, kWrite | kDenyOom | kFast, {key_at(1, kRW | kAccess | kUpdate)},
     "key field increment", "Adds a real number to a field's value."},
    {"hgetall", list_fields<true, true>, 2, kReadOnly, {key_at(1, kRO | kAccess)},
     "key", "Lists a hash's fields with their values."},
    {"hkeys", list_fields<true, false>, 2, kReadOnly, {key_at(1, kRO | kAccess)},
     "key", "Lists a hash's fields."},
    {"hvals", list_fields<false, true>, 2, kReadOnly, {key_at(1, kRO | kAccess)},
     "key", "Lists a hash's values."},
    {"hrandfield", hrandfield, -2, kReadOnly, {key_at(1, kRO | kAccess)},
     "key [count [WITHVALUES]]", "Picks fields of a hash at random."},
    {"hscan", hscan, -3, kReadOnly, {key_at(1, kRO | kAccess)},
     "key cursor [MATCH pattern] [COUNT count] [NOVALUES]", "Walks a hash a few fields at a time."},
};
// clang-format on

}  // namespace

Family hash_commands() { return {Group::hash, kHashRows}; }

}  // namespace shmdis::compat

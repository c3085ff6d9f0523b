#include "partition/values/set_algebra.h"
#include "partition/values/set_value.h"
#include "redis-compat/arguments/sample_options.h"
#include "redis-compat/arguments/scan_options.h"
#include "redis-compat/working_space.h"

namespace shmdis::compat {
namespace {

using partition::Element;
using partition::SetValue;
using SetOperation = void(std::span<Item>, partition::NameVisitor);

void sadd(Call& call) {
  Item item = call.write(1, Type::set);
  const size_t added = SetValue(item).add_all(call.words.subspan(2));
  if (added > 0) call.notify(item, kEventSet, "sadd");
  call.reply.integer(static_cast<int64_t>(added));
}

void srem(Call& call) {
  Item item = call.write(1, Type::set);
  SetValue set(item);
  int64_t erased = 0;
  for (const std::string_view member : call.words.subspan(2)) erased += set.erase(member) ? 1 : 0;
  if (erased > 0) call.notify_removal(item, kEventSet, "srem");
  call.reply.integer(erased);
}

void smove(Call& call) {
  Item source = call.write(1);
  Item destination = call.write(2);
  if (!source) return call.reply.integer(0);
  Call::checked(source, Type::set);
  Call::checked(destination, Type::set);
  if (source.is_same_key(destination)) return call.reply.integer(SetValue(source).contains(call[3]) ? 1 : 0);
  if (!SetValue(source).erase(call[3])) return call.reply.integer(0);
  call.notify_removal(source, kEventSet, "srem");
  if (SetValue(destination).add(call[3])) call.notify(destination, kEventSet, "sadd");
  call.reply.integer(1);
}

void sismember(Call& call) {
  Item item = call.read(1, Type::set);
  call.reply.integer(SetValue(item).contains(call[2]) ? 1 : 0);
}

void smismember(Call& call) {
  Item item = call.read(1, Type::set);
  const SetValue set(item);
  call.reply.array(call.size() - 2);
  for (const std::string_view member : call.words.subspan(2)) call.reply.integer(set.contains(member) ? 1 : 0);
}

void scard(Call& call) {
  Item item = call.read(1, Type::set);
  call.reply.integer(static_cast<int64_t>(SetValue(item).size()));
}

void smembers(Call& call) {
  Item item = call.read(1, Type::set);
  const SetValue set(item);
  resp::Writer& reply = call.reply;
  reply.set(set.size());
  set.for_each([&](std::string_view member) { reply.bulk(member); });
}

void spop(Call& call) {
  if (call.size() > 3) fail(kSyntaxError);
  const bool counted = call.size() == 3;
  const size_t wanted = counted ? static_cast<size_t>(to_count(call[2])) : 1;
  Item item = call.write(1, Type::set);
  SetValue set(item);
  const size_t count = std::min(wanted, set.size());
  if (counted) call.reply.set(count);
  if (count == 0) return counted ? void() : call.reply.null();
  set.pop(count, [&](std::string_view member) { call.reply.bulk(member); });
  call.notify_removal(item, kEventSet, "spop");
}

void srandmember(Call& call) {
  if (call.size() == 2) {
    Item item = call.read(1, Type::set);
    if (!item) return call.reply.null();
    return SetValue(item).draw(1, [&](const Element& member) { call.reply.bulk(member.name); });
  }
  const SampleOptions options = SampleOptions::parse(call, {});
  Item item = call.read(1, Type::set);
  const SetValue set(item);
  const SampleReply reply(call, options, set.size());
  const auto add = [&](const Element& member) { reply.add(member.name); };
  options.repeats ? set.draw(reply.count(), add) : set.sample(reply.count(), add);
}

void sscan(Call& call) {
  const uint64_t cursor = to_cursor(call[2]);
  Item item = call.read(1, Type::set);
  const ScanOptions options = item ? ScanOptions::parse(call.options(3), Type::set) : ScanOptions{};
  ScanReply reply(call.reply);
  reply.finish(SetValue(item).scan(cursor, options.count, [&](const Element& member) {
    if (options.matches(member.name)) reply.add(member.name);
  }));
}

std::vector<Item> read_sets(const Call& call, size_t first, size_t end) {
  std::vector<Item> sets;
  sets.reserve(end - first);
  for (size_t index = first; index < end; ++index) sets.push_back(call.read(index, Type::set));
  return sets;
}

// A union may index all the members, and a difference those that the first set shares with the others.
template <SetOperation kOperation>
size_t index_bytes(std::span<Item> sets) {
  if (kOperation == partition::intersect) return 0;
  const auto bytes_for = [](Item& set) { return WorkingSpace::bytes_to_copy(set, SetValue(set).size()); };
  const size_t first_bytes = bytes_for(sets.front());
  size_t others_bytes = 0;
  for (Item& set : sets.subspan(1)) others_bytes += bytes_for(set);
  return kOperation == partition::unite ? first_bytes + others_bytes : std::min(first_bytes, others_bytes);
}

template <SetOperation kOperation>
void combine(Call& call) {
  std::vector<Item> sets = read_sets(call, 1, call.size());
  WorkingSpace(call.engine).take(index_bytes<kOperation>(sets));
  resp::Writer& reply = call.reply;
  const resp::Writer::Deferred start = reply.defer();
  size_t count = 0;
  kOperation(sets, [&](std::string_view member) {
    reply.bulk(member);
    ++count;
  });
  reply.finish_set(start, count);
}

template <SetOperation kOperation>
void combine_and_store(Call& call) {
  std::vector<Item> sets = read_sets(call, 2, call.size());
  WorkingSpace space(call.engine);
  space.take(index_bytes<kOperation>(sets));
  partition::MemberCopies copies;
  std::vector<std::string_view> members;
  kOperation(sets, [&](std::string_view member) {
    space.take(WorkingSpace::kBytesPerElement + member.size());
    members.push_back(copies.keep(member));
  });
  Item destination = call.write(1);
  if (!members.empty()) {
    call.notify_replacement(destination, Type::set);
    SetValue(destination).assign(members);
    call.notify(destination, kEventSet, call.command.name);
  } else {
    call.remove(destination);
  }
  call.reply.integer(static_cast<int64_t>(members.size()));
}

void sintercard(Call& call) {
  const auto key_count =
      static_cast<size_t>(to_integer_in(call[1], 1, INT64_MAX, "ERR numkeys should be greater than 0"));
  if (key_count > call.size() - 2) fail("ERR Number of keys can't be greater than number of args");
  size_t limit = 0;
  for (Options options = call.options(2 + key_count); options;) {
    if (!options.take("limit", 1)) fail(kSyntaxError);
    limit = static_cast<size_t>(to_count(options.next(), "ERR LIMIT can't be negative"));
  }
  std::vector<Item> sets = read_sets(call, 2, 2 + key_count);
  call.reply.integer(static_cast<int64_t>(partition::count_common(sets, limit == 0 ? SIZE_MAX : limit)));
}

constexpr std::array<KeySpec, 3> kStoreKeys = {key_at(1, kOW | kUpdate), keys_from(2, kRO | kAccess)};

// clang-format off
constexpr CommandRow kSetRows[] = {
    {"sadd", sadd, -3, kWrite | kDenyOom | kFast, {key_at(1, kRW | kInsert)},
     "key member [member ...]", "Adds members to a set."},
    {"srem", srem, -3, kWrite | kFast, {key_at(1, kRW | kDelete)},
     "key member [member ...]", "Removes members from a set."},
    {"smove", smove, 4, kWrite | kFast, {key_at(1, kRW | kAccess | kDelete), key_at(2, kRW | kInsert)},
     "source destination member", "Takes a member out of one set and puts it in another."},
    {"sismember", sismember, 3, kReadOnly | kFast, {key_at(1, kRO)},
     "key member", "Tells whether a set has a member."},
    {"smismember", smismember, -3, kReadOnly | kFast, {key_at(1, kRO | kAccess)},
     "key member [member ...]", "Tells which of several members a set has."},
    {"scard", scard, 2, kReadOnly | kFast, {key_at(1, kRO)},
     "key", "Counts a set's members."},
    {"smembers", smembers, 2, kReadOnly, {key_at(1, kRO | kAccess)},
     "key", "Lists a set's members."},
    {"spop", spop, -2, kWrite | kFast, {key_at(1, kRW | kAccess | kDelete)},
     "key [count]", "Takes members out of a set at random."},
    {"srandmember", srandmember, -2, kReadOnly, {key_at(1, kRO | kAccess)},
     "key [count]", "Picks members of a set at random."},
    {"sscan", sscan, -3, kReadOnly, {key_at(1, kRO | kAccess)},
     "key cursor [MATCH pattern] [COUNT count]", "Walks a set a few members at a time."},
    {"sinter", combine<partition::intersect>, -2, kReadOnly, {keys_from(1, kRO | kAccess)},
     "key [key ...]", "Lists the members that are in all of the sets."},
    {"sunion", combine<partition::unite>, -2, kReadOnly, {keys_from(1, kRO | kAccess)},
     "key [key ...]", "Lists the members that are in any of the sets."},
    {"sdiff", combine<partition::subtract>, -2, kReadOnly, {keys_from(1, kRO | kAccess)},
     "key [key ...]", "Lists the members that only the first set has."},
    {"sinterstore", combine_and_store<partition::intersect>, -3, kWrite | kDenyOom, kStoreKeys,
     "destination key [key ...]", "Makes a set of the members that are in all of the sets."},
    {"sunionstore", combine_and_store<partition::unite>, -3, kWrite | kDenyOom, kStoreKeys,
     "destination key [key ...]", "Makes a set of the members that are in any of the sets."},
    {"sdiffstore", combine_and_store<partition::subtract>, -3, kWrite | kDenyOom, kStoreKeys,
     "destination key [key ...]", "Makes a set of the members that only the first set has."},
    {"sintercard", sintercard, -3, kReadOnly, {keys_counted_at(1, kRO | kAccess)},
     "numkeys key [key ...] [LIMIT limit]", "Counts the members that are in all of the sets."},
};
// clang-format on

}  // namespace

Family set_commands() { return {Group::set, kSetRows}; }

}  // namespace shmdis::compat

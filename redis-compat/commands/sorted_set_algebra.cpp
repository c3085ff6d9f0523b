// The commands that combine several sorted sets.
#include "partition/values/sorted_set_algebra.h"

#include "partition/values/set_value.h"
#include "redis-compat/commands/sorted_set.h"
#include "redis-compat/working_space.h"

namespace shmdis::compat {
namespace {

using partition::Aggregate;
using partition::SortedSetAlgebra;
using partition::WeightedItem;

enum class Operation : uint8_t { unite, intersect, subtract };

// The keys that are counted at this index of the words.
std::vector<WeightedItem> read_operands(Call& call, size_t count_index) {
  const int64_t count = to_integer(call[count_index]);
  if (count < 1) fail("ERR at least 1 input key is needed for '{}' command", call.command.name);
  if (static_cast<size_t>(count) >= call.size() - count_index) fail(kSyntaxError);
  std::vector<WeightedItem> operands;
  operands.reserve(static_cast<size_t>(count));
  for (size_t index = count_index + 1; index <= count_index + static_cast<size_t>(count); ++index) {
    const Item item = call.read(index);
    if (item && item.type() != Type::zset && item.type() != Type::set) fail(kWrongType);
    operands.push_back({item});
  }
  return operands;
}

Aggregate take_aggregate(Options& options) {
  if (options.take("sum")) return Aggregate::sum;
  if (options.take("min")) return Aggregate::min;
  if (options.take("max")) return Aggregate::max;
  if (options.take("count")) return Aggregate::count;
  fail(kSyntaxError);
}

size_t bytes_to_copy(Item& item) {
  const bool is_plain = item && item.type() == Type::set;
  return WorkingSpace::bytes_to_copy(item, is_plain ? partition::SetValue(item).size() : SortedSetValue(item).size());
}

// The most that the result can take.
size_t result_bytes(std::span<WeightedItem> operands, Operation operation) {
  size_t size_bytes = bytes_to_copy(operands.front().item);
  for (WeightedItem& other : operands.subspan(1)) {
    if (operation == Operation::unite) size_bytes += bytes_to_copy(other.item);
    if (operation == Operation::intersect) size_bytes = std::min(size_bytes, bytes_to_copy(other.item));
  }
  return size_bytes;
}

void combine(Call& call, Operation operation) {
  const bool stores = (call.command.flags & kWrite) != 0;
  const size_t count_index = stores ? 2 : 1;
  std::vector<WeightedItem> operands = read_operands(call, count_index);
  Aggregate aggregate = Aggregate::sum;
  bool with_scores = false;
  for (Options options = call.options(count_index + 1 + operands.size()); options;) {
    if (operation != Operation::subtract && options.take("weights", operands.size())) {
      for (WeightedItem& each : operands) each.weight = to_double(options.next(), "ERR weight value is not a float");
    } else if (operation != Operation::subtract && options.take("aggregate", 1)) {
      aggregate = take_aggregate(options);
    } else if (!stores && options.take("withscores")) {
      with_scores = true;
    } else {
      fail(kSyntaxError);
    }
  }

  WorkingSpace(call.engine).take(result_bytes(operands, operation));
  SortedSetAlgebra algebra;
  const SortedSetAlgebra::Result result = operation == Operation::unite       ? algebra.unite(operands, aggregate)
                                          : operation == Operation::intersect ? algebra.intersect(operands, aggregate)
                                                                              : algebra.subtract(operands);
  if (stores) return store_elements(call, 1, result, call.command.name);
  const ElementsReply reply(call.reply, result.size(), with_scores);
  for (const ScoredMember& element : result) reply(element.member, element.score);
}

void zunion(Call& call) { combine(call, Operation::unite); }
void zinter(Call& call) { combine(call, Operation::intersect); }
void zdiff(Call& call) { combine(call, Operation::subtract); }

void zintercard(Call& call) {
  std::vector<WeightedItem> operands = read_operands(call, 1);
  size_t limit = 0;
  for (Options options = call.options(2 + operands.size()); options;) {
    if (!options.take("limit", 1)) fail(kSyntaxError);
    limit = to_count(options.next(), "ERR LIMIT can't be negative");
  }
  call.reply.integer(static_cast<int64_t>(SortedSetAlgebra::count_common(operands, limit != 0 ? limit : SIZE_MAX)));
}

constexpr std::array<KeySpec, 3> kReadKeys = {keys_counted_at(1, kRO | kAccess)};
constexpr std::array<KeySpec, 3> kCountedStoreKeys = {key_at(1, kOW | kUpdate), keys_counted_at(2, kRO | kAccess)};

// clang-format off
constexpr CommandRow kSortedSetAlgebraRows[] = {
    {"zunion", zunion, -3, kReadOnly, kReadKeys,
     "numkeys key [key ...] [WEIGHTS weight [weight ...]] [AGGREGATE <SUM | MIN | MAX | COUNT>] [WITHSCORES]",
     "Lists the members that are in any of the sorted sets."},
    {"zunionstore", zunion, -4, kWrite | kDenyOom, kCountedStoreKeys,
     "destination numkeys key [key ...] [WEIGHTS weight [weight ...]] [AGGREGATE <SUM | MIN | MAX | COUNT>]",
     "Saves the members that are in any of the sorted sets."},
    {"zinter", zinter, -3, kReadOnly, kReadKeys,
     "numkeys key [key ...] [WEIGHTS weight [weight ...]] [AGGREGATE <SUM | MIN | MAX | COUNT>] [WITHSCORES]",
     "Lists the members that are in all of the sorted sets."},
    {"zinterstore", zinter, -4, kWrite | kDenyOom, kCountedStoreKeys,
     "destination numkeys key [key ...] [WEIGHTS weight [weight ...]] [AGGREGATE <SUM | MIN | MAX | COUNT>]",
     "Saves the members that are in all of the sorted sets."},
    {"zintercard", zintercard, -3, kReadOnly, kReadKeys,
     "numkeys key [key ...] [LIMIT limit]", "Counts the members that are in all of the sorted sets."},
    {"zdiff", zdiff, -3, kReadOnly, kReadKeys,
     "numkeys key [key ...] [WITHSCORES]", "Lists the members that only the first sorted set has."},
    {"zdiffstore", zdiff, -4, kWrite | kDenyOom, kCountedStoreKeys,
     "destination numkeys key [key ...]", "Saves the members that only the first sorted set has."},
};
// clang-format on

}  // namespace

Family sorted_set_algebra_commands() { return {Group::sorted_set, kSortedSetAlgebraRows}; }

}  // namespace shmdis::compat

#include "partition/values/hyperloglog.h"

#include "redis-compat/call.h"
#include "redis-compat/settings.h"

namespace shmdis::compat {
namespace {

using partition::HyperLogLog;
using partition::Registers;

constexpr std::string_view kCorrupt = "INVALIDOBJ Corrupted HLL object detected";

HyperLogLog sketch_of(const Call& call, Item& item) {
  if (item && !HyperLogLog::is_sketch(item.value())) fail("WRONGTYPE Key is not a valid HyperLogLog string value.");
  return {item, call.settings().hll_sparse_max_bytes};
}

// Merges the sketches at all the command's keys. Returns whether any of them is dense.
bool merge_all(const Call& call, Registers& registers) {
  bool any_dense = false;
  for (size_t index = 1; index < call.size(); ++index) {
    Item item = call.read(index, Type::string);
    const HyperLogLog sketch = sketch_of(call, item);
    if (!sketch.merge_into(registers)) fail(kCorrupt);
    any_dense = any_dense || sketch.is_dense();
  }
  return any_dense;
}

void pfadd(Call& call) {
  Item item = call.write(1, Type::string);
  const HyperLogLog::Outcome outcome = sketch_of(call, item).add(call.words.subspan(2));
  if (outcome == HyperLogLog::Outcome::corrupt) fail(kCorrupt);
  if (outcome == HyperLogLog::Outcome::unchanged) return call.reply.integer(0);
  call.notify(item, kEventString, "pfadd");
  call.reply.integer(1);
}

void pfcount(Call& call) {
  if (call.size() > 2) {
    Registers registers{};
    merge_all(call, registers);
    return call.reply.integer(static_cast<int64_t>(registers.estimate()));
  }
  Item item = call.read(1, Type::string);
  const auto count = sketch_of(call, item).count();
  if (!count) fail(kCorrupt);
  call.reply.integer(static_cast<int64_t>(*count));
}

void pfmerge(Call& call) {
  Registers registers{};
  const bool any_dense = merge_all(call, registers);
  Item item = call.write(1);
  sketch_of(call, item).assign(registers, any_dense);
  call.notify(item, kEventString, "pfadd");
  call.reply.ok();
}

// clang-format off
constexpr CommandRow kRows[] = {
    {"pfadd", pfadd, -2, kWrite | kDenyOom | kFast, {key_at(1, kRW | kInsert)},
     "key [element [element ...]]", "Adds elements to a HyperLogLog."},
    {"pfcount", pfcount, -2, kReadOnly | kMayWrite, {keys_from(1, kRW | kAccess)},
     "key [key ...]", "Estimates how many distinct elements some HyperLogLogs have between them."},
    {"pfmerge", pfmerge, -2, kWrite | kDenyOom, {key_at(1, kRW | kAccess | kInsert), keys_from(2, kRO | kAccess)},
     "destkey [sourcekey [sourcekey ...]]", "Adds the elements of some HyperLogLogs to another."},
};
// clang-format on

}  // namespace

Family hyperloglog_commands() { return {Group::hyperloglog, kRows}; }

}  // namespace shmdis::compat

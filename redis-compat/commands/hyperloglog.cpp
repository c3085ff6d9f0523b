#include "partition/values/hyperloglog.h"

#include "redis-compat/call.h"
#include "redis-compat/config/settings.h"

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

void pfdebug(Call& call) {
  Item item = call.write(2, Type::string);
  if (!item) fail("ERR The specified key does not exist");
  HyperLogLog sketch = sketch_of(call, item);
  const bool was_dense = sketch.is_dense();
  if (is_word(call[1], "encoding")) return call.reply.simple(was_dense ? "dense" : "sparse");
  if (is_word(call[1], "decode")) {
    if (was_dense) fail("ERR HLL encoding is not sparse");
    const std::optional<std::string> runs = sketch.describe_runs();
    if (!runs) fail(kCorrupt);
    return call.reply.bulk(*runs);
  }
  const bool lists = is_word(call[1], "getreg");
  if (!lists && !is_word(call[1], "todense")) fail("ERR Unknown PFDEBUG subcommand '{}'", excerpt(call[1]));
  Registers registers{};
  if (!sketch.merge_into(registers)) fail(kCorrupt);
  if (!was_dense) sketch.make_dense(registers);
  if (!lists) return call.reply.integer(was_dense ? 0 : 1);
  call.reply.array(registers.size());
  for (const uint8_t rank : registers) call.reply.integer(rank);
}

void pfselftest(Call& call) {
  constexpr int64_t kMostElements = 1'000'000;
  constexpr int64_t kErrorDivisor = 20;  // about six standard errors
  Registers registers{};
  int64_t added = 0;
  for (int64_t count = 1; count <= kMostElements; count *= 10) {
    while (added < count) registers.add(IntegerText(added++).view());
    const int64_t error = std::abs(static_cast<int64_t>(registers.estimate()) - count);
    if (error > count / kErrorDivisor) fail("ERR TESTFAILED Too big error. card:{} abserr:{}", count, error);
  }
  call.reply.ok();
}

// clang-format off
constexpr CommandRow kHyperloglogRows[] = {
    {"pfadd", pfadd, -2, kWrite | kDenyOom | kFast, {key_at(1, kRW | kInsert)},
     "key [element [element ...]]", "Adds elements to a HyperLogLog."},
    {"pfcount", pfcount, -2, kReadOnly | kMayWrite, {keys_from(1, kRW | kAccess)},
     "key [key ...]", "Estimates how many distinct elements some HyperLogLogs have between them."},
    {"pfmerge", pfmerge, -2, kWrite | kDenyOom, {key_at(1, kRW | kAccess | kInsert), keys_from(2, kRO | kAccess)},
     "destkey [sourcekey [sourcekey ...]]", "Adds the elements of some HyperLogLogs to another."},
    {"pfdebug", pfdebug, 3, kWrite | kDenyOom | kAdmin, {key_at(2, kRW | kAccess)},
     "<GETREG | DECODE | ENCODING | TODENSE> key", "Shows a HyperLogLog's registers or form, or makes it dense."},
    {"pfselftest", pfselftest, 1, kAdmin, {},
     "", "Checks the HyperLogLog estimator against known counts."},
};
// clang-format on

}  // namespace

Family hyperloglog_commands() { return {Group::hyperloglog, kHyperloglogRows}; }

}  // namespace shmdis::compat

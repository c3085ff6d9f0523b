// The partitions of the selected database.
#include "partition/dictionaries.h"
#include "partition/repartition.h"
#include "partition/scan.h"
#include "redis-compat/arguments/scan_options.h"
#include "redis-compat/dictionaries.h"

namespace shmdis::compat {
namespace {

using partition::Routing;

constexpr int64_t kProgressCheckMs = 5;

// It holds until the transaction ends.
const Routing& routing_of(const Call& call) {
  call.keyspace.lock(call.database, *call.database.begin());
  return call.database.layout->routing;
}

uint32_t lock_partition(const Call& call) {
  const int64_t index = to_integer(call[1]);
  if (index < 0 || index >= routing_of(call).partition_count()) fail("ERR partition index is out of range");
  call.keyspace.lock(call.database.partitions[index]);
  return static_cast<uint32_t>(index);
}

void of(Call& call) {
  call.keyspace.refresh(call.database);
  call.reply.integer(call.database.partition_index(call.key(1)));
}

void partition_list(Call& call) {
  call.keyspace.lock(call.database);
  const partition::DictionaryFigures figures = partition::figures_of(call.keyspace, call.database);
  call.reply.array(figures.partitions.size());
  for (int64_t index = 0; const auto& [keys, size_bytes] : figures.partitions) {
    call.reply.map(3);
    call.reply.field("partition", index++);
    call.reply.field("keys", static_cast<int64_t>(keys));
    call.reply.field("bytes", static_cast<int64_t>(size_bytes));
  }
}

void partition_info(Call& call) {
  const Routing& routing = routing_of(call);
  call.reply.map(3);
  call.reply.field("partitions", routing.partition_count());
  call.reply.field("repartitioning", call.database.moving() ? 1 : 0);
  call.reply.bulk("ranges");
  routing.has_table() ? call.reply.bulk(routing.json()) : call.reply.null();
}

// The housekeepers move the keys. The client waits for them, and its command is run again now and then to look.
void repartition(Call& call, FunctionRef<Routing(const Routing&)> goal_from) {
  Options options = call.options(2);
  const bool waits = !options.take("async");
  if (options) fail(kSyntaxError);
  if (call.caller != Call::Caller::waker) {
    fail_if_refused([&] {
      partition::lock_for_change(call.keyspace, call.database);
      partition::start_repartitioning(call.keyspace, call.database, goal_from(routing_of(call)));
    });
  }
  call.keyspace.refresh(call.database);
  const Wait wait{.deadline_ms = kNoDeadline, .retry_ms = call.now_ms() + kProgressCheckMs};
  if (!waits || !call.database.moving() || !call.block(wait)) call.reply.ok();
}

void partition_resize(Call& call) {
  const auto count = static_cast<uint32_t>(to_integer_in(call[1], 1, partition::kMostPartitions));
  repartition(call, [&](const Routing& routing) { return routing.resized(count); });
}

void ranges(Call& call) {
  repartition(call, [&](const Routing& routing) { return Routing::from_json(call[1], routing.partition_count()); });
}

void partition_scan(Call& call) {
  const uint64_t cursor = to_cursor(call[2]);
  const ScanOptions options = ScanOptions::parse(call.options(3), std::nullopt);
  const uint32_t index = lock_partition(call);
  ScanReply reply(call.reply);
  reply.finish(partition::scan_partition(call.keyspace, call.database, index, cursor, options.count,
                                         [&](const partition::Entry& entry) {
                                           if (options.wants(entry)) reply.add(entry.key());
                                         }));
}

void flush(Call& call) {
  partition::flush_partition(call.keyspace, call.database, lock_partition(call));
  call.reply.ok();
}

// clang-format off
constexpr CommandRow kPartitionRows[] = {
    {"partition.of", of, 2, kFast, {},
     "key", "Tells which partition a key belongs in."},
    {"partition.list", partition_list, 1, kReadOnly, {},
     "", "Gives each partition's keys and bytes."},
    {"partition.info", partition_info, 1, 0, {},
     "", "Gives the number of partitions and the range table, and tells whether keys are still moving."},
    {"partition.resize", partition_resize, -2, kAdmin | kNoScript | kBlocking, {},
     "count [ASYNC]", "Changes the number of partitions while serving."},
    {"partition.ranges", ranges, -2, kAdmin | kNoScript | kBlocking, {},
     "json [ASYNC]", "Changes the range table while serving."},
    {"partition.scan", partition_scan, -3, kReadOnly, {},
     "partition cursor [MATCH pattern] [COUNT count] [TYPE type]", "Lists one partition's keys a few at a time."},
    {"partition.flush", flush, 2, kWrite | kDangerous, {},
     "partition", "Empties one partition."},
};
// clang-format on

}  // namespace

Family partition_commands() { return {Group::server, kPartitionRows}; }

}  // namespace shmdis::compat

// Commands for whole databases.
#include "partition/scan.h"
#include "partition/snapshot.h"
#include "redis-compat/arguments/flush_mode.h"
#include "redis-compat/dictionaries.h"
#include "redis-compat/saving.h"

namespace shmdis::compat {
namespace {

void dbsize(Call& call) {
  call.reply.integer(static_cast<int64_t>(partition::count_keys(call.keyspace, call.database)));
}

void flushdb(Call& call) {
  check_flush_mode(call.options(1));
  call.keyspace.flush(call.database);
  call.reply.ok();
}

void flushall(Call& call) {
  check_flush_mode(call.options(1));
  shm::Transaction& transaction = call.keyspace.transaction();
  transaction.lock(transaction.control().root_lock);
  partition::cancel_snapshot(call.keyspace.catalog());
  for (const partition::Database* database : call.keyspace.databases()) call.keyspace.flush(*database);
  save_after_flush(call);
}

void swapdb(Call& call) {
  if (call.settings().cluster_enabled) fail("ERR SWAPDB is not allowed in cluster mode");
  const int64_t first = to_database_index(call, call[1], "ERR invalid first DB index");
  const int64_t second = to_database_index(call, call[2], "ERR invalid second DB index");
  fail_if_refused([&] { call.keyspace.swap(call.database_numbered(first), call.database_numbered(second)); });
  call.reply.ok();
}

// clang-format off
constexpr CommandRow kDatabaseRows[] = {
    {"dbsize", dbsize, 1, kReadOnly | kFast, {}, "", "Counts the keys of the selected database."},
    {"flushdb", flushdb, -1, kWrite | kDangerous, {}, "[ASYNC | SYNC]", "Empties the selected database."},
    {"flushall", flushall, -1, kWrite | kDangerous, {}, "[ASYNC | SYNC]", "Empties every database."},
    {"swapdb", swapdb, 3, kWrite | kFast | kDangerous, {}, "index1 index2", "Exchanges the keys of two databases."},
};
// clang-format on

}  // namespace

Family database_commands() { return {Group::server, kDatabaseRows}; }

}  // namespace shmdis::compat

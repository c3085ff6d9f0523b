#include "redis-compat/call.h"
#include "redis-compat/scripting/library_store.h"

namespace shmdis::compat {
namespace {

void function_flush(Call& call) {
  Options options = call.options(2);
  if (!options.take("sync")) options.take("async");
  if (options) fail("ERR FUNCTION FLUSH only supports SYNC|ASYNC option");
  remove_all_libraries(call.keyspace);
  call.reply.ok();
}

// clang-format off
constexpr CommandRow kRows[] = {
    {"function|flush", function_flush, -2, kWrite | kNoScript, {}, "[ASYNC | SYNC]", "Deletes every library."},
};
// clang-format on

}  // namespace

Family function_commands() { return {Group::scripting, kRows}; }

}  // namespace shmdis::compat

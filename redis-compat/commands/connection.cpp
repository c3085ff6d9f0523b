#include "redis-compat/engine.h"

namespace shmdis::compat {
namespace {

void ping(Call& call) {
  if (call.size() > 2) call.fail_arity();
  if ((call.session.modes & kSubscribed) != 0 && !call.reply.resp3()) {
    call.reply.array(2);
    call.reply.bulk("pong");
    return call.reply.bulk(call.size() == 2 ? call[1] : "");
  }
  call.size() == 2 ? call.reply.bulk(call[1]) : call.reply.raw("+PONG\r\n");
}

void echo(Call& call) { call.reply.bulk(call[1]); }

void select(Call& call) {
  const partition::Database& database = call.database_numbered(to_integer_in(call[1], INT32_MIN, INT32_MAX));
  call.engine.effects().set(call.session.database, &database);
  call.reply.ok();
}

void quit(Call& call) {
  call.session.modes |= kClosing;
  call.reply.ok();
}

// clang-format off
constexpr CommandRow kRows[] = {
    {"ping", ping, -1, kFast | kWhileSubscribed, {},
     "[message]", "Answers PONG, or the message."},
    {"echo", echo, 2, kLoading | kStale | kFast, {},
     "message", "Answers with the message."},
    {"select", select, 2, kLoading | kStale | kFast, {},
     "index", "Switches the connection to another database."},
    {"quit", quit, -1, kNoScript | kLoading | kStale | kFast | kNoAuth | kAllowBusy | kNotQueued | kWhileSubscribed, {},
     "", "Closes the connection."},
};
// clang-format on

}  // namespace

Family connection_commands() { return {Group::connection, kRows}; }

}  // namespace shmdis::compat

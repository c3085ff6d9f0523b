// What a primary with no replicas answers.
#include "redis-compat/call.h"

namespace shmdis::compat {
namespace {

void role(Call& call) {
  call.reply.array(3);
  call.reply.bulk("master");
  call.reply.integer(0);
  call.reply.array(0);
}

// No replica will ever answer, so a client that wants one waits until its timeout, the last word.
bool waits_for_replicas(const Call& call, int64_t replicas) {
  if (call.caller == Call::Caller::waker) return false;
  const int64_t deadline_ms = call.deadline_in_ms(call.words.back());
  return replicas > 0 && call.block({.deadline_ms = kNoDeadline, .retry_ms = deadline_ms});
}

void wait(Call& call) {
  if (!waits_for_replicas(call, to_integer(call[1]))) call.reply.integer(0);
}

void waitaof(Call& call) {
  const int64_t local = to_integer_in(call[1], 0, 1);
  const int64_t replicas = to_count(call[2]);
  if (local != 0) fail("ERR WAITAOF cannot be used when numlocal is set but appendonly is disabled.");
  if (waits_for_replicas(call, replicas)) return;
  call.reply.array(2);
  call.reply.integer(0);
  call.reply.integer(0);
}

// clang-format off
constexpr CommandRow kRows[] = {
    {"role", role, 1, kNoScript | kLoading | kStale | kFast, {},
     "", "Says that this server is a primary."},
    {"wait", wait, 3, kBlocking, {},
     "numreplicas timeout", "Waits for replicas to acknowledge writes. There are none, so it returns 0."},
    {"waitaof", waitaof, 4, kBlocking, {},
     "numlocal numreplicas timeout", "Waits for append-only files to be synced. There are none, so it returns zeros."},
};
// clang-format on

}  // namespace

Family replication_commands() { return {Group::server, kRows}; }

}  // namespace shmdis::compat

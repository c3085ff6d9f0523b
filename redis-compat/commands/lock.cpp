// Locks and semaphores, with leases and fencing tokens.
#include "partition/values/lock_value.h"
#include "redis-compat/clients/blocking.h"
#include "redis-compat/limits/range.h"

namespace shmdis::compat {
namespace {

using partition::LockValue;

constexpr int64_t kLongestMs = 1'000'000'000'000;

int64_t to_ttl_ms(std::string_view word) { return in_range("ttl_ms", to_integer(word), 1, kLongestMs); }

// Whether others have a better claim to the room that a lock has. A waker runs only the first in line.
bool must_give_way(const Call& call) {
  if (call.caller == Call::Caller::waker || !has_queue(call.keyspace, call.database, call.key(1))) return false;
  if (call.caller != Call::Caller::client) return true;
  // A lease has run out, and their timers have yet to fire. There may be room for this client too.
  serve_waiters(call.engine, call.database, call[1]);
  return has_queue(call.keyspace, call.database, call.key(1));
}

void acquire(Call& call) {
  const int64_t ttl_ms = to_ttl_ms(call[2]);
  int64_t wait_ms = 0;
  uint32_t permits = 1;
  for (Options options = call.options(3); options;) {
    if (options.take("wait", 1)) {
      wait_ms = in_range("WAIT", to_integer(options.next()), 0, kLongestMs);
    } else if (options.take("permits", 1)) {
      permits = static_cast<uint32_t>(in_range("PERMITS", to_integer(options.next()), 1, partition::kMostPermits));
    } else {
      fail(kSyntaxError);
    }
  }
  // A waiter may be served by a timer, which can evict nothing, and its lease takes the place of another.
  if (call.caller == Call::Caller::waker) call.keyspace.transaction().allow_overdraft();
  Item item = call.write(1, Type::lock);
  LockValue lock(item);
  if (lock.has_room(permits)) {
    const bool gives_way = must_give_way(call);
    item = call.write(1);  // the waiters may have changed it
    if (!gives_way && lock.has_room(permits)) {
      call.reply.integer(static_cast<int64_t>(lock.grant(permits, ttl_ms)));
      return call.notify(item, kEventModule, "lock.acquire");
    }
  }
  const Wait wait{.first_key = 1,
                  .key_count = 1,
                  .type = Type::lock,
                  .deadline_ms = call.now_ms() + wait_ms,
                  .on_any_change = true,
                  .retry_ms = lock.first_end_ms(),
                  .in_line = true};
  if (wait_ms == 0 || !call.block(wait)) call.reply.null();
}

void renew(Call& call) {
  const auto token = static_cast<uint64_t>(to_integer(call[2]));
  const int64_t ttl_ms = to_ttl_ms(call[3]);
  Item item = call.write(1, Type::lock);
  const bool renewed = LockValue(item).renew(token, ttl_ms);
  if (renewed) call.notify(item, kEventModule, "lock.renew");
  call.reply.integer(renewed ? 1 : 0);
}

void release(Call& call) {
  const auto token = static_cast<uint64_t>(to_integer(call[2]));
  Item item = call.write(1, Type::lock);
  const bool released = LockValue(item).release(token);
  if (released) call.notify_removal(item, kEventModule, "lock.release");
  call.reply.integer(released ? 1 : 0);
}

// clang-format off
constexpr CommandRow kLockRows[] = {
    {"lock.acquire", acquire, -3, kWrite | kDenyOom | kBlocking | kFast, {key_at(1, kRW | kAccess | kUpdate)},
     "key ttl_ms [WAIT milliseconds] [PERMITS count]", "Takes a lease on a lock, and gives its fencing token."},
    {"lock.renew", renew, 4, kWrite | kFast, {key_at(1, kRW | kUpdate)},
     "key token ttl_ms", "Gives a lease that has not run out a new length."},
    {"lock.release", release, 3, kWrite | kFast, {key_at(1, kRW | kDelete)},
     "key token", "Ends a lease."},
};
// clang-format on

}  // namespace

Family lock_commands() { return {Group::generic, kLockRows}; }

}  // namespace shmdis::compat

// Setting and reading the deadlines of keys.
#include "redis-compat/arguments/expiry_options.h"
#include "redis-compat/call.h"

namespace shmdis::compat {
namespace {

ExpiryCondition parse_condition(Options options) {
  ExpiryCondition condition;
  while (options) {
    if (!condition.take(options)) fail("ERR Unsupported option {}", excerpt(options.next()));
  }
  if (condition.nx && (condition.xx || condition.gt || condition.lt)) {
    fail("ERR NX and XX, GT or LT options at the same time are not compatible");
  }
  if (condition.gt && condition.lt) fail("ERR GT and LT options at the same time are not compatible");
  return condition;
}

template <TimeForm kForm>
void expire(Call& call) {
  const ExpiryCondition condition = call.size() > 3 ? parse_condition(call.options(3)) : ExpiryCondition{};
  const int64_t deadline_ms = to_deadline(call, kForm, to_integer(call[2]));
  Item item = call.write(1);
  if (!item || !condition.allows(item.deadline_ms(), deadline_ms)) return call.reply.integer(0);
  expire_key(call, item, deadline_ms);
  call.reply.integer(1);
}

template <TimeForm kForm>
void ttl(Call& call) {
  const Item item = call.inspect(1);
  if (item.deadline_ms() == kNoDeadline) return call.reply.integer(item ? -1 : -2);
  const int64_t time_ms = time_of(item.deadline_ms()) - (is_relative(kForm) ? call.now_ms() : 0);
  call.reply.integer(is_in_seconds(kForm) ? time_ms / 1000 + (time_ms % 1000 >= 500 ? 1 : 0) : time_ms);
}

void persist(Call& call) {
  Item item = call.write(1);
  call.reply.integer(persist_key(call, item) ? 1 : 0);
}

// clang-format off
constexpr CommandRow kExpiryRows[] = {
    {"expire", expire<TimeForm::ex>, -3, kWrite | kFast, {key_at(1, kRW | kUpdate)},
     "key seconds [NX | XX | GT | LT]", "Has a key expire after some seconds."},
    {"pexpire", expire<TimeForm::px>, -3, kWrite | kFast, {key_at(1, kRW | kUpdate)},
     "key milliseconds [NX | XX | GT | LT]", "Has a key expire after some milliseconds."},
    {"expireat", expire<TimeForm::exat>, -3, kWrite | kFast, {key_at(1, kRW | kUpdate)},
     "key unix-time-seconds [NX | XX | GT | LT]", "Has a key expire at a Unix time in seconds."},
    {"pexpireat", expire<TimeForm::pxat>, -3, kWrite | kFast, {key_at(1, kRW | kUpdate)},
     "key unix-time-milliseconds [NX | XX | GT | LT]", "Has a key expire at a Unix time in milliseconds."},
    {"ttl", ttl<TimeForm::ex>, 2, kReadOnly | kFast, {key_at(1, kRO | kAccess)},
     "key", "Tells how many seconds a key has left."},
    {"pttl", ttl<TimeForm::px>, 2, kReadOnly | kFast, {key_at(1, kRO | kAccess)},
     "key", "Tells how many milliseconds a key has left."},
    {"expiretime", ttl<TimeForm::exat>, 2, kReadOnly | kFast, {key_at(1, kRO | kAccess)},
     "key", "Gives a key's deadline as a Unix time in seconds."},
    {"pexpiretime", ttl<TimeForm::pxat>, 2, kReadOnly | kFast, {key_at(1, kRO | kAccess)},
     "key", "Gives a key's deadline as a Unix time in milliseconds."},
    {"persist", persist, 2, kWrite | kFast, {key_at(1, kRW | kUpdate)},
     "key", "Takes away a key's deadline."},
};
// clang-format on

}  // namespace

Family expiry_commands() { return {Group::generic, kExpiryRows}; }

}  // namespace shmdis::compat

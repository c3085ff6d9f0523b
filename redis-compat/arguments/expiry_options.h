// The options that give a key or a field its deadline.
#pragma once

#include "redis-compat/call.h"

namespace shmdis::compat {

// How a number names a time: in seconds or milliseconds, from now or from the Unix epoch.
enum class TimeForm : uint8_t { ex, px, exat, pxat };

constexpr bool is_in_seconds(TimeForm form) { return form == TimeForm::ex || form == TimeForm::exat; }
constexpr bool is_relative(TimeForm form) { return form == TimeForm::ex || form == TimeForm::px; }

// A client may name any 64-bit time, but the store keeps the last to mean none. So times after this one, which is 146
// million years away, are held one millisecond early, and only the very next cannot be read back exactly.
inline constexpr int64_t kLastUnshiftedTimeMs = int64_t{1} << 62;
constexpr int64_t deadline_at(int64_t time_ms) { return time_ms - (time_ms > kLastUnshiftedTimeMs ? 1 : 0); }
constexpr int64_t time_of(int64_t deadline_ms) { return deadline_ms + (deadline_ms > kLastUnshiftedTimeMs ? 1 : 0); }

[[noreturn]] inline void fail_expire_time(const Call& call) {
  fail("ERR invalid expire time in '{}' command", call.command.name);
}

// Fails if the time is beyond 64 bits. It may be in the past.
[[gnu::always_inline]] inline int64_t to_deadline(const Call& call, TimeForm form, int64_t amount) {
  int64_t time_ms = 0;
  if (__builtin_mul_overflow(amount, is_in_seconds(form) ? 1000 : 1, &time_ms) ||
      __builtin_add_overflow(time_ms, is_relative(form) ? call.now_ms() : 0, &time_ms)) {
    fail_expire_time(call);
  }
  return deadline_at(time_ms);
}

// EX, PX, EXAT or PXAT and its number, which is checked later than the keyword.
struct Expiry {
  TimeForm form;
  std::string_view amount;

  // Steps over both words, if they are next.
  [[gnu::always_inline]] static std::optional<Expiry> take(Options& options) {
    if (options.take("ex", 1)) return Expiry{TimeForm::ex, options.next()};
    if (options.take("px", 1)) return Expiry{TimeForm::px, options.next()};
    if (options.take("exat", 1)) return Expiry{TimeForm::exat, options.next()};
    if (options.take("pxat", 1)) return Expiry{TimeForm::pxat, options.next()};
    return std::nullopt;
  }

  // As the string commands read it: the number must be positive.
  [[nodiscard, gnu::always_inline]] int64_t deadline_ms(const Call& call) const {
    const int64_t number = to_integer(amount);
    if (number <= 0) fail_expire_time(call);
    return to_deadline(call, form, number);
  }
};

// NX, XX, GT and LT. Which of them may be combined is up to the command.
struct ExpiryCondition {
  bool nx = false;
  bool xx = false;
  bool gt = false;
  bool lt = false;

  // Steps over one of them, if it is next.
  bool take(Options& options) {
    if (options.take("nx")) return nx = true;
    if (options.take("xx")) return xx = true;
    if (options.take("gt")) return gt = true;
    if (options.take("lt")) return lt = true;
    return false;
  }

  [[nodiscard]] bool allows(int64_t current_ms, int64_t proposed_ms) const {
    if (current_ms == kNoDeadline ? xx : nx) return false;
    return (!gt || proposed_ms > current_ms) && (!lt || proposed_ms < current_ms);
  }
};

// Gives a key that is present a deadline, or removes it if that has come, and sends the notification.
inline void expire_key(const Call& call, Item& item, int64_t deadline_ms) {
  call.keyspace.is_due(deadline_ms) ? item.remove() : item.set_deadline(deadline_ms);
  call.notify(item, kEventGeneric, item ? "expire" : "del");
}

// Takes away a key's deadline and sends the notification. False if it had none.
inline bool persist_key(const Call& call, Item& item) {
  if (item.deadline_ms() == kNoDeadline) return false;
  item.set_deadline(kNoDeadline);
  call.notify(item, kEventGeneric, "persist");
  return true;
}

}  // namespace shmdis::compat

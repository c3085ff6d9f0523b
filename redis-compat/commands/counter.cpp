// Arithmetic on strings that hold numbers.
#include <cmath>
#include <limits>

#include "redis-compat/arguments/expiry_options.h"
#include "redis-compat/call.h"
#include "resp/reals.h"

namespace shmdis::compat {
namespace {

[[gnu::always_inline]] inline void add(Call& call, int64_t increment) {
  Item item = call.write(1, Type::string);
  int64_t sum = 0;
  if (__builtin_add_overflow(item ? to_integer(item.value()) : 0, increment, &sum)) {
    fail("ERR increment or decrement would overflow");
  }
  item.assign(Type::string, IntegerText(sum).view(), item.deadline_ms());
  call.notify(item, kEventString, "incrby");
  call.reply.integer(sum);
}

void incr(Call& call) { add(call, 1); }
void decr(Call& call) { add(call, -1); }
void incrby(Call& call) { add(call, to_integer(call[2])); }

void decrby(Call& call) {
  const int64_t decrement = to_integer(call[2]);
  if (decrement == INT64_MIN) fail("ERR decrement would overflow");
  add(call, -decrement);
}

void incrbyfloat(Call& call) {
  Item item = call.write(1, Type::string);
  const long double sum = (item ? to_long_double(item.value()) : 0) + to_long_double(call[2]);
  if (!std::isfinite(sum)) fail("ERR increment would produce NaN or Infinity");
  const std::string text = resp::format_long_double(sum);
  item.assign(Type::string, text, item.deadline_ms());
  call.notify(item, kEventString, "incrbyfloat");
  call.reply.bulk(text);
}

// INCREX's two kinds of arithmetic. `Sum` is wide enough that adding or subtracting two numbers cannot wrap.
struct Integers {
  using Number = int64_t;
  using Sum = __int128;
  static constexpr std::string_view kEvent = "incrby";
  static constexpr std::string_view kTooLarge = "ERR applied increment would overflow";

  static Number parse(std::string_view word, std::string_view what) {
    const auto number = parse_integer(word);
    if (!number) fail("ERR {} is not an integer or out of range", what);
    return *number;
  }
  static Number parse_value(std::string_view value) { return to_integer(value); }
  static void assign(Item& item, Number number, int64_t deadline_ms) {
    item.assign(Type::string, IntegerText(number).view(), deadline_ms);
  }
  static void reply(Call& call, Number number) { call.reply.integer(number); }
};

struct Reals {
  using Number = long double;
  using Sum = long double;
  static constexpr std::string_view kEvent = "incrbyfloat";
  static constexpr std::string_view kTooLarge = "ERR applied increment would be Infinity";

  static Number parse(std::string_view word, std::string_view what) {
    const auto number = resp::parse_long_double(word);
    if (!number) fail("ERR {} is not a valid float", what);
    return *number;
  }
  static Number parse_value(std::string_view value) {
    const Number number = to_long_double(value);
    if (std::isinf(number)) fail("ERR value cannot be Infinity");
    return number;
  }
  static void assign(Item& item, Number number, int64_t deadline_ms) {
    item.assign(Type::string, resp::format_long_double(number), deadline_ms);
  }
  static void reply(Call& call, Number number) { call.reply.real_text(resp::format_long_double(number)); }
};

// Unlike SET's, none of these may be repeated.
struct IncrexOptions {
  std::optional<int64_t> by_integer;
  std::optional<long double> by_real;
  std::optional<std::string_view> lower_bound;
  std::optional<std::string_view> upper_bound;
  std::optional<Expiry> expiry;
  bool saturate = false;
  bool persist = false;
  bool keep_any_deadline = false;

  explicit IncrexOptions(Options options) {
    while (options) {
      const bool has_increment = by_integer || by_real;
      if (!has_increment && options.take("byint", 1)) {
        by_integer = Integers::parse(options.next(), "Increment");
      } else if (!has_increment && options.take("byfloat", 1)) {
        by_real = Reals::parse(options.next(), "Increment");
        if (std::isinf(*by_real)) fail("ERR BYFLOAT increment cannot be Infinity");
      } else if (!lower_bound && options.take("lbound", 1)) {
        lower_bound = options.next();
      } else if (!upper_bound && options.take("ubound", 1)) {
        upper_bound = options.next();
      } else if (!saturate && options.take("saturate")) {
        saturate = true;
      } else if (!persist && !keep_any_deadline && options.take("enx")) {
        keep_any_deadline = true;
      } else if (!persist && !keep_any_deadline && !expiry && options.take("persist")) {
        persist = true;
      } else {
        if (persist || expiry) fail(kSyntaxError);
        expiry = Expiry::take(options);
        if (!expiry) fail(kSyntaxError);
      }
    }
  }
};

template <class Kind>
void add_within_bounds(Call& call, const IncrexOptions& options, typename Kind::Number increment) {
  using Number = typename Kind::Number;
  using Sum = typename Kind::Sum;
  using Limits = std::numeric_limits<Number>;
  const Number least = options.lower_bound ? Kind::parse(*options.lower_bound, "LBOUND") : Limits::lowest();
  const Number most = options.upper_bound ? Kind::parse(*options.upper_bound, "UBOUND") : Limits::max();
  if (least > most) fail("ERR LBOUND can't be greater than UBOUND");
  if (options.keep_any_deadline && !options.expiry) fail("ERR ENX flag requires an expiration");
  const int64_t deadline_ms = options.expiry ? options.expiry->deadline_ms(call) : kNoDeadline;

  Item item = call.write(1, Type::string);
  const Number before = item ? Kind::parse_value(item.value()) : 0;
  const auto fits = [](Sum sum) { return sum >= Limits::lowest() && sum <= Limits::max(); };
  const Sum sum = Sum{before} + increment;
  const bool refused = !options.saturate && (!fits(sum) || sum < least || sum > most);
  const Number after = refused ? before : static_cast<Number>(std::clamp<Sum>(sum, least, most));
  if (!fits(Sum{after} - before)) fail(Kind::kTooLarge);
  call.reply.array(2);
  Kind::reply(call, after);
  Kind::reply(call, after - before);
  if (refused) return;

  const bool sets_deadline = options.expiry && !(options.keep_any_deadline && item.deadline_ms() != kNoDeadline);
  if (sets_deadline && call.keyspace.is_due(deadline_ms)) {
    call.remove(item);
    return;
  }
  Kind::assign(item, after, sets_deadline ? deadline_ms : item.deadline_ms());
  call.notify(item, kEventString, Kind::kEvent);
  if (sets_deadline) call.notify(item, kEventGeneric, "expire");
  if (options.persist) persist_key(call, item);
}

void increx(Call& call) {
  const IncrexOptions options(call.options(2));
  if (options.by_real) return add_within_bounds<Reals>(call, options, *options.by_real);
  add_within_bounds<Integers>(call, options, options.by_integer.value_or(1));
}

constexpr uint32_t kCounterFlags = kWrite | kDenyOom | kFast;
constexpr KeySpec kCounter = key_at(1, kRW | kAccess | kUpdate);

// clang-format off
constexpr CommandRow kCounterRows[] = {
    {"incr", incr, 2, kCounterFlags, {kCounter}, "key", "Adds one to an integer, which starts at zero."},
    {"decr", decr, 2, kCounterFlags, {kCounter}, "key", "Takes one from an integer, which starts at zero."},
    {"incrby", incrby, 3, kCounterFlags, {kCounter}, "key increment", "Adds to an integer, which starts at zero."},
    {"decrby", decrby, 3, kCounterFlags, {kCounter}, "key decrement", "Takes from an integer, which starts at zero."},
    {"incrbyfloat", incrbyfloat, 3, kCounterFlags, {kCounter}, "key increment", "Adds to a real number, which starts at zero."},
    {"increx", increx, -2, kCounterFlags, {kCounter},
     "key [BYFLOAT float | BYINT integer] [SATURATE] [LBOUND lowerbound] [UBOUND upperbound] "
     "[EX seconds | PX milliseconds | EXAT unix-time-seconds | PXAT unix-time-milliseconds | PERSIST] [ENX]",
     "Adds to a number within bounds, and changes its deadline."},
};
// clang-format on

}  // namespace

Family counter_commands() { return {Group::string, kCounterRows}; }

}  // namespace shmdis::compat

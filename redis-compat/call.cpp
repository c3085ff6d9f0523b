#include "redis-compat/call.h"

#include <cmath>

#include "redis-compat/clients/blocking.h"
#include "redis-compat/clients/notifications.h"
#include "redis-compat/engine/engine.h"
#include "redis-compat/letter_case.h"
#include "resp/reals.h"

namespace shmdis::compat {
namespace {

int64_t deadline_after(int64_t timeout_ms, int64_t now_ms) {
  if (timeout_ms < 0) fail("ERR timeout is negative");
  if (timeout_ms > INT64_MAX - now_ms) fail("ERR timeout is out of range");
  return timeout_ms == 0 ? kNoDeadline : now_ms + timeout_ms;
}

}  // namespace

int64_t to_integer_in(std::string_view word, int64_t least, int64_t most, std::string_view error) {
  const int64_t value = to_integer(word, error.empty() ? kNotAnInteger : error);
  if (value >= least && value <= most) return value;
  if (!error.empty()) fail(error);
  fail("ERR value is out of range, value must between {} and {}", least, most);
}

double to_double(std::string_view word, std::string_view error) {
  if (word.size() <= 15) {
    if (const auto integer = parse_integer(word)) return static_cast<double>(*integer);
  }
  const auto value = resp::parse_double(word);
  if (!value) fail(error);
  return *value;
}

long double to_long_double(std::string_view word, std::string_view error) {
  const auto value = resp::parse_long_double(word);
  if (!value) fail(error);
  return *value;
}

const Settings& Call::settings() const { return engine.settings(); }

void Call::fail_arity() const { fail(arity_error(command)); }

void Call::fail_subcommand_syntax() const {
  fail("ERR unknown subcommand or wrong number of arguments for '{}'. Try {} HELP.", excerpt(words[1]),
       upper_case(words[0]));
}

Item Call::read(size_t index) const { return keyspace.read(database, key(index)); }
Item Call::write(size_t index) const { return keyspace.write(database, key(index)); }
Item Call::inspect(size_t index) const { return keyspace.inspect(database, key(index)); }

const partition::Database& Call::database_numbered(int64_t index) const {
  if (index < 0 || index >= settings().databases) fail(kDatabaseOutOfRange);
  return keyspace.database(static_cast<uint32_t>(index));
}

void Call::send_notification(const Item& item, uint32_t event_class, std::string_view event, Words subkeys) const {
  compat::notify(engine, item, event_class, event, subkeys);
}

int64_t Call::deadline_in_seconds(std::string_view word) const {
  const long double timeout_ms = to_long_double(word, "ERR timeout is not a float or out of range") * 1000;
  if (timeout_ms > static_cast<long double>(INT64_MAX)) fail("ERR timeout is out of range");
  return deadline_after(static_cast<int64_t>(std::ceil(std::max(timeout_ms, -1.0L))), now_ms());
}

int64_t Call::deadline_in_ms(std::string_view word) const {
  return deadline_after(to_integer(word, "ERR timeout is not an integer or out of range"), now_ms());
}

bool Call::block(const Wait& wait) const {
  if (caller == Caller::client) start_waiting(*this, wait);
  if (caller == Caller::waker) session.blocked_until_ms = wait.retry_ms;
  return caller == Caller::client || caller == Caller::waker;
}

}  // namespace shmdis::compat

// A value as a payload in the RDB format, and back.
#include "redis-compat/arguments/expiry_options.h"
#include "redis-compat/displacement.h"
#include "redis-compat/migration.h"
#include "redis-compat/rdb/payload.h"
#include "redis-compat/rdb/usage.h"
#include "redis-compat/rdb/value_reader.h"
#include "redis-compat/working_space.h"

namespace shmdis::compat {
namespace {

void dump(Call& call) {
  const Item item = call.read(1);
  if (!item) return call.reply.null();
  WorkingSpace(call.engine).take(item.memory_bytes());
  call.reply.bulk(rdb::dump(item, call.settings()));
}

struct RestoreOptions {
  bool replace = false;
  TimeForm time_form = TimeForm::px;
  rdb::Usage usage;

  explicit RestoreOptions(Options options) {
    while (options) {
      if (options.take("replace")) {
        replace = true;
      } else if (options.take("absttl")) {
        time_form = TimeForm::pxat;
      } else if (!usage.use_count && options.take("idletime", 1)) {
        const int64_t seconds = to_integer(options.next());
        if (seconds < 0) fail("ERR Invalid IDLETIME value, must be >= 0");
        usage.idle_seconds = seconds;
      } else if (!usage.idle_seconds && options.take("freq", 1)) {
        const int64_t count = to_integer(options.next());
        if (count < 0 || count > UINT8_MAX) fail("ERR Invalid FREQ value, must be >= 0 and <= 255");
        usage.use_count = count;
      } else {
        fail(kSyntaxError);
      }
    }
  }
};

void read_payload(const Call& call, Item& item, int64_t deadline_ms) {
  std::optional<rdb::Payload> payload = rdb::open_payload(call[3]);
  if (!payload) fail("ERR DUMP payload version or checksum are wrong");
  payload->records.limit_strings(call.engine.host().spare_bytes());
  try {
    rdb::ValueReader(payload->records, payload->version, call.settings())
        .read(payload->records.tag(), item, deadline_ms);
  } catch (const rdb::FormatError& error) {
    fail("ERR Bad data format: {}", error.what());
  }
  if (!item) fail("ERR Bad data format: the collection is empty");
}

void restore(Call& call) {
  const RestoreOptions options(call.options(4));
  Item item = call.write(1);
  if (item && !options.replace) fail("BUSYKEY Target key name already exists.");
  const int64_t ttl_ms = to_integer(call[2]);
  if (ttl_ms < 0) fail("ERR Invalid TTL value, must be >= 0");
  const int64_t deadline_ms = ttl_ms == 0 ? kNoDeadline : to_deadline(call, options.time_form, ttl_ms);

  const Displacement displacement(item);
  read_payload(call, item, deadline_ms);
  call.reply.ok();
  if (call.keyspace.is_due(deadline_ms)) {
    item.remove();
    if (displacement) call.notify(item, kEventGeneric, "del");
    return;
  }
  options.usage.apply_to(item);
  call.notify(item, kEventGeneric, "restore");
  displacement.notify(call, item);
}

void find_migrated_keys(Words words, KeyVisitor visit) {
  constexpr uint16_t kFlags = kRW | kAccess | kDelete;
  Options options(words.subspan(6));
  while (options && !options.take("keys")) {
    const size_t values = options.take("auth", 1) ? 1 : options.take("auth2", 2) ? 2 : 1;
    for (size_t taken = 0; taken < values; ++taken) options.next();
    if (!options) return visit(3, kFlags);
  }
  if (words.size() == 6) return visit(3, kFlags);
  for (size_t index = words.size() - options.left(); words[3].empty() && index < words.size(); ++index) {
    visit(index, kFlags);
  }
}

void migrate(Call& call) {
  MigrationOrder order{.host = call[1], .port = call[2], .keys = call.words.subspan(3, 1)};
  for (Options options = call.options(6); options;) {
    if (options.take("copy")) {
      order.copy = true;
    } else if (options.take("replace")) {
      order.replace = true;
    } else if (options.take("auth", 1)) {
      order.credentials = {options.next()};
    } else if (options.take("auth2", 2)) {
      order.credentials = {options.next(), options.next()};
    } else if (options.take("keys")) {
      if (!call[3].empty())
        fail("ERR When using MIGRATE KEYS option, the key argument must be set to the empty string");
      order.keys = options.rest();
      break;
    } else {
      fail(kSyntaxError);
    }
  }
  constexpr int64_t kDefaultTimeoutMs = 1000;
  order.timeout_ms = to_integer(call[5]);
  if (order.timeout_ms <= 0) order.timeout_ms = kDefaultTimeoutMs;
  order.database = to_integer(call[4]);
  start_migration(call, order);
}

constexpr std::string_view kRestoreSyntax =
    "key ttl serialized-value [REPLACE] [ABSTTL] [IDLETIME seconds] [FREQ frequency]";

// clang-format off
constexpr CommandRow kDumpRows[] = {
    {"dump", dump, 2, kReadOnly | kBrief, {key_at(1, kRO | kAccess)},
     "key", "Gives a key's value as a payload that RESTORE takes, here or in Redis or Valkey."},
    {"restore", restore, -4, kWrite | kDenyOom | kDangerous, {key_at(1, kOW | kUpdate)},
     kRestoreSyntax, "Makes a key from a payload that DUMP gave."},
    {"migrate", migrate, -6, kWrite | kDangerous,
     {key_at(3, kRW | kAccess | kDelete), keys_after("KEYS", -2, kRW | kAccess | kDelete | kIncomplete, -1)},
     "host port key destination-db timeout [COPY] [REPLACE] [AUTH password | AUTH2 username password] "
     "[KEYS key [key ...]]",
     "Moves or copies keys to another server.", find_migrated_keys},
};
// clang-format on

}  // namespace

Family dump_commands() { return {Group::generic, kDumpRows}; }

}  // namespace shmdis::compat

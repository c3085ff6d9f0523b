// Commands for keys of any type.
#include "partition/scan.h"
#include "partition/value_type.h"
#include "redis-compat/arguments/scan_options.h"
#include "redis-compat/dictionaries.h"
#include "redis-compat/displacement.h"
#include "redis-compat/engine/engine.h"

namespace shmdis::compat {
namespace {

using partition::Entry;
using partition::value_type;

constexpr std::string_view kSameKey = "ERR source and destination objects are the same";

void del(Call& call) {
  int64_t removed = 0;
  for (size_t index = 1; index < call.size(); ++index) {
    Item item = call.write(index);
    if (call.remove(item)) ++removed;
  }
  call.reply.integer(removed);
}

void exists(Call& call) {
  int64_t found = 0;
  for (size_t index = 1; index < call.size(); ++index) {
    if (call.inspect(index)) ++found;
  }
  call.reply.integer(found);
}

// It counts as a use even after CLIENT NO-TOUCH.
void touch(Call& call) {
  int64_t found = 0;
  for (size_t index = 1; index < call.size(); ++index) {
    const Item item = call.inspect(index);
    if (!item) continue;
    if (!partition::ignores_reads(call.database.account->policy)) call.keyspace.touch(item);
    ++found;
  }
  call.reply.integer(found);
}

void type(Call& call) {
  const Item item = call.inspect(1);
  call.reply.simple(item ? value_type(item.type()).name : "none");
}

bool rename_key(Call& call, bool replace) {
  Item source = call.write(1);
  if (!source) fail(kNoSuchKey);
  if (call[1] == call[2]) return false;
  Item target = call.write(2);
  if (target && !replace) return false;
  const Displacement displacement(target);
  target.move_from(source);
  call.notify(source, kEventGeneric, "rename_from");
  call.notify(target, kEventGeneric, "rename_to");
  displacement.notify(call, target);
  return true;
}

void rename(Call& call) {
  rename_key(call, true);
  call.reply.ok();
}

void renamenx(Call& call) { call.reply.integer(rename_key(call, false) ? 1 : 0); }

const partition::Database& to_database(const Call& call, std::string_view word) {
  return call.database_numbered(to_database_index(call, word));
}

void copy(Call& call) {
  const partition::Database* database = &call.database;
  bool replace = false;
  for (Options options = call.options(3); options;) {
    if (options.take("replace")) {
      replace = true;
    } else if (options.take("db", 1)) {
      database = &to_database(call, options.next());
    } else {
      fail(kSyntaxError);
    }
  }
  if (database == &call.database && call[1] == call[2]) fail(kSameKey);
  const Item source = call.read(1);
  if (!source) return call.reply.integer(0);
  Item target = call.keyspace.write(*database, call.key(2));
  if (target && !replace) return call.reply.integer(0);
  const Displacement displacement(target);
  target.copy_from(source);
  call.notify(target, kEventGeneric, "copy_to");
  displacement.notify(call, target);
  call.reply.integer(1);
}

void move(Call& call) {
  if (call.settings().cluster_enabled) fail("ERR MOVE is not allowed in cluster mode");
  const partition::Database& database = to_database(call, call[2]);
  if (&database == &call.database) fail(kSameKey);
  Item source = call.write(1);
  if (!source) return call.reply.integer(0);
  Item target = call.keyspace.write(database, source.key());
  if (target) return call.reply.integer(0);
  // MOVE is allowed when memory is full because it needs no more, but another dictionary does.
  if (database.account != call.database.account) call.keyspace.transaction().allow_overdraft(false);
  target.move_from(source);
  call.notify(source, kEventGeneric, "move_from");
  call.notify(target, kEventGeneric, "move_to");
  call.reply.integer(1);
}

void randomkey(Call& call) {
  const Entry* entry = partition::random_entry(call.keyspace, call.database);
  entry != nullptr ? call.reply.bulk(entry->key()) : call.reply.null();
}

void keys(Call& call) {
  constexpr size_t kKeysPerStep = 2048;
  const ScanOptions options{.pattern = call[1]};
  const auto start = call.reply.defer();
  size_t count = 0;
  const auto add = [&](const Entry& entry) {
    if (!options.matches(entry.key())) return;
    call.reply.bulk(entry.key());
    ++count;
  };
  if (options.pattern.find_first_of("*?[\\") == std::string_view::npos) {
    if (const Item item = call.keyspace.find(call.database, call.key(1))) add(item.entry());
  } else {
    uint64_t cursor = partition::scan(call.keyspace, call.database, 0, kKeysPerStep, add);
    const uint64_t version = call.database.version;
    while (cursor != 0 && call.database.version == version) {
      if (call.caller == Call::Caller::client) call.engine.checkpoint();
      cursor = partition::scan(call.keyspace, call.database, cursor, kKeysPerStep, add);
    }
    // A scan repeats keys when the layout changes under it, so start again and keep the locks.
    if (call.database.version != version) {
      call.reply.buffer().truncate(static_cast<size_t>(start));
      count = 0;
      partition::scan(call.keyspace, call.database, 0, SIZE_MAX, add);
    }
  }
  call.reply.finish_array(start, count);
}

void scan(Call& call) {
  const uint64_t cursor = to_cursor(call[1]);
  const ScanOptions options = ScanOptions::parse(call.options(2), std::nullopt);
  ScanReply reply(call.reply);
  reply.finish(partition::scan(call.keyspace, call.database, cursor, options.count, [&](const Entry& entry) {
    if (options.wants(entry)) reply.add(entry.key());
  }));
}

// OBJECT sends no "keymiss".
Item object_of(const Call& call) {
  const Item item = call.keyspace.find(call.database, call.key(2));
  return item ? call.inspect(2) : item;
}

void object_encoding(Call& call) {
  const Item item = object_of(call);
  item ? call.reply.bulk(value_type(item.type()).encoding(item)) : call.reply.null();
}

void object_refcount(Call& call) { object_of(call) ? call.reply.integer(1) : call.reply.null(); }

[[noreturn]] void fail_untracked(std::string_view cause) {
  fail(
      "ERR An LFU maxmemory policy is {} not tracked. Please note that when switching between policies at runtime LRU "
      "and LFU data will take some time to adjust.",
      cause);
}

void object_idletime(Call& call) {
  const Item item = object_of(call);
  if (!item) return call.reply.null();
  if (partition::counts_uses(call.database.account->policy)) fail_untracked("selected, idle time");
  call.reply.integer(partition::idle_ms(item.entry().access, call.now_ms()) / 1000);
}

void object_freq(Call& call) {
  const Item item = object_of(call);
  if (!item) return call.reply.null();
  if (!partition::counts_uses(call.database.account->policy)) fail_untracked("not selected, access frequency");
  call.reply.integer(partition::use_count(*call.database.account, item.entry().access, call.now_ms()));
}

// clang-format off
constexpr CommandRow kKeyRows[] = {
    {"del", del, -2, kWrite | kBrief, {keys_from(1, kRM | kDelete)},
     "key [key ...]", "Deletes keys."},
    {"unlink", del, -2, kWrite | kFast, {keys_from(1, kRM | kDelete)},
     "key [key ...]", "Deletes keys, exactly as DEL does."},
    {"exists", exists, -2, kReadOnly | kFast, {keys_from(1, kRO)},
     "key [key ...]", "Counts how many of these keys are present."},
    {"touch", touch, -2, kReadOnly | kFast, {keys_from(1, kRO)},
     "key [key ...]", "Marks keys as just used, and counts those that are present."},
    {"type", type, 2, kReadOnly | kFast, {key_at(1, kRO)},
     "key", "Names the type of a key's value."},
    {"rename", rename, 3, kWrite, {key_at(1, kRW | kAccess | kDelete), key_at(2, kOW | kUpdate)},
     "key newkey", "Gives a key another name, replacing any key that has it."},
    {"renamenx", renamenx, 3, kWrite | kFast, {key_at(1, kRW | kAccess | kDelete), key_at(2, kOW | kInsert)},
     "key newkey", "Gives a key another name, if that is free."},
    {"copy", copy, -3, kWrite | kDenyOom, {key_at(1, kRO | kAccess), key_at(2, kOW | kUpdate)},
     "source destination [DB destination-db] [REPLACE]", "Copies a key's value and deadline to another key."},
    {"move", move, 3, kWrite | kFast, {key_at(1, kRW | kAccess | kUpdate)},
     "key db", "Takes a key to another database, if its name is free there."},
    {"randomkey", randomkey, 1, kReadOnly, {},
     "", "Picks a key at random."},
    {"keys", keys, 2, kReadOnly | kDangerous, {},
     "pattern", "Lists every key that matches a pattern."},
    {"scan", scan, -2, kReadOnly, {},
     "cursor [MATCH pattern] [COUNT count] [TYPE type]", "Lists keys a few at a time."},
    {"object|encoding", object_encoding, 3, kReadOnly | kBrief, {key_at(2, kRO)},
     "key", "Gives Redis's name for the form that a value is in."},
    {"object|refcount", object_refcount, 3, kReadOnly | kBrief, {key_at(2, kRO)},
     "key", "Gives 1 for any key, since values are never shared."},
    {"object|idletime", object_idletime, 3, kReadOnly | kBrief, {key_at(2, kRO)},
     "key", "Tells how many seconds ago a key was last used."},
    {"object|freq", object_freq, 3, kReadOnly | kBrief, {key_at(2, kRO)},
     "key", "Gives a key's logarithmic count of uses, under an LFU policy."},
};
// clang-format on

}  // namespace

Family key_commands() { return {Group::generic, kKeyRows}; }

}  // namespace shmdis::compat

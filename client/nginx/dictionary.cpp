// The half of shmdis.lua that must be atomic or quick. That file declares these functions again, for LuaJIT.
#include "client/handle.h"
#include "client/nginx/lua_value.h"
#include "client/typed_calls.h"
#include "redis-compat/expiry_options.h"

namespace shmdis::client {
namespace {

using compat::Call;
using compat::Command;
using partition::Item;
using partition::kNoDeadline;
using partition::Type;

// So that get_stale has something to find. Memory that is needed is still taken from them first.
constexpr uint32_t kKeptExpiredMs = 60'000;

// What the functions return, beside SHMDIS_FAILED.
enum Outcome : int8_t { done, done_by_evicting, not_found, exists, no_memory, not_a_number, a_list, not_a_list };

enum class Kind : int32_t { nil, boolean, number, string };
enum class Condition : int32_t { always, if_missing, if_present };

// A call's arguments on the way in, and its results on the way out.
struct Operands {
  const char* bytes;
  size_t size;
  double number;
  double initial;
  double ttl_ms;
  Kind kind;
  int32_t flags;
  Condition condition;
  bool has_initial;
  bool is_safe;  // it must not evict
  bool is_stale;
};

struct Dictionary {
  Operands operands;  // first, and all that Lua sees
  shmdis_handle* handle;
  std::string name;
  uint64_t settings_stamp;  // of the guest for which `database` was found
  const partition::Database* database;
};

// What a handler replies in place of RESP, followed by any text. It never starts as an error does.
struct Answer {
  Outcome outcome = done;
  bool is_stale = false;
  uint64_t annotation = 0;
  double number = 0;
};

const Operands& operands_of(const Call& call) {
  return *static_cast<const Operands*>(static_cast<const Guest&>(call.session).operands);
}

void answer(const Call& call, const Answer& answer) { call.reply.raw(bytes_of(answer)); }

// As in nginx, less than a millisecond means never.
int64_t deadline_ms(const Call& call) {
  constexpr double kLongestMs = 0x1p62;
  const double ttl_ms = operands_of(call).ttl_ms;
  return ttl_ms >= 1 && ttl_ms < kLongestMs ? call.now_ms() + static_cast<int64_t>(ttl_ms) : kNoDeadline;
}

// Whether or not it has expired.
Item held_item(const Call& call) {
  const partition::Key key = call.key(1);
  const partition::Partition& partition = call.keyspace.locate(call.database, key);
  return {call.keyspace, call.database, partition, partition.data, key, call.keyspace.search(partition.data, key)};
}

template <bool kTakesStale>
void get(Call& call) {
  const Item item = held_item(call);
  const bool is_stale = item.deadline_ms() < call.now_ms();
  const bool found = item && (kTakesStale || !is_stale);
  compat::count(found ? item.partition().hits : item.partition().misses);
  if (!found) {
    call.notify(item, compat::kEventKeyMiss, "keymiss");
    return answer(call, {not_found});
  }
  if (item.type() == Type::list) return answer(call, {a_list});
  if (!partition::ignores_reads(call.database.account->policy)) call.keyspace.touch(item);
  answer(call, {done, is_stale, Call::checked(item, Type::string).entry().annotation()});
  call.reply.raw(item.value());
}

void assign(Item& item, std::string_view text, int64_t deadline_ms, uint64_t annotation) {
  annotation == 0 ? item.assign(Type::string, text, deadline_ms) : item.assign_annotated(text, deadline_ms, annotation);
}

void store(Call& call) {
  const Operands& operands = operands_of(call);
  Item item = call.write(1);
  if (operands.condition == (item ? Condition::if_missing : Condition::if_present)) {
    return answer(call, {item ? exists : not_found});
  }
  const bool stays_text = operands.kind == Kind::string && (is_boolean(call[2]) || to_number(call[2]));
  call.notify_replacement(item, Type::string);
  assign(item, call[2], deadline_ms(call), static_cast<uint32_t>(operands.flags) | (stays_text ? kStaysText : 0));
  call.notify(item, compat::kEventString, "set");
  if (item.deadline_ms() != kNoDeadline) call.notify(item, compat::kEventGeneric, "expire");
  answer(call, {});
}

// The engine would answer a shortage by evicting.
void store_safely(Call& call) {
  try {
    store(call);
  } catch (const shm::OutOfMemory&) {
    compat::fail(compat::kOutOfMemory);
  }
}

void increment(Call& call) {
  const Operands& operands = operands_of(call);
  Item item = call.write(1);
  if (!item && !operands.has_initial) return answer(call, {not_found});
  const bool is_new = !item;
  const uint64_t annotation = is_new ? 0 : item.entry().annotation();
  std::optional<double> number = operands.initial;
  if (item) number = item.type() == Type::string && annotation < kStaysText ? to_number(item.value()) : std::nullopt;
  if (!number) return answer(call, {not_a_number});
  const double sum = *number + operands.number;
  assign(item, NumberText(sum).view(), is_new ? deadline_ms(call) : item.deadline_ms(), annotation);
  call.notify(item, compat::kEventString, "incrby");
  if (is_new && item.deadline_ms() != kNoDeadline) call.notify(item, compat::kEventGeneric, "expire");
  answer(call, {.number = sum});
}

// As in nginx, these two also see a key that has expired but is still held.
void time_to_live(Call& call) {
  const Item item = held_item(call);
  const int64_t ttl_ms = item.deadline_ms() == kNoDeadline ? 0 : item.deadline_ms() - call.now_ms();
  answer(call, {.outcome = item ? done : not_found, .number = static_cast<double>(ttl_ms)});
}

void expire(Call& call) {
  Item item = held_item(call);
  const int64_t deadline = deadline_ms(call);
  if (item) deadline == kNoDeadline ? void(compat::persist_key(call, item)) : compat::expire_key(call, item, deadline);
  answer(call, {item ? done : not_found});
}

void find_database(Guest& guest, Dictionary& dictionary) {
  guest.run(std::array<std::string_view, 2>{"select", dictionary.name});
  if (!guest.reply.buffer().view().starts_with('+') || guest.database->name != dictionary.name) {
    throw Failure(fmt::format(
        "the store at {0} has no dictionary named '{1}'. Give its server a line such as `dict {1} 10mb allkeys-lru`",
        guest.engine().transaction().segment().directory(), dictionary.name));
  }
  guest.reply.buffer().clear();
  dictionary.database = guest.database;
  dictionary.settings_stamp = guest.settings_stamp();
  shm::poke(guest.database->account->kept_expired_ms, kKeptExpiredMs);
}

// One handle serves all of a process's dictionaries, so each call selects its own for as long as it lasts.
template <class Body>
[[gnu::always_inline]] inline int in_dictionary(Operands* operands, const Body& body) {
  auto& dictionary = *reinterpret_cast<Dictionary*>(operands);
  return call(dictionary.handle, [&](Guest& guest) -> int {
    const auto restore = [database = guest.database](Guest* user) { user->database = database; };
    const std::unique_ptr<Guest, decltype(restore)> selection(&guest, restore);
    guest.require_no_multi();
    if (dictionary.settings_stamp != guest.settings_stamp()) [[unlikely]] {
      find_database(guest, dictionary);
    }
    guest.database = dictionary.database;
    guest.operands = operands;
    return body(guest);
  });
}

// Runs a command, and returns the outcome that its reply starts with, or that its error stands for.
[[gnu::always_inline]] inline Outcome run(Guest& guest, const Command& command, compat::Words words) {
  const uint64_t evictions = guest.engine().keyspace().evictions();
  guest.run(&command, words);
  const std::string_view reply = guest.reply.buffer().view();
  if (reply[0] == '-') [[unlikely]] {
    if (reply.starts_with("-OOM")) return no_memory;
    if (reply.starts_with("-WRONGTYPE") && command.group == compat::Group::list) return not_a_list;
    Replies::throw_error(reply);
  }
  const Outcome outcome = command.group == compat::Group::list ? done : load<Outcome>(reply.data());
  return outcome == done && guest.engine().keyspace().evictions() != evictions ? done_by_evicting : outcome;
}

template <class... Word>
[[gnu::always_inline]] inline Outcome run(Guest& guest, const Command& command, const Word&... word) {
  const std::array<std::string_view, 1 + sizeof...(word)> words{command.name, word...};
  return run(guest, command, compat::Words(words));
}

int run_for_number(Guest& guest, const Command& command, std::string_view key, Operands& operands) {
  const Outcome outcome = run(guest, command, key);
  if (outcome <= done_by_evicting) operands.number = load<Answer>(guest.reply.buffer().data()).number;
  return outcome;
}

void hand_back_text(Operands& operands, std::string_view text) {
  operands.kind = Kind::string;
  operands.bytes = text.data();
  operands.size = text.size();
}

bool hand_back_number(Operands& operands, std::string_view text) {
  const std::optional<double> number = to_number(text);
  if (!number) return false;
  operands.kind = Kind::number;
  operands.number = *number;
  return true;
}

Outcome store_without_evicting(Guest& guest, std::string_view key, std::string_view text) {
  static const Command set = [] {
    Command command = like("set", store_safely);
    command.flags = compat::kMayWrite | compat::kBrief;  // so that no room is made ahead of it
    return command;
  }();
  static const Command* const sweep = command_named("dict.sweep");
  if (const Outcome outcome = run(guest, set, key, text); outcome != no_memory) return outcome;
  guest.reply.buffer().clear();
  if (ask(guest, sweep, guest.database->name).number() == 0) return no_memory;
  guest.reply.buffer().clear();
  return run(guest, set, key, text);
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

void* shmdis_dict_open(shmdis_handle* handle, const char* name) {
  try {
    auto dictionary = std::make_unique<Dictionary>(Dictionary{.handle = handle, .name = name});
    return in_dictionary(&dictionary->operands, [](Guest&) { return 0; }) == 0 ? dictionary.release() : nullptr;
  } catch (...) {
    note_error();
    return nullptr;
  }
}

void shmdis_dict_close(void* dictionary) { delete static_cast<Dictionary*>(dictionary); }

int shmdis_dict_get(void* dictionary, const char* key, size_t key_size, bool takes_stale) {
  auto& operands = *static_cast<Operands*>(dictionary);
  return in_dictionary(&operands, [&](Guest& guest) {
    static const std::array commands = {like("get", get<false>), like("get", get<true>)};
    const Outcome outcome = run(guest, commands[takes_stale ? 1 : 0], std::string_view(key, key_size));
    if (outcome != done) return outcome;
    const std::string_view reply = guest.reply.buffer().view();
    const std::string_view text(reply.begin() + sizeof(Answer), reply.end());
    const auto found = load<Answer>(reply.data());
    operands.flags = static_cast<int32_t>(found.annotation);
    operands.is_stale = found.is_stale;
    hand_back_text(operands, text);
    if (found.annotation < kStaysText && !hand_back_number(operands, text) && is_boolean(text)) {
      operands.kind = Kind::boolean;
      operands.number = text == boolean_text(true) ? 1 : 0;
    }
    return done;
  });
}

int shmdis_dict_store(void* dictionary, const char* key, size_t key_size, const char* bytes, size_t size) {
  auto& operands = *static_cast<Operands*>(dictionary);
  return in_dictionary(&operands, [&](Guest& guest) {
    static const Command set = like("set", store);
    static const Command* const del = command_named("del");
    const std::string_view name(key, key_size);
    if (operands.kind == Kind::nil) {
      ask(guest, del, name);
      return done;
    }
    std::optional<NumberText> number;
    std::string_view text = guest.require_within_limit({bytes, size});
    if (operands.kind == Kind::number) text = number.emplace(operands.number).view();
    if (operands.kind == Kind::boolean) text = boolean_text(operands.number != 0);
    const bool could_evict = operands.is_safe && guest.database->account->policy != partition::Policy::noeviction;
    return could_evict ? store_without_evicting(guest, name, text) : run(guest, set, name, text);
  });
}

int shmdis_dict_incr(void* dictionary, const char* key, size_t key_size) {
  auto& operands = *static_cast<Operands*>(dictionary);
  return in_dictionary(&operands, [&](Guest& guest) {
    static const Command incr = like("incr", increment);
    return run_for_number(guest, incr, {key, key_size}, operands);
  });
}

int shmdis_dict_ttl(void* dictionary, const char* key, size_t key_size) {
  auto& operands = *static_cast<Operands*>(dictionary);
  return in_dictionary(&operands, [&](Guest& guest) {
    static const Command pttl = like("pttl", time_to_live);
    return run_for_number(guest, pttl, {key, key_size}, operands);
  });
}

int shmdis_dict_expire(void* dictionary, const char* key, size_t key_size) {
  auto& operands = *static_cast<Operands*>(dictionary);
  return in_dictionary(&operands, [&](Guest& guest) {
    static const Command pexpire = like("pexpire", expire);
    return run(guest, pexpire, std::string_view(key, key_size), NumberText(operands.ttl_ms).view());
  });
}

int shmdis_dict_push(void* dictionary, const char* key, size_t key_size, const char* bytes, size_t size, bool left) {
  auto& operands = *static_cast<Operands*>(dictionary);
  return in_dictionary(&operands, [&](Guest& guest) {
    static const std::array commands = {command_named("rpush"), command_named("lpush")};
    std::string_view text = guest.require_within_limit({bytes, size});
    std::string spelt;
    if (operands.kind == Kind::number) {
      text = spelt = NumberText(operands.number).view();
    } else if (is_quoted_number(text)) {
      text = spelt = fmt::format("\"{}\"", text);
    }
    const Outcome outcome = run(guest, *commands[left ? 1 : 0], std::string_view(key, key_size), text);
    if (outcome <= done_by_evicting)
      operands.number = static_cast<double>(Replies(guest.reply.buffer().view()).number());
    return outcome;
  });
}

int shmdis_dict_pop(void* dictionary, const char* key, size_t key_size, bool left) {
  auto& operands = *static_cast<Operands*>(dictionary);
  return in_dictionary(&operands, [&](Guest& guest) {
    static const std::array commands = {command_named("rpop"), command_named("lpop")};
    const Outcome outcome = run(guest, *commands[left ? 1 : 0], std::string_view(key, key_size));
    if (outcome > done_by_evicting) return outcome;
    Replies replies(guest.reply.buffer().view());
    if (replies.is_null()) return not_found;
    const std::string_view text = replies.bulk();
    if (!hand_back_number(operands, text)) {
      hand_back_text(operands, is_quoted_number(text) ? text.substr(1, text.size() - 2) : text);
    }
    return done;
  });
}

// Hands back the RESP reply as a string.
int shmdis_dict_execute(void* dictionary, const char* request, size_t size) {
  auto& operands = *static_cast<Operands*>(dictionary);
  return in_dictionary(&operands, [&](Guest& guest) {
    guest.execute({request, size});
    hand_back_text(operands, guest.reply.buffer().view());
    return done;
  });
}

}  // extern "C"
#pragma GCC visibility pop

}  // namespace shmdis::client

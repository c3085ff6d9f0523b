// The half of shmdis.lua that must be atomic or quick. That file declares these functions again, for LuaJIT.
#include "client/handle.h"
#include "client/nginx/methods.h"
#include "client/typed_calls.h"

namespace shmdis::client {
namespace {

using compat::Call;
using compat::Command;

// So that get_stale has something to find. Memory that is needed is still taken from them first.
constexpr uint32_t kKeptExpiredMs = 60'000;

struct Dictionary {
  Operands operands;  // first, and all that Lua sees
  Outcome outcome;    // of the last method that the engine ran
  Handle* handle;
  std::string name;
  uint64_t settings_stamp;  // of the guest for which `database` was found
  const partition::Database* database;
  // Of the last general call.
  std::vector<std::string_view> words;
  std::vector<NumberText> numbers;
  std::string_view unread;
};

// A word of a general call, which is a number if it has no bytes.
struct Argument {
  const char* bytes;
  size_t size;
  double number;
};

[[gnu::noinline]] void find_database(Guest& guest, Dictionary& dictionary) {
  guest.require_no_multi();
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

// One handle serves all of a process's dictionaries, so each call selects its own.
template <class Body>
[[gnu::always_inline]] inline int in_dictionary(void* pointer, const Body& body) {
  auto& dictionary = *static_cast<Dictionary*>(pointer);
  const auto ticks = static_cast<int64_t>(dictionary.operands.now_seconds * 1e9);
  return dictionary.handle->call(
      static_cast<uint64_t>(ticks), [&](Guest & guest) __attribute__((always_inline))->int {
        const auto restore = [database = guest.database](Guest* user) { user->database = database; };
        const std::unique_ptr<Guest, decltype(restore)> selection(&guest, restore);
        if (dictionary.settings_stamp != guest.settings_stamp()) [[unlikely]] {
          find_database(guest, dictionary);
        }
        guest.database = dictionary.database;
        guest.operands = &dictionary;
        return body(guest, dictionary.operands);
      });
}

// Through the engine. A command of the table's is `done` unless it fails.
Outcome run_command(Guest& guest, const Command& command, compat::Words words) {
  guest.require_no_multi();
  Outcome& outcome = static_cast<Dictionary*>(guest.operands)->outcome = done;
  const uint64_t evictions = guest.engine().keyspace().evictions();
  guest.run(&command, words);
  const std::string_view reply = guest.reply.buffer().view();
  if (reply.starts_with("-OOM")) return no_memory;
  if (reply.starts_with("-WRONGTYPE") && command.group == compat::Group::list) return not_a_list;
  if (reply.starts_with('-')) Replies::throw_error(reply);
  return outcome == done && guest.engine().keyspace().evictions() != evictions ? done_by_evicting : outcome;
}

template <Method kMethod>
void handler(Call& call) {
  auto& dictionary = *static_cast<Dictionary*>(static_cast<Guest&>(call.session).operands);
  call.reply.raw("+");  // so that what follows cannot look like an error
  dictionary.outcome = kMethod(call, dictionary.operands);
}

// `command` is like the one that the method is to be counted as, with handler<kMethod>.
template <Method kMethod, class... Word>
[[gnu::always_inline]] inline Outcome run(Guest& guest, Operands& operands, const Command& command, Word... word) {
  const std::array<std::string_view, 1 + sizeof...(word)> words{command.name,
                                                                std::string_view(word.data(), word.size())...};
  Outcome outcome = done;
  const auto method = [&](Call & call) __attribute__((always_inline)) { outcome = kMethod(call, operands); };
  if (guest.run_plainly(command, words, method)) [[likely]] {
    return outcome;
  }
  outcome = run_command(guest, command, words);
  guest.reply.buffer().consume(1);
  return outcome;
}

void hand_back_text(Operands& operands, std::string_view text) {
  operands.bytes = text.data();
  operands.size = text.size();
}

template <bool kTakesStale>
int get_value(void* dictionary, std::string_view key) {
  return in_dictionary(
      dictionary, [&](Guest & guest, Operands & operands) __attribute__((always_inline)) {
        static const Command command = like("get", handler<get<kTakesStale>>);
        const Outcome outcome = run<get<kTakesStale>>(guest, operands, command, key);
        hand_back_text(operands, guest.reply.buffer().view());
        return outcome;
      });
}

// The engine makes room ahead of any command with kWrite.
Command without_making_room(Command command) {
  command.flags = compat::kMayWrite;
  return command;
}

Outcome store_without_evicting(Guest& guest, std::string_view key, std::string_view text) {
  static const Command set = without_making_room(like("set", handler<store_safely>));
  static const Command sweep = without_making_room(*command_named("dict.sweep"));
  const std::array words = {set.name, key, text};
  if (const Outcome outcome = run_command(guest, set, words); outcome != no_memory) return outcome;
  guest.reply.buffer().clear();
  if (ask(guest, &sweep, guest.database->name).number() == 0) return no_memory;
  guest.reply.buffer().clear();
  return run_command(guest, set, words);
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

void* shmdis_dict_open(shmdis_handle* handle, const char* name) {
  try {
    auto dictionary =
        std::make_unique<Dictionary>(Dictionary{.handle = reinterpret_cast<Handle*>(handle), .name = name});
    return in_dictionary(dictionary.get(), [](Guest&, Operands&) { return done; }) == done ? dictionary.release()
                                                                                           : nullptr;
  } catch (...) {
    note_error();
    return nullptr;
  }
}

void shmdis_dict_close(void* dictionary) { delete static_cast<Dictionary*>(dictionary); }

int shmdis_dict_get(void* dictionary, const char* key, size_t key_size, bool takes_stale) {
  return takes_stale ? get_value<true>(dictionary, {key, key_size}) : get_value<false>(dictionary, {key, key_size});
}

int shmdis_dict_store(void* dictionary, const char* key, size_t key_size, const char* bytes, size_t size) {
  return in_dictionary(
      dictionary, [&](Guest & guest, Operands & operands) __attribute__((always_inline)) {
        static const Command set = like("set", handler<store>);
        const std::string_view name(key, key_size);
        std::optional<NumberText> number;
        std::string_view text = guest.require_within_limit({bytes, size});
        if (operands.kind == Kind::number) text = number.emplace(operands.number).view();
        if (operands.kind == Kind::boolean) text = boolean_text(operands.number != 0);
        const bool could_evict = operands.is_safe && guest.database->account->policy != partition::Policy::noeviction;
        return could_evict ? store_without_evicting(guest, name, text) : run<store>(guest, operands, set, name, text);
      });
}

int shmdis_dict_delete(void* dictionary, const char* key, size_t key_size) {
  return in_dictionary(dictionary, [&](Guest& guest, Operands&) {
    static const Command* const del = command_named("del");
    ask(guest, del, std::string_view(key, key_size));
    return done;
  });
}

int shmdis_dict_incr(void* dictionary, const char* key, size_t key_size) {
  return in_dictionary(
      dictionary, [&](Guest & guest, Operands & operands) __attribute__((always_inline)) {
        static const Command incr = like("incr", handler<increment>);
        return run<increment>(guest, operands, incr, std::string_view(key, key_size));
      });
}

int shmdis_dict_ttl(void* dictionary, const char* key, size_t key_size) {
  return in_dictionary(dictionary, [&](Guest& guest, Operands& operands) {
    static const Command pttl = like("pttl", handler<time_to_live>);
    return run<time_to_live>(guest, operands, pttl, std::string_view(key, key_size));
  });
}

int shmdis_dict_expire(void* dictionary, const char* key, size_t key_size) {
  return in_dictionary(dictionary, [&](Guest& guest, Operands& operands) {
    static const Command pexpire = like("pexpire", handler<expire>);
    return run<expire>(guest, operands, pexpire, std::string_view(key, key_size), NumberText(operands.ttl_ms).view());
  });
}

int shmdis_dict_push(void* dictionary, const char* key, size_t key_size, const char* bytes, size_t size, bool left) {
  return in_dictionary(dictionary, [&](Guest& guest, Operands& operands) {
    static const std::array commands = {command_named("rpush"), command_named("lpush")};
    const Command& push = *commands[left ? 1 : 0];
    std::string_view text = guest.require_within_limit({bytes, size});
    std::string spelt;
    if (operands.kind == Kind::number) {
      text = spelt = NumberText(operands.number).view();
    } else if (is_quoted_number(text)) {
      text = spelt = fmt::format("\"{}\"", text);
    }
    const Outcome outcome = run_command(guest, push, std::array{push.name, std::string_view(key, key_size), text});
    if (outcome <= done_by_evicting)
      operands.result = static_cast<double>(Replies(guest.reply.buffer().view()).number());
    return outcome;
  });
}

int shmdis_dict_pop(void* dictionary, const char* key, size_t key_size, bool left) {
  return in_dictionary(dictionary, [&](Guest& guest, Operands& operands) {
    static const std::array commands = {command_named("rpop"), command_named("lpop")};
    const Command& pop = *commands[left ? 1 : 0];
    const Outcome outcome = run_command(guest, pop, std::array{pop.name, std::string_view(key, key_size)});
    if (outcome > done_by_evicting) return outcome;
    Replies replies(guest.reply.buffer().view());
    if (replies.is_null()) return not_found;
    const std::string_view text = replies.bulk();
    operands.kind = read_number(text, operands.result) ? Kind::number : Kind::string;
    if (operands.kind == Kind::string)
      hand_back_text(operands, is_quoted_number(text) ? text.substr(1, text.size() - 2) : text);
    return done;
  });
}

// Runs any command, whose reply is then read with shmdis_dict_read.
int shmdis_dict_call(void* pointer, const Argument* arguments, size_t count) {
  return in_dictionary(pointer, [&](Guest& guest, Operands&) {
    auto& dictionary = *static_cast<Dictionary*>(pointer);
    dictionary.words.clear();
    dictionary.numbers.clear();
    dictionary.numbers.reserve(count);
    for (const auto& [bytes, size, number] : std::span(arguments, count)) {
      dictionary.words.push_back(bytes != nullptr ? guest.require_within_limit({bytes, size})
                                                  : dictionary.numbers.emplace_back(number).view());
    }
    guest.engine().keyspace().read_clock();  // a Redis command does not go by nginx's time
    const PlainLocale locale;
    guest.run(dictionary.words);
    if (guest.reply.resp3()) {
      guest.reply.set_resp3(false);
      throw Failure("ERR this module speaks only RESP2");
    }
    dictionary.unread = guest.reply.buffer().view();
    return done;
  });
}

// Takes the next part of the reply, and returns its first byte. Its number or size is the result.
char shmdis_dict_read(void* pointer) {
  auto& dictionary = *static_cast<Dictionary*>(pointer);
  Operands& operands = dictionary.operands;
  std::string_view& unread = dictionary.unread;
  const char type = unread.front();
  const std::string_view line = unread.substr(1, unread.find('\r') - 1);
  unread.remove_prefix(line.size() + 3);
  const int64_t number = type == '+' || type == '-' ? 0 : parse_integer(line).value_or(0);
  operands.result = static_cast<double>(number);
  const bool is_bulk = type == '$' && number >= 0;
  hand_back_text(operands, is_bulk ? unread.substr(0, number) : line);
  if (is_bulk) unread.remove_prefix(number + 2);
  return type;
}

}  // extern "C"
#pragma GCC visibility pop

}  // namespace shmdis::client

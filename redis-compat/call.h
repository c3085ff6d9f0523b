#pragma once

#include "partition/keyspace.h"
#include "redis-compat/error.h"
#include "redis-compat/event_classes.h"
#include "redis-compat/table/command.h"
#include "resp/writer.h"

namespace shmdis::compat {

using partition::Item;
using partition::kNoDeadline;
using partition::Type;

class Engine;
struct Session;
struct Settings;

// Each fails with `error`, or with Redis's usual text.
[[gnu::always_inline]] inline int64_t to_integer(std::string_view word, std::string_view error = kNotAnInteger) {
  const auto value = parse_integer(word);
  if (!value) fail(error);
  return *value;
}
// With no `error`, a number outside the range gets "value is out of range, value must between ...".
int64_t to_integer_in(std::string_view word, int64_t least, int64_t most, std::string_view error = {});
inline int64_t to_count(std::string_view word, std::string_view error = kNotPositive) {
  return to_integer_in(word, 0, INT64_MAX, error);
}
double to_double(std::string_view word, std::string_view error = kNotAFloat);
long double to_long_double(std::string_view word, std::string_view error = kNotAFloat);

// Walks a command's options: `for (Options options = call.options(3); options;) { if (options.take("nx")) ... }`.
class Options {
 public:
  explicit Options(Words words) : next_(words.data()), end_(words.data() + words.size()) {}

  explicit operator bool() const { return next_ < end_; }
  [[nodiscard]] size_t left() const { return static_cast<size_t>(end_ - next_); }
  [[nodiscard]] Words rest() const { return {next_, end_}; }
  // Steps over the next word if it is this keyword and at least `values` words follow it.
  [[gnu::always_inline]] bool take(std::string_view keyword, size_t values = 0) {
    if (left() <= values || !is_word(*next_, keyword)) return false;
    ++next_;
    return true;
  }
  // Fails with a syntax error if there is none.
  std::string_view next() {
    if (next_ == end_) fail(kSyntaxError);
    return *next_++;
  }

 private:
  const std::string_view* next_;
  const std::string_view* end_;
};

// What a blocking command waits for.
struct Wait {
  size_t first_key;  // an index of the words
  size_t key_count;
  Type type;                       // the command runs again whenever one of the keys changes and holds this type
  int64_t deadline_ms;             // then it replies with a null array
  bool on_any_change = false;      // also run it when a key is deleted or takes another type, so that it can fail
  Words words = {};                // to run in place of the original, with its keys at the same indexes
  int64_t retry_ms = kNoDeadline;  // also run it at this time
  bool in_line = false;            // it runs only once no earlier such waiter is left on its one key
};

// One run of one command: all that a handler needs. A handler runs inside a transaction, the same from a socket, MULTI
// or a script. It may be undone and run again, so it changes nothing but keys and the reply, except through Effects.
class Call {
 public:
  enum class Caller : uint8_t {
    client,
    transaction,
    script,
    waker,  // on behalf of a blocked client, inside the transaction that made its key ready
  };

  Engine& engine;
  partition::Keyspace& keyspace;
  Session& session;
  const partition::Database& database;  // the one that was selected when the command began
  resp::Writer& reply;
  const CommandRow& command;
  const Words words;
  const uint64_t* const digests;  // for each word, its digest if it is known to be a key, or 0; may be null
  const Caller caller;
  const uint32_t notified_classes;  // 0 while keyspace notifications are off

  [[nodiscard]] size_t size() const { return words.size(); }
  [[nodiscard]] std::string_view operator[](size_t index) const { return words[index]; }
  [[nodiscard]] Options options(size_t first) const { return Options(words.subspan(first)); }
  [[nodiscard]] int64_t now_ms() const { return keyspace.now_ms(); }
  [[nodiscard]] const Settings& settings() const;
  [[noreturn]] void fail_arity() const;
  [[noreturn]] void fail_subcommand_syntax() const;

  [[nodiscard, gnu::always_inline]] partition::Key key(size_t index) const {
    if (digests != nullptr && digests[index] != 0) [[likely]] {
      return {words[index], digests[index]};
    }
    return keyspace.key(words[index]);
  }
  // The key at this index of the words; see Keyspace for what each counts. With a type, they fail on any other.
  [[nodiscard]] Item read(size_t index) const;
  [[nodiscard]] Item write(size_t index) const;
  [[nodiscard]] Item inspect(size_t index) const;
  [[nodiscard, gnu::always_inline]] Item read(size_t index, Type type) const {
    Item item = read(index);
    require(item, type);
    return item;
  }
  [[nodiscard, gnu::always_inline]] Item write(size_t index, Type type) const {
    Item item = write(index);
    require(item, type);
    return item;
  }
  [[gnu::always_inline]] static void require(const Item& item, Type type) {
    if (item && item.type() != type) fail(kWrongType);
  }
  static Item checked(const Item& item, Type type) {
    require(item, type);
    return item;
  }
  // The database that a client's word names. Fails if there is none.
  [[nodiscard]] const partition::Database& database_numbered(int64_t index) const;

  // Sends a keyspace notification, if any are wanted. `subkeys` are the hash fields that it concerns.
  void notify(const Item& item, uint32_t event_class, std::string_view event, Words subkeys = {}) const {
    if (notified_classes != 0) [[unlikely]] {
      send_notification(item, event_class, event, subkeys);
    }
  }
  // The same, followed by "del" if the change left the collection empty and so removed its key.
  void notify_removal(const Item& item, uint32_t event_class, std::string_view event, Words subkeys = {}) const {
    notify(item, event_class, event, subkeys);
    if (!item) notify(item, kEventGeneric, "del");
  }
  // Removes a key and sends "del". False if it was missing.
  bool remove(Item& item) const {
    if (!item) return false;
    item.remove();
    notify(item, kEventGeneric, "del");
    return true;
  }
  // Sends "overwritten", and "type_changed" if need be. Call it before a whole value is replaced.
  void notify_replacement(const Item& item, Type new_type) const {
    if (notified_classes == 0 || !item) return;
    notify(item, kEventOverwritten, "overwritten");
    if (item.type() != new_type) notify(item, kEventTypeChanged, "type_changed");
  }

  // A blocking command's timeout, in seconds with a fraction or in whole milliseconds, as a deadline.
  [[nodiscard]] int64_t deadline_in_seconds(std::string_view word) const;
  [[nodiscard]] int64_t deadline_in_ms(std::string_view word) const;
  // Makes the client wait; the handler then returns without a reply. False inside MULTI or a script, which never wait.
  [[nodiscard]] bool block(const Wait& wait) const;

 private:
  void send_notification(const Item& item, uint32_t event_class, std::string_view event, Words subkeys) const;
};

}  // namespace shmdis::compat

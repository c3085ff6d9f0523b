// Getting, setting and deleting whole strings.
#include "redis-compat/arguments/expiry_options.h"
#include "redis-compat/call.h"

namespace shmdis::compat {
namespace {

constexpr size_t kDigestChars = 16;

std::string digest_of(std::string_view value) { return fmt::format("{:016x}", shm::hash_bytes(value, 0)); }

// IFEQ, IFNE, IFDEQ or IFDNE, and the value or digest that follows it.
struct Comparison {
  bool by_digest;
  bool wants_equal;
  std::string_view operand;

  static std::optional<Comparison> take(Options& options) {
    if (options.take("ifeq", 1)) return Comparison{false, true, options.next()};
    if (options.take("ifne", 1)) return Comparison{false, false, options.next()};
    if (options.take("ifdeq", 1)) return Comparison{true, true, options.next()};
    if (options.take("ifdne", 1)) return Comparison{true, false, options.next()};
    return std::nullopt;
  }

  [[nodiscard]] bool is_like(const Comparison& other) const {
    return by_digest == other.by_digest && wants_equal == other.wants_equal;
  }

  [[nodiscard]] bool holds_for(const Item& item) const {
    if (!item) return !wants_equal;
    const std::string_view value = Call::checked(item, Type::string).value();
    if (!by_digest) return (value == operand) == wants_equal;
    if (operand.size() != kDigestChars) fail("ERR must be exactly {} hexadecimal characters", kDigestChars);
    return is_word(operand, digest_of(value)) == wants_equal;
  }
};

// The options of SET, MSETEX and GETEX. Each may be repeated, and the last wins, but rivals are a syntax error.
struct SetOptions {
  enum class Of : uint8_t { set, msetex, getex };

  bool nx = false;
  bool xx = false;
  bool get = false;
  bool keep_ttl = false;
  bool persist = false;
  std::optional<Expiry> expiry;
  std::optional<Comparison> comparison;

  [[gnu::always_inline]] SetOptions(Options options, Of command) {
    while (options) {
      if (const auto taken = Expiry::take(options)) {
        if (expiry && expiry->form != taken->form) fail(kSyntaxError);
        expiry = taken;
      } else if (command != Of::getex && options.take("nx")) {
        nx = true;
      } else if (command != Of::getex && options.take("xx")) {
        xx = true;
      } else if (command != Of::getex && options.take("keepttl")) {
        keep_ttl = true;
      } else if (command == Of::getex && options.take("persist")) {
        persist = true;
      } else if (command == Of::set && options.take("get")) {
        get = true;
      } else {
        const auto next = command == Of::set ? Comparison::take(options) : std::nullopt;
        if (!next || nx || xx || (comparison && !comparison->is_like(*next))) fail(kSyntaxError);
        comparison = next;
      }
    }
    if ((nx && xx) || (expiry && (keep_ttl || persist))) fail(kSyntaxError);
  }

  [[nodiscard, gnu::always_inline]] int64_t deadline_ms(const Call& call) const {
    return expiry ? expiry->deadline_ms(call) : kNoDeadline;
  }
  [[nodiscard, gnu::always_inline]] bool allow(const Item& item) const {
    return !(item ? nx : xx) && (!comparison || comparison->holds_for(item));
  }
};

[[gnu::always_inline]] inline void reply_value(Call& call, const Item& item) {
  item ? call.reply.bulk(item.value()) : call.reply.null();
}

[[gnu::always_inline]] inline void replace(Call& call, Item& item, std::string_view value, int64_t deadline_ms) {
  call.notify_replacement(item, Type::string);
  item.assign(Type::string, value, deadline_ms);
  call.notify(item, kEventString, "set");
}

[[gnu::always_inline]] inline void replace_until(Call& call, Item& item, std::string_view value, int64_t deadline_ms) {
  if (call.keyspace.is_due(deadline_ms)) [[unlikely]] {
    call.remove(item);
    return;
  }
  replace(call, item, value, deadline_ms);
  call.notify(item, kEventGeneric, "expire");
}

void get(Call& call) { reply_value(call, call.read(1, Type::string)); }

void mget(Call& call) {
  call.reply.array(call.size() - 1);
  for (size_t index = 1; index < call.size(); ++index) {
    const Item item = call.read(index);
    (item && item.type() == Type::string) ? call.reply.bulk(item.value()) : call.reply.null();
  }
}

void getdel(Call& call) {
  Item item = call.read(1, Type::string);
  reply_value(call, item);
  call.remove(item);
}

void getex(Call& call) {
  const SetOptions options(call.options(2), SetOptions::Of::getex);
  Item item = call.read(1, Type::string);
  reply_value(call, item);
  if (item && options.expiry) expire_key(call, item, options.deadline_ms(call));
  if (options.persist) persist_key(call, item);
}

void digest(Call& call) {
  const Item item = call.read(1, Type::string);
  item ? call.reply.bulk(digest_of(item.value())) : call.reply.null();
}

// Kept out of line, so that a plain SET does not pay for its stack frame.
[[gnu::noinline]] void set_with_options(Call& call) {
  const SetOptions options(call.options(3), SetOptions::Of::set);
  const int64_t deadline_ms = options.deadline_ms(call);
  if (options.get) get(call);
  Item item = call.write(1);
  const bool allowed = options.allow(item);
  if (allowed && options.expiry) {
    replace_until(call, item, call[2], deadline_ms);
  } else if (allowed) {
    replace(call, item, call[2], options.keep_ttl ? item.deadline_ms() : kNoDeadline);
  }
  if (!options.get) allowed ? call.reply.ok() : call.reply.null();
}

void set(Call& call) {
  if (call.size() > 3) return set_with_options(call);
  Item item = call.write(1);
  replace(call, item, call[2], kNoDeadline);
  call.reply.ok();
}

template <TimeForm kForm>
void setex(Call& call) {
  const int64_t deadline_ms = Expiry{kForm, call[2]}.deadline_ms(call);
  Item item = call.write(1);
  replace_until(call, item, call[3], deadline_ms);
  call.reply.ok();
}

void setnx(Call& call) {
  Item item = call.write(1);
  call.reply.integer(item ? 0 : 1);
  if (!item) replace(call, item, call[2], kNoDeadline);
}

void getset(Call& call) {
  get(call);
  Item item = call.write(1);
  replace(call, item, call[2], kNoDeadline);
}

void replace_pairs(Call& call) {
  for (size_t index = 1; index < call.size(); index += 2) {
    Item item = call.write(index);
    replace(call, item, call[index + 1], kNoDeadline);
  }
}

void mset(Call& call) {
  if (call.size() % 2 == 0) call.fail_arity();
  replace_pairs(call);
  call.reply.ok();
}

void msetnx(Call& call) {
  if (call.size() % 2 == 0) call.fail_arity();
  for (size_t index = 1; index < call.size(); index += 2) {
    if (call.write(index)) return call.reply.integer(0);
  }
  replace_pairs(call);
  call.reply.integer(1);
}

void msetex(Call& call) {
  const size_t end = 2 + 2 * static_cast<size_t>(to_integer_in(call[1], 1, INT32_MAX, "ERR invalid numkeys value"));
  if (end > call.size()) fail("ERR wrong number of key-value pairs");
  const SetOptions options(call.options(end), SetOptions::Of::msetex);
  const int64_t deadline_ms = options.deadline_ms(call);
  for (size_t index = 2; (options.nx || options.xx) && index < end; index += 2) {
    if (!options.allow(call.write(index))) return call.reply.integer(0);
  }
  for (size_t index = 2; index < end; index += 2) {
    Item item = call.write(index);
    call.notify_replacement(item, Type::string);
    item.assign(Type::string, call[index + 1], options.keep_ttl ? item.deadline_ms() : deadline_ms);
    // Unlike SET, it announces the deadline first.
    if (options.expiry) call.notify(item, kEventGeneric, "expire");
    call.notify(item, kEventString, "set");
  }
  call.reply.integer(1);
}

void delex(Call& call) {
  if (call.size() != 2 && call.size() != 4) call.fail_arity();
  Options options = call.options(2);
  Item item = options ? call.read(1) : call.write(1);
  if (item && options) {
    if (item.type() != Type::string) fail("ERR Key should be of string type if conditions are specified");
    const auto comparison = Comparison::take(options);
    if (!comparison) fail("ERR Invalid condition. Use IFEQ, IFNE, IFDEQ, or IFDNE");
    if (!comparison->holds_for(item)) return call.reply.integer(0);
  }
  call.reply.integer(call.remove(item) ? 1 : 0);
}

void delifeq(Call& call) {
  Item item = call.write(1, Type::string);
  call.reply.integer(item.value() == call[2] && call.remove(item) ? 1 : 0);
}

bool is_comparison(std::string_view word) {
  const std::string_view words[] = {word, {}};
  Options options(words);
  return Comparison::take(options).has_value();
}

void find_set_key(Words words, KeyVisitor visit) {
  uint16_t flags = kOW | kUpdate;
  for (const std::string_view word : words.subspan(3)) {
    if (is_word(word, "get")) return visit(1, kRW | kAccess | kUpdate);
    if (is_comparison(word)) flags = kRW | kUpdate;
  }
  visit(1, flags);
}

void find_delex_key(Words words, KeyVisitor visit) {
  visit(1, std::any_of(words.begin() + 2, words.end(), is_comparison) ? kRW | kDelete : kRM | kDelete);
}

// clang-format off
constexpr CommandRow kStringRows[] = {
    {"get", get, 2, kReadOnly | kFast, {key_at(1, kRO | kAccess)},
     "key", "Gets a string."},
    {"mget", mget, -2, kReadOnly | kFast, {keys_from(1, kRO | kAccess)},
     "key [key ...]", "Gets several strings at one instant."},
    {"getdel", getdel, 2, kWrite | kFast, {key_at(1, kRW | kAccess | kDelete)},
     "key", "Gets a string and deletes its key."},
    {"getex", getex, -2, kWrite | kFast, {key_at(1, kRW | kAccess | kUpdate)},
     "key [EX seconds | PX milliseconds | EXAT unix-time-seconds | PXAT unix-time-milliseconds | PERSIST]",
     "Gets a string and changes its deadline."},
    {"digest", digest, 2, kReadOnly | kFast, {key_at(1, kRO | kAccess)},
     "key", "Hashes a string, for use with IFDEQ and IFDNE."},
    {"set", set, -3, kWrite | kDenyOom | kBrief, {key_at(1, kRW | kAccess | kUpdate | kVariableFlags)},
     "key value [NX | XX | IFEQ ifeq-value | IFNE ifne-value | IFDEQ ifdeq-digest | IFDNE ifdne-digest] [GET] "
     "[EX seconds | PX milliseconds | EXAT unix-time-seconds | PXAT unix-time-milliseconds | KEEPTTL]",
     "Stores a string in place of whatever the key held.", find_set_key},
    {"setex", setex<TimeForm::ex>, 4, kWrite | kDenyOom | kBrief, {key_at(1, kOW | kUpdate)},
     "key seconds value", "Stores a string for some seconds."},
    {"psetex", setex<TimeForm::px>, 4, kWrite | kDenyOom | kBrief, {key_at(1, kOW | kUpdate)},
     "key milliseconds value", "Stores a string for some milliseconds."},
    {"setnx", setnx, 3, kWrite | kDenyOom | kFast, {key_at(1, kOW | kInsert)},
     "key value", "Stores a string if the key is missing."},
    {"getset", getset, 3, kWrite | kDenyOom | kFast, {key_at(1, kRW | kAccess | kUpdate)},
     "key value", "Stores a string and gives back the old one."},
    {"mset", mset, -3, kWrite | kDenyOom | kBrief, {keys_from(1, kOW | kUpdate, -1, 2)},
     "key value [key value ...]", "Stores several strings at one instant."},
    {"msetnx", msetnx, -3, kWrite | kDenyOom | kBrief, {keys_from(1, kOW | kInsert, -1, 2)},
     "key value [key value ...]", "Stores several strings if all their keys are missing."},
    {"msetex", msetex, -4, kWrite | kDenyOom | kBrief, {keys_counted_at(1, kOW | kUpdate, 2)},
     "numkeys key value [key value ...] [NX | XX] "
     "[EX seconds | PX milliseconds | EXAT unix-time-seconds | PXAT unix-time-milliseconds | KEEPTTL]",
     "Stores several strings with one deadline."},
    {"delex", delex, -2, kWrite | kFast, {key_at(1, kRW | kDelete | kVariableFlags)},
     "key [IFEQ ifeq-value | IFNE ifne-value | IFDEQ ifdeq-digest | IFDNE ifdne-digest]",
     "Deletes a key if its string passes a comparison.", find_delex_key},
    {"delifeq", delifeq, 3, kWrite | kFast, {key_at(1, kRW | kAccess | kDelete)},
     "key value", "Deletes a key if it holds this string."},
};
// clang-format on

}  // namespace

Family string_commands() { return {Group::string, kStringRows}; }

}  // namespace shmdis::compat

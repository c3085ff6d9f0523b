// The hash commands that take a FIELDS list: those for the deadlines of fields, and HGETDEL. Redis reads that list in
// three ways, each with errors of its own.
#include "partition/values/hash_value.h"
#include "redis-compat/arguments/expiry_options.h"
#include "redis-compat/changed_fields.h"

namespace shmdis::compat {
namespace {

using partition::Element;
using partition::HashValue;

constexpr int64_t kLastFieldDeadlineMs = (int64_t{1} << 46) - 1;

// What the commands reply for each field, where that is not a time or a value.
constexpr int64_t kNoSuchField = -2;
constexpr int64_t kHasNoDeadline = -1;
constexpr int64_t kConditionNotMet = 0;
constexpr int64_t kChanged = 1;
constexpr int64_t kErased = 2;

int64_t to_field_deadline(const Call& call, TimeForm form, std::string_view word) {
  const int64_t amount = to_integer(word);
  if (amount < 0) fail("ERR invalid expire time, must be >= 0");
  const int64_t deadline_ms = to_deadline(call, form, amount);
  if (deadline_ms > kLastFieldDeadlineMs) fail_expire_time(call);
  return deadline_ms;
}

// For a command with no options.
Words only_fields(const Call& call) {
  if (!is_word(call[2], "fields")) fail("ERR Mandatory argument FIELDS is missing or not at the right position");
  const int64_t count = to_integer_in(call[3], 1, INT64_MAX, "ERR Number of fields must be a positive integer");
  if (static_cast<size_t>(count) != call.size() - 4)
    fail("ERR The `numfields` parameter must match the number of arguments");
  return call.words.subspan(4);
}

// For a command whose options may come before or after the list. `take_option` steps over one, if it knows it, and
// `count_words` reads the count that follows FIELDS.
Words fields_among_options(Options options, FunctionRef<bool(Options&)> take_option,
                           FunctionRef<size_t(Options&)> count_words) {
  Words fields;
  while (options) {
    if (options.take("fields")) {
      if (!fields.empty()) fail("ERR FIELDS keyword specified multiple times");
      const size_t count = count_words(options);
      if (count > options.left()) fail("ERR wrong number of arguments");
      fields = options.rest().first(count);
      options = Options(options.rest().subspan(count));
    } else if (!take_option(options)) {
      fail("ERR unknown argument: {}", excerpt(options.next()));
    }
  }
  if (fields.empty()) fail("ERR missing FIELDS argument");
  return fields;
}

// The options that HGETEX and HSETEX share.
class TimingOption {
 public:
  // `other` is the keyword that may stand in place of a time.
  TimingOption(const Call& call, std::string_view other, std::string_view other_in_capitals)
      : call_(call), other_(other), other_in_capitals_(other_in_capitals) {}

  // kNoDeadline unless a time was given.
  [[nodiscard]] int64_t deadline_ms() const { return deadline_ms_; }
  [[nodiscard]] bool has_other() const { return given_ && deadline_ms_ == kNoDeadline; }

  bool take(Options& options) {
    const std::optional<Expiry> expiry = Expiry::take(options);
    const bool lacks_time =
        !expiry && (options.take("ex") || options.take("px") || options.take("exat") || options.take("pxat"));
    if (!expiry && !lacks_time && !options.take(other_)) return false;
    if (std::exchange(given_, true))
      fail("ERR Only one of EX, PX, EXAT, PXAT or {} arguments can be specified", other_in_capitals_);
    if (lacks_time) fail("ERR missing expire time");
    if (expiry) deadline_ms_ = to_field_deadline(call_, expiry->form, expiry->amount);
    return true;
  }

 private:
  const Call& call_;
  std::string_view other_;
  std::string_view other_in_capitals_;
  bool given_ = false;
  int64_t deadline_ms_ = kNoDeadline;
};

size_t take_field_count(const Call& call, Options& options) {
  if (!options) call.fail_arity();
  return static_cast<size_t>(to_integer_in(options.next(), 1, INT32_MAX, "ERR invalid number of fields"));
}

// Gives fields one deadline, or takes theirs away, or erases them if it has come.
class Retiming {
 public:
  Retiming(const Call& call, Item& item, int64_t deadline_ms)
      : item_(item),
        hash_(item),
        changed_(call),
        deadline_ms_(deadline_ms),
        erases_(call.keyspace.is_due(deadline_ms)) {}

  [[nodiscard]] std::optional<Element> find(std::string_view name) const { return hash_.find(name); }
  // `field` is what `find` gave for the name.
  int64_t apply(std::string_view name, const Element& field) {
    if (deadline_ms_ == kNoDeadline && !field.has_deadline()) return kHasNoDeadline;
    changed_.add(name);
    erases_ ? hash_.erase(name) : hash_.set({name, field.value, deadline_ms_});
    return erases_ ? kErased : kChanged;
  }
  void notify() const {
    if (erases_) return changed_.notify(item_, "hdel");
    changed_.notify(item_, deadline_ms_ == kNoDeadline ? "hpersist" : "hexpire");
  }

 private:
  Item& item_;
  HashValue hash_;
  ChangedFields changed_;
  int64_t deadline_ms_;
  bool erases_;
};

void retime_fields(Call& call, Item& item, Words names, int64_t deadline_ms, const ExpiryCondition& condition) {
  Retiming retiming(call, item, deadline_ms);
  call.reply.array(names.size());
  for (const std::string_view name : names) {
    const std::optional<Element> field = retiming.find(name);
    if (!field) {
      call.reply.integer(kNoSuchField);
    } else {
      call.reply.integer(condition.allows(field->deadline_ms, deadline_ms) ? retiming.apply(name, *field)
                                                                           : kConditionNotMet);
    }
  }
  retiming.notify();
}

template <TimeForm kForm>
void hexpire(Call& call) {
  Item item = call.write(1, Type::hash);
  const int64_t deadline_ms = to_field_deadline(call, kForm, call[2]);
  ExpiryCondition condition;
  const auto count_words = [](Options& options) {
    if (options.left() < 2) fail("ERR FIELDS requires at least numfields and one field argument");
    return static_cast<size_t>(
        to_integer_in(options.next(), 1, INT32_MAX, "ERR Parameter `numFields` should be greater than 0"));
  };
  const Words names = fields_among_options(
      call.options(3), [&](Options& options) { return condition.take(options); }, count_words);
  if (int{condition.nx} + int{condition.xx} + int{condition.gt} + int{condition.lt} > 1)
    fail("ERR Multiple condition flags specified");
  retime_fields(call, item, names, deadline_ms, condition);
}

void hpersist(Call& call) {
  Item item = call.write(1, Type::hash);
  retime_fields(call, item, only_fields(call), kNoDeadline, {});
}

template <TimeForm kForm>
void httl(Call& call) {
  Item item = call.read(1, Type::hash);
  const Words names = only_fields(call);
  const HashValue hash(item);
  call.reply.array(names.size());
  for (const std::string_view name : names) {
    const std::optional<Element> field = hash.find(name);
    if (!field || !field->has_deadline()) {
      call.reply.integer(field ? kHasNoDeadline : kNoSuchField);
      continue;
    }
    const int64_t time_ms = field->deadline_ms - (is_relative(kForm) ? call.now_ms() : 0);
    call.reply.integer(is_in_seconds(kForm) ? (time_ms + 999) / 1000 : time_ms);
  }
}

// Replies with the values, and gives the fields the deadline if there is one.
void get_fields(Call& call, Item& item, Words names, std::optional<int64_t> deadline_ms) {
  Retiming retiming(call, item, deadline_ms.value_or(kNoDeadline));
  call.reply.array(names.size());
  for (const std::string_view name : names) {
    const std::optional<Element> field = retiming.find(name);
    field ? call.reply.bulk(field->value) : call.reply.null();
    if (field && deadline_ms) retiming.apply(name, *field);
  }
  retiming.notify();
}

void hgetdel(Call& call) {
  Item item = call.write(1, Type::hash);
  get_fields(call, item, only_fields(call), 0);
}

void hgetex(Call& call) {
  Item item = call.write(1, Type::hash);
  TimingOption timing(call, "persist", "PERSIST");
  const Words names = fields_among_options(
      call.options(2), [&](Options& options) { return timing.take(options); },
      [&](Options& options) { return take_field_count(call, options); });
  const bool retimes = timing.has_other() || timing.deadline_ms() != kNoDeadline;
  get_fields(call, item, names, retimes ? std::optional(timing.deadline_ms()) : std::nullopt);
}

void hsetex(Call& call) {
  TimingOption timing(call, "keepttl", "KEEPTTL");
  std::optional<bool> must_exist;
  const auto take_option = [&](Options& options) {
    const bool fxx = options.take("fxx");
    if (!fxx && !options.take("fnx")) return timing.take(options);
    if (std::exchange(must_exist, fxx)) fail("ERR Only one of FXX or FNX arguments can be specified");
    return true;
  };
  const Words words = fields_among_options(call.options(2), take_option,
                                           [&](Options& options) { return 2 * take_field_count(call, options); });

  Item item = call.write(1, Type::hash);
  HashValue hash(item);
  for (size_t index = 0; must_exist && index < words.size(); index += 2) {
    if (hash.contains(words[index]) != *must_exist) return call.reply.integer(0);
  }
  const bool erases = call.keyspace.is_due(timing.deadline_ms());
  for (size_t index = 0; index < words.size(); index += 2) {
    Element field{words[index], words[index + 1], erases ? kNoDeadline : timing.deadline_ms()};
    if (timing.has_other()) field.deadline_ms = hash.find(field.name).value_or(Element{}).deadline_ms;
    hash.set(field);
  }
  ChangedFields changed(call);
  changed.add_names_of(words);
  changed.notify(item, "hset");
  for (size_t index = 0; erases && index < words.size(); index += 2) hash.erase(words[index]);
  if (timing.deadline_ms() != kNoDeadline) changed.notify(item, erases ? "hdel" : "hexpire");
  call.reply.integer(1);
}

// clang-format off
constexpr CommandRow kHashExpiryRows[] = {
    {"hexpire", hexpire<TimeForm::ex>, -6, kWrite | kFast, {key_at(1, kRW | kUpdate)},
     "key seconds [NX | XX | GT | LT] FIELDS numfields field [field ...]",
     "Makes fields expire after some seconds."},
    {"hpexpire", hexpire<TimeForm::px>, -6, kWrite | kFast, {key_at(1, kRW | kUpdate)},
     "key milliseconds [NX | XX | GT | LT] FIELDS numfields field [field ...]",
     "Makes fields expire after some milliseconds."},
    {"hexpireat", hexpire<TimeForm::exat>, -6, kWrite | kFast, {key_at(1, kRW | kUpdate)},
     "key unix-time-seconds [NX | XX | GT | LT] FIELDS numfields field [field ...]",
     "Makes fields expire at a Unix time in seconds."},
    {"hpexpireat", hexpire<TimeForm::pxat>, -6, kWrite | kFast, {key_at(1, kRW | kUpdate)},
     "key unix-time-milliseconds [NX | XX | GT | LT] FIELDS numfields field [field ...]",
     "Makes fields expire at a Unix time in milliseconds."},
    {"hpersist", hpersist, -5, kWrite | kFast, {key_at(1, kRW | kUpdate)},
     "key FIELDS numfields field [field ...]", "Stops fields from expiring."},
    {"httl", httl<TimeForm::ex>, -5, kReadOnly | kFast, {key_at(1, kRO | kAccess)},
     "key FIELDS numfields field [field ...]", "Tells how many seconds fields have left."},
    {"hpttl", httl<TimeForm::px>, -5, kReadOnly | kFast, {key_at(1, kRO | kAccess)},
     "key FIELDS numfields field [field ...]", "Tells how many milliseconds fields have left."},
    {"hexpiretime", httl<TimeForm::exat>, -5, kReadOnly | kFast, {key_at(1, kRO | kAccess)},
     "key FIELDS numfields field [field ...]", "Tells when fields expire, as Unix times in seconds."},
    {"hpexpiretime", httl<TimeForm::pxat>, -5, kReadOnly | kFast, {key_at(1, kRO | kAccess)},
     "key FIELDS numfields field [field ...]", "Tells when fields expire, as Unix times in milliseconds."},
    {"hgetdel", hgetdel, -5, kWrite | kFast, {key_at(1, kRW | kAccess | kDelete)},
     "key FIELDS numfields field [field ...]", "Gets the values of fields and removes them."},
    {"hgetex", hgetex, -5, kWrite | kFast, {key_at(1, kRW | kAccess | kUpdate)},
     "key [EX seconds | PX milliseconds | EXAT unix-time-seconds | PXAT unix-time-milliseconds | PERSIST] "
     "FIELDS numfields field [field ...]",
     "Gets the values of fields and changes when they expire."},
    {"hsetex", hsetex, -6, kWrite | kDenyOom | kFast, {key_at(1, kRW | kUpdate)},
     "key [FNX | FXX] [EX seconds | PX milliseconds | EXAT unix-time-seconds | PXAT unix-time-milliseconds | KEEPTTL] "
     "FIELDS numfields field value [field value ...]",
     "Sets fields and when they expire."},
};
// clang-format on

}  // namespace

Family hash_expiry_commands() { return {Group::hash, kHashExpiryRows}; }

}  // namespace shmdis::compat

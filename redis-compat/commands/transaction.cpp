#include "redis-compat/clients/multi.h"
#include "redis-compat/engine/engine.h"

namespace shmdis::compat {
namespace {

void multi(Call& call) {
  if ((call.session.modes & kInMulti) != 0) fail("ERR MULTI calls can not be nested");
  call.session.modes |= kInMulti;  // nothing that follows can fail
  call.reply.ok();
}

void discard(Call& call) {
  if ((call.session.modes & kInMulti) == 0) fail("ERR DISCARD without MULTI");
  end_multi(call.engine, call.session);
  call.reply.ok();
}

// Any other lock that the transaction turns out to need is taken when it is reached.
void lock_declared_keys(const Call& call, Words words) {
  std::vector<const shm::Lock*> locks;
  locks.reserve(call.session.watched.size() + call.session.queue.commands.size());
  const auto add = [&](const partition::Database& database, std::string_view name) {
    locks.push_back(&database.route(call.keyspace.key(name)).lock);
  };
  for (const WatchedKey& watched : call.session.watched) add(*watched.database, watched.name);
  for (const auto& [command, word_count] : call.session.queue.commands) {
    for_each_key(*command, words.first(word_count), [&](size_t index, uint16_t) { add(call.database, words[index]); });
    words = words.subspan(word_count);
  }
  call.keyspace.transaction().lock_all(locks);
  call.engine.freeze_time();
}

void exec(Call& call) {
  Session& session = call.session;
  if ((session.modes & kInMulti) == 0) fail("ERR EXEC without MULTI");
  const CommandQueue& queue = session.queue;
  const std::vector<std::string_view> all_words = words_of(queue);

  lock_declared_keys(call, all_words);
  const bool unchanged = end_multi(call.engine, session);
  if ((session.modes & kMultiFailed) != 0) {
    return call.engine.reply_error(call.reply, "EXECABORT Transaction discarded because of previous errors.");
  }
  if (!unchanged) return call.reply.null_array();

  call.reply.array(queue.commands.size());
  Words words = all_words;
  for (const auto& [command, word_count] : queue.commands) {
    call.engine.run_nested(session, call.reply, *command, words.first(word_count), Call::Caller::transaction);
    words = words.subspan(word_count);
  }
}

void watch_keys(Call& call) {
  if ((call.session.modes & kInMulti) != 0) fail("ERR WATCH inside MULTI is not allowed");
  for (size_t index = 1; index < call.size(); ++index) watch(call.engine, call.session, call.key(index));
  call.reply.ok();
}

void unwatch(Call& call) {
  if (call.caller == Call::Caller::client) end_multi(call.engine, call.session);
  call.reply.ok();
}

constexpr uint32_t kControl = kAnyTime | kFast | kAllowBusy;

// clang-format off
constexpr CommandRow kTransactionRows[] = {
    {"multi", multi, 1, kControl | kNotQueued, {},
     "", "Starts queueing commands for a transaction."},
    {"exec", exec, 1, kAnyTime | kSkipSlowlog | kNotQueued | kBrief | kRunsOthers, {},
     "", "Runs the queued commands as one, unless a watched key has changed."},
    {"discard", discard, 1, kControl | kNotQueued, {},
     "", "Drops the queued commands."},
    {"watch", watch_keys, -2, kControl | kNotQueued, {keys_from(1, kRO)},
     "key [key ...]", "Makes the next EXEC fail if any of the keys changes first."},
    {"unwatch", unwatch, 1, kControl, {},
     "", "Stops watching keys."},
};
// clang-format on

}  // namespace

Family transaction_commands() { return {Group::transactions, kTransactionRows}; }

}  // namespace shmdis::compat

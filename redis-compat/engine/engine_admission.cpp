// Whether, and how, a request may run: the checks that only a session in some special mode needs.
#include "redis-compat/clients/multi.h"
#include "redis-compat/engine/engine.h"
#include "redis-compat/replica.h"
#include "redis-compat/saving.h"
#include "redis-compat/scripting/scripting.h"
#include "redis-compat/scripting/source.h"

namespace shmdis::compat {
namespace {

bool is_exec(const Command& command) { return command.name == "exec"; }

// The flags of what the command would run.
uint32_t effective_flags(const Session& session, const Command& command) {
  uint32_t flags = command.flags;
  if (!is_exec(command)) return flags;
  for (const CommandQueue::Queued& queued : session.queue.commands) flags |= queued.command->flags;
  return flags;
}

// False too if the script cannot be found or read.
bool declares_no_writes(Engine& engine, const Command& command, Words words) {
  uint32_t declared = 0;
  try {
    engine.try_transact([&] {
      if (command.name == "fcall") {
        declared = engine.scripting().libraries.flags_of(words[1]);
      } else if (const auto text = command.name == "eval" ? words[1] : engine.scripting().scripts.find_text(words[1])) {
        declared = scripting::parse_script(*text).flags;
      }
    });
  } catch (const CommandError&) {
    return false;
  }
  return (declared & scripting::kNoWrites) != 0;
}

// Like effective_flags, but a script that declares no writes counts as a read. That is too slow to find out always.
uint32_t flags_for_pause(Engine& engine, const Session& session, const Command& command, Words words) {
  const auto flags_of = [&](const Command& one, Words its_words) {
    const bool reads = (one.flags & (kRunsOthers | kMayWrite)) == (kRunsOthers | kMayWrite) &&
                       declares_no_writes(engine, one, its_words);
    return reads ? (one.flags & ~kMayWrite) | kReadOnly : one.flags;
  };
  uint32_t flags = flags_of(command, words);
  if (!is_exec(command)) return flags;
  const std::vector<std::string_view> all_words = words_of(session.queue);
  Words rest = all_words;
  for (const auto& [queued, word_count] : session.queue.commands) {
    flags |= flags_of(*queued, rest.first(word_count));
    rest = rest.subspan(word_count);
  }
  return flags;
}

}  // namespace

void Engine::screen(Session& session, const Request& request) {
  if (request.command == nullptr) {
    // A web page can make a browser send an HTTP request here, whose body would be read as commands.
    if (is_word(request.words[0], "post") || is_word(request.words[0], "host:")) {
      host_.warn("Dropped a connection that sent an HTTP request, which may be an attack through a browser");
      session.modes |= kKilled;
      return;
    }
    const Command* named = commands_.resolve(request.words);
    return reject(session, named, named != nullptr ? arity_error(*named) : unknown_command_error(request.words));
  }
  const Command& command = *request.command;
  if (const std::string error = objection(session, request); !error.empty()) return reject(session, &command, error);
  if ((session.modes & kMayPause) != 0 &&
      held_by_pause(session, flags_for_pause(*this, session, command, request.words)))
    return;
  if ((session.modes & kInMulti) == 0 || (command.flags & kNotQueued) != 0) {
    const bool writes_on_replica = (session.modes & kOnReplica) != 0 && (command.flags & kWrite) != 0;
    return writes_on_replica ? write_on_replica(session, request) : perform_screened(session, request);
  }

  if ((session.modes & kClustered) != 0 && !aside_ && is_redirected_from_queue(session, request)) return;
  if (over_limit(session) && (command.flags & kDenyOom) != 0 &&
      session.database->account->policy == partition::Policy::noeviction) {
    return reject(session, &command, kOutOfMemory);
  }
  if ((session.modes & kMultiFailed) == 0) enqueue(session.queue, command, request.words);
  session.reply.raw("+QUEUED\r\n");
}

std::string Engine::objection(Session& session, const Request& request) {
  const Command& command = *request.command;
  if (access_.must_log_in(session) && (command.flags & kNoAuth) == 0) {
    return "NOAUTH Authentication required.";
  }
  if ((session.modes & kInMulti) != 0 && (command.flags & kNoMulti) != 0)
    return "ERR Command not allowed inside a transaction";
  if ((session.modes & kRestricted) != 0) {
    std::string error = access_.objection(session, command, request.words, Call::Caller::client);
    if (!error.empty()) return error;
  }
  if (refusing_writes_ && ((effective_flags(session, command) & kWrite) != 0 || command.name == "ping")) {
    return std::string(kSaveFailedError);
  }
  if ((session.modes & kOnReplica) != 0) {
    const std::string_view error = replica_refusal(*this, effective_flags(session, command));
    if (!error.empty()) return std::string(error);
  }
  if ((session.modes & kMonitoring) != 0 && (command.flags & (kReadOnly | kWrite | kMayWrite)) != 0) {
    return "ERR Replica can't interact with the keyspace";
  }
  if ((session.modes & kSubscribed) != 0 && !session.reply.resp3() && (command.flags & kWhileSubscribed) == 0) {
    return fmt::format(
        "ERR Can't execute '{}': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET are allowed in this "
        "context",
        command.name);
  }
  return {};
}

bool Engine::over_limit(const Session& session) {
  const partition::Account& account = *session.database->account;
  if (account.budget.limit_pages == 0) return true;
  // Another thread's overdraft, as when it repartitions, is no reason to refuse if any key can be evicted.
  return shm::peek(account.budget.used_pages) > account.budget.limit_pages &&
         !policy_name(account.policy).starts_with("allkeys");
}

bool Engine::lacks_memory(const Session& session, const Command& command) {
  const uint32_t flags = effective_flags(session, command);
  // Under `noeviction` there is little to gain, and deleting keys should not have to wait for the attempt.
  const partition::Account& account = *session.database->account;
  const bool evicts = account.policy != partition::Policy::noeviction;
  if ((flags & (kDenyOom | kRunsOthers | (evicts ? kWrite : 0))) == 0) return false;
  evictor_.make_room_ahead(account);
  if ((flags & kDenyOom) == 0 || !over_limit(session)) return false;
  const uint64_t limit_pages = account.budget.limit_pages;
  return !evicts || limit_pages == 0 || !evictor_.shrink(account, limit_pages);
}

void Engine::reject(Session& session, const Command* command, std::string_view error, bool as_is) {
  if (command != nullptr) count(statistics().commands[command->id].rejected_calls);
  if (command == nullptr || !is_exec(*command)) {
    if ((session.modes & kInMulti) != 0) session.modes |= kMultiFailed;
    return reply_error(session.reply, error);
  }
  drop_queue(session);
  std::move(session.watched.begin(), session.watched.end(), std::back_inserter(abandoned_watches_));
  session.watched.clear();
  if (as_is) return reply_error(session.reply, error);
  if (error.starts_with("ERR ")) error.remove_prefix(4);
  reply_error(session.reply, fmt::format("EXECABORT Transaction discarded because of: {}", error));
}

}  // namespace shmdis::compat

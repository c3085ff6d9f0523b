// The path that every command takes.
#include "redis-compat/engine/engine.h"

#include "redis-compat/saving.h"

namespace shmdis::compat {
namespace {

// The host gets a chance to send, or to enforce a limit, after this much.
constexpr size_t kMostBatchReplyBytes = 256 * 1024;
// A quick command is slow only when it has a great deal to take in or give out.
constexpr size_t kLargeBatchBytes = 256 * 1024;
constexpr unsigned kMostAttemptsToMakeRoom = 40;

}  // namespace

size_t Engine::run(Session& session, const resp::Batch& batch) {
  if (state_.scripts.busy_generation.load(std::memory_order_acquire) != calm_generation_) [[unlikely]] {
    if (const auto done = run_if_busy(session, batch)) return *done;
  }
  refresh();
  if (!peer_.mailbox.empty()) deliver_mail();
  keyspace_.read_clock();
  prepare(session, batch);

  const size_t count = batch.requests().size();
  const size_t most_reply_bytes = session.reply.buffer().size() + kMostBatchReplyBytes;
  timing_mask_ = batch.requests().back().input_end < kLargeBatchBytes ? recorder_.timing_mask() : 0;
  size_t done = 0;
  while (done < count && session.reply.buffer().size() < most_reply_bytes) {
    const Request& request = requests_[done];
    if (session.modes == 0 && request.command != nullptr) [[likely]] {
      perform(session, request, false);
    } else if (session.modes == kClustered && request.command != nullptr) {
      perform_screened(session, request);
    } else if ((session.modes & kHalted) == 0) {
      (session.modes & kClientModes) != 0 ? screen_with_client_modes(session, request) : screen(session, request);
    } else {
      break;
    }
    if ((session.modes & kParked) != 0) break;
    ++done;
  }
  if (done > 0) {
    session.last_command = requests_[done - 1].command;
    session.parked_since_ms = 0;
    if (session.reply.buffer().size() > most_reply_bytes) note_large_reply(session, requests_[done - 1]);
  }
  session.activity.commands += done;
  session.activity.last_active_ms = keyspace_.now_ms();
  send_mail();
  return done;
}

// Taking them in order, before the handler runs, means that declared keys never cause a conflict.
void Engine::lock_keys(const Session& session, const Request& request) {
  const partition::Database& database = *session.database;
  uint64_t wanted[partition::kMostPartitions / 64];
  const size_t used_words = (database.partition_count + 63) / 64;
  wanted[0] = 0;
  if (used_words > 1) std::fill_n(wanted, used_words, 0);
  for (size_t index = 1; index < request.words.size(); ++index) {
    if (request.digests[index] == 0) continue;
    const uint32_t partition = database.partition_index({request.words[index], request.digests[index]});
    wanted[partition / 64] |= uint64_t{1} << partition % 64;
  }
  for (size_t word = 0; word < used_words; ++word) {
    for (uint64_t bits = wanted[word]; bits != 0; bits &= bits - 1) {
      keyspace_.lock(database.partitions[word * 64 + static_cast<size_t>(std::countr_zero(bits))]);
    }
  }
}

[[gnu::always_inline]] inline void Engine::invoke(Session& session, resp::Writer& reply, const Request& request,
                                                  Call::Caller caller) {
  const Command& command = *request.command;
  Call call{*this,         keyspace_,       session, *session.database, reply, command,
            request.words, request.digests, caller,  notified_classes_};
  const Statistics::OfCommand& counters = statistics().commands[command.id];
  if ((command.flags & (kFast | kBrief)) != 0 && (counters.calls & timing_mask_) != 0) [[likely]] {
    return command.handler(call);
  }
  recorder_.run(call);
}

// The clock was read when the batch began and after each command that was found to be long, so the time since then is
// nearly all this command's.
void Engine::note_large_reply(Session& session, const Request& request) {
  const Command* command = request.command;
  if (command == nullptr || (command->flags & (kFast | kBrief)) == 0) return;
  if (((statistics().commands[command->id].calls - 1) & timing_mask_) == 0) return;  // it was timed
  const std::chrono::milliseconds elapsed(partition::Keyspace::system_time_ms() - keyspace_.now_ms());
  if (elapsed.count() < 2) return;
  recorder_.note_untimed({*this, keyspace_, session, *session.database, session.reply, *command, request.words, nullptr,
                          Call::Caller::client, 0},
                         elapsed);
}

[[gnu::always_inline]] inline void Engine::attempt(Session& session, const Request& request, bool has_modes) {
  const Command& command = *request.command;
  const size_t reply_size = session.reply.buffer().size();
  if (command.key_shape >= Command::KeyShape::range && request.words.size() > 2) lock_keys(session, request);
  if (has_modes && (session.modes & kClustered) != 0 && is_redirected(session, request)) return;
  invoke(session, session.reply, request, Call::Caller::client);
  if ((session.modes & kTracking) != 0) [[unlikely]] {
    tracking_.ran(session, command, request.words);
  }
  if (effects_.pending()) [[unlikely]] {
    commit_with_effects(session, command, reply_size);
  } else {
    transaction_.commit();
  }
  count(statistics().commands[command.id].calls);
}

[[gnu::always_inline]] inline void Engine::perform(Session& session, const Request& request, bool has_modes) {
  const size_t reply_size = session.reply.buffer().size();
  try {
    const partition::Account& account = *session.database->account;
    if (shm::peek(account.budget.used_pages) > account.crowded_pages) [[unlikely]] {
      if (lacks_memory(session, *request.command)) return reject(session, request.command, kOutOfMemory);
    }
    attempt(session, request, has_modes);
  } catch (const CommandError& error) {
    // Caught here too because throwing it again in `recover` would double its cost.
    fail_command(session, *request.command, reply_size, error);
  } catch (...) {
    recover(session, request, reply_size);
  }
}

void Engine::perform_screened(Session& session, const Request& request) {
  aside_ ? perform_aside(session, request) : perform(session, request, true);
}

void Engine::commit_with_effects(Session& session, const Command& command, size_t reply_size) {
  effects_.committing();
  transaction_.commit();
  effects_.committed();
  resp::Buffer& output = session.reply.buffer();
  if ((command.flags & kAfterMail) != 0 && !peer_.mailbox.empty()) {
    const std::string reply(output.view().substr(reply_size));
    output.truncate(reply_size);
    deliver_mail();
    output.append(reply);
  }
  if (effects_.take_own_mail_notice()) deliver_mail();
  refresh();
}

void Engine::undo(Session& session, size_t reply_size) {
  transaction_.abort();
  effects_.aborted();
  session.reply.buffer().truncate(reply_size);
}

void Engine::fail_command(Session& session, const Command& command, size_t reply_size, const CommandError& error) {
  undo(session, reply_size);
  reply_error(session.reply, error.text);
  count(statistics().commands[command.id].calls);
  count(statistics().commands[command.id].failed_calls);
  recorder_.flush();
}

// Called with an exception in flight. Deals with its cause and runs the command again, until there is an outcome.
void Engine::recover(Session& session, const Request& request, size_t reply_size) {
  const Command& command = *request.command;
  std::exception_ptr failure = std::current_exception();
  unsigned shortages = 0;
  while (failure) {
    try {
      try {
        std::rethrow_exception(std::exchange(failure, nullptr));
      } catch (const CommandError& error) {
        fail_command(session, command, reply_size, error);
        break;
      } catch (const shm::Busy& busy) {
        undo(session, reply_size);
        park(session, command, busy.owner_slot);
        break;
      } catch (const std::bad_alloc&) {
        undo(session, reply_size);
        session.lacked_memory = true;
        session.modes |= kKilled;
        break;
      } catch (const shm::Conflict& conflict) {
        effects_.aborted();
        session.reply.buffer().truncate(reply_size);
        transaction_.restart(conflict);
      } catch (const partition::UnopenedDatabase& database) {
        undo(session, reply_size);
        keyspace_.open(database.index, database.partition_count);
      } catch (const shm::OutOfMemory& shortage) {
        undo(session, reply_size);
        if (last_attempt_) {
          reject(session, &command, kOutOfMemory);
          break;
        }
        last_attempt_ = true;  // stays so if making room runs out of memory too
        last_attempt_ = ++shortages > kMostAttemptsToMakeRoom || !make_room(session, request, shortage, shortages);
      }
      recorder_.discard();
      if (last_attempt_ && (command.flags & (kDenyOom | kRunsOthers)) == 0) transaction_.allow_overdraft();
      attempt(session, request, true);
    } catch (...) {
      failure = std::current_exception();
    }
  }
  recorder_.discard();
  last_attempt_ = false;
}

bool Engine::make_room(const Session& session, const Request& request, const shm::OutOfMemory& shortage,
                       unsigned shortages) {
  // MOVE, COPY, EXEC and scripts reach other dictionaries than the selected one.
  const partition::Account* short_account = keyspace_.account_with(shortage.budget);
  const partition::Account& account = short_account != nullptr ? *short_account : *session.database->account;
  const uint64_t limit_pages = account.budget.limit_pages;
  // Do not empty the cache for a request that can never fit.
  uint64_t request_bytes = 0;
  for (const std::string_view word : request.words) request_bytes += word.size();
  if (std::max(shortage.needed_pages, shm::pages_for(request_bytes)) > limit_pages) return false;

  // A command that needs many pages finds that out a few at a time, so each further shortage asks for more.
  const uint64_t used_pages = shm::peek(account.budget.used_pages);
  const uint64_t ceiling = shortage.physical ? used_pages : limit_pages;
  if (shortage.needed_pages > ceiling) return false;
  const uint64_t least_goal = ceiling - shortage.needed_pages;
  const uint64_t extra_pages = shortages > 1 ? shortage.needed_pages / 2 + shortages : 0;
  return evictor_.make_room(account, least_goal - std::min(least_goal, extra_pages), shortages - 1) ||
         shm::peek(account.budget.used_pages) <= least_goal;
}

bool Engine::run_nested(Session& session, resp::Writer& reply, const Command& command, Words words,
                        Call::Caller caller) {
  if (nested_calls_.empty()) {
    effects_.on_undo([this] { end_nesting(false); });
    effects_.after_commit([this, &session] {
      for (const NestedCall& call : nested_calls_) {
        if (call.in_script) ++session.activity.commands;  // those of a MULTI were counted when they were queued
      }
      end_nesting(true);
    });
  }
  if ((session.modes & kRestricted) != 0) [[unlikely]] {
    if (const std::string error = access_.objection(session, command, words, caller); !error.empty()) {
      reply.error(error);
      nested_calls_.push_back({command.id, false});
      effects_.after_commit([this, error, id = command.id] {
        statistics().count_error(error);
        count(statistics().commands[id].rejected_calls);
      });
      return false;
    }
  }
  const bool in_script = caller == Call::Caller::script;
  // As in Redis, a script that has begun writing may finish.
  const bool refusable =
      (command.flags & kDenyOom) != 0 && caller != Call::Caller::waker && !(in_script && has_written_);
  transaction_.allow_overdraft(last_attempt_ && !refusable);
  transaction_.settle();
  const shm::Transaction::Savepoint savepoint = transaction_.savepoint();
  const size_t reply_size = reply.buffer().size();
  nested_calls_.push_back({command.id, caller != Call::Caller::waker, in_script});
  const size_t call_index = nested_calls_.size() - 1;
  const Effects::Mark mark = effects_.mark();
  const auto fail_alone = [&](std::string_view error) {
    transaction_.roll_back(savepoint);
    effects_.roll_back(mark);
    reply.buffer().truncate(reply_size);
    reply.error(error);
    effects_.after_commit([this, text = std::string(error)] { statistics().count_error(text); });
    nested_calls_[call_index].failed = true;
    return false;
  };
  try {
    if (settings_.primary && (session.modes & kFromPrimary) == 0) [[unlikely]] {
      if (const std::string_view error = admit_nested_on_replica(command); !error.empty()) return fail_alone(error);
    }
    if (cluster_) [[unlikely]] {
      const std::string error = nested_redirection(session, command, words, caller);
      if (!error.empty()) return fail_alone(error);
    }
    if (refusing_writes_ && in_script && (command.flags & kWrite) != 0) return fail_alone(kSaveFailedError);
    if (refusable && in_script && over_limit(session)) return fail_alone(kOutOfMemory);
    invoke(session, reply, {&command, words, nullptr}, caller);
    if ((session.modes & kTracking) != 0) [[unlikely]] {
      tracking_.ran(session, command, words);
    }
  } catch (const CommandError& error) {
    return fail_alone(error.text);
  } catch (const shm::OutOfMemory&) {
    if (!last_attempt_ || !in_script || has_written_) throw;
    fail_alone(kOutOfMemory);
    nested_calls_[call_index] = {command.id, false};
    count(statistics().commands[command.id].rejected_calls);
    return false;
  }
  has_written_ |= (command.flags & kWrite) != 0;
  return true;
}

void Engine::end_nesting(bool committed) {
  for (const NestedCall& call : committed ? std::span(nested_calls_) : std::span<NestedCall>()) {
    const Statistics::OfCommand& counters = statistics().commands[call.command_id];
    if (call.counted) count(counters.calls);
    if (call.failed) count(counters.failed_calls);
  }
  nested_calls_.clear();
  has_written_ = false;
  if (committed) recorder_.flush();
}

void Engine::reply_error(resp::Writer& reply, std::string_view text) const {
  reply.error(text);
  statistics().count_error(text);
}

void Engine::freeze_time() {
  keyspace_.read_clock();
  keyspace_.freeze_time(true);
  const auto thaw = [this] { keyspace_.freeze_time(false); };
  effects_.on_undo(thaw);
  effects_.after_commit(thaw);
}

void Engine::checkpoint() { transaction_.commit(); }

}  // namespace shmdis::compat

// What clients get while a script is busy, or while another thread keeps a lock for too long.
#include "redis-compat/engine/engine.h"
#include "redis-compat/scripting/scripting.h"

namespace shmdis::compat {
namespace {

// However low the threshold, a thread that merely lost its core for a moment is not called stalled.
constexpr int64_t kShortestStallMs = 1000;
// Once a thread has been found stalled, requests that keep meeting its locks need not each wait for the threshold.
constexpr int64_t kStallMemoryMs = 100;

bool is_allowed_while_busy(const Command& command, Words words) {
  if (command.name == "shutdown") return words.size() > 1 && is_word(words[1], "nosave");
  return (command.flags & kAllowBusy) != 0;
}

}  // namespace

scripting::Scripting& Engine::scripting() {
  if (!scripting_) scripting_ = std::make_shared<scripting::Scripting>(*this);
  return *scripting_;
}

void Engine::serve_aside(const Session& running) {
  aside_ = true;
  const bool held_mail = std::exchange(holding_mail_, true);
  host_.serve_aside(running);
  holding_mail_ = held_mail;
  aside_ = false;
}

// The usual path is not taken, because its arrays belong to the busy script's batch if this is that script's thread.
std::optional<size_t> Engine::run_if_busy(Session& session, const resp::Batch& batch) {
  const uint64_t generation = state_.scripts.busy_generation;
  const std::string_view error = scripting::busy_error(*this);
  if (error.empty()) {
    calm_generation_ = generation;
    record_late_sessions();
    return std::nullopt;
  }
  size_t done = 0;
  for (const resp::Batch::Request& parsed : batch.requests()) {
    if ((session.modes & kHalted) != 0) break;
    const Words words(batch.words() + parsed.first_word, parsed.word_count);
    std::vector<uint64_t> digests;
    for (const std::string_view word : words) digests.push_back(keyspace_.key(word).digest);
    const Command* command = commands_.resolve(words);
    if (command != nullptr && !command->accepts_word_count(words.size())) command = nullptr;

    const size_t reply_size = session.reply.buffer().size();
    if (command == nullptr || is_allowed_while_busy(*command, words) || access_.must_log_in(session)) {
      screen(session, {command, words, digests.data()});
    } else {
      reject(session, command, error);
    }
    if ((session.modes & kParked) != 0) break;
    if ((session.modes & kReplyOff) != 0) session.reply.buffer().truncate(reply_size);
    ++done;
  }
  if (!aside_) send_mail();
  return done;
}

// It borrows the script's transaction, but what it does to its session is final at once.
void Engine::perform_aside(Session& session, const Request& request) {
  const Command& command = *request.command;
  transaction_.settle();
  const shm::Transaction::Savepoint savepoint = transaction_.savepoint();
  const Effects::Mark mark = effects_.mark();
  const size_t reply_size = session.reply.buffer().size();
  const auto refuse = [&](std::string_view error) {
    transaction_.roll_back(savepoint);
    effects_.roll_back(mark);
    session.reply.buffer().truncate(reply_size);
    reply_error(session.reply, error);
    count_failure(command);
  };
  try {
    Call call{*this,   keyspace_,     session,         *session.database,    session.reply,
              command, request.words, request.digests, Call::Caller::client, notified_classes_};
    command.handler(call);
    effects_.conclude(mark);
  } catch (const CommandError& error) {
    refuse(error.text);
  } catch (...) {
    refuse(scripting::busy_error(*this));
  }
  count(statistics().commands[command.id].calls);
}

void Engine::record_late_sessions() {
  for (const auto& [id, descriptor] : std::exchange(late_sessions_, {})) {
    if (Session* session = find_session(id)) record_session(*session, descriptor);
  }
}

void Engine::park(Session& session, const Command& command, uint32_t holder_slot) {
  const int64_t now_ms = partition::Keyspace::system_time_ms();
  if (session.parked_since_ms == 0) session.parked_since_ms = now_ms;
  const int64_t threshold_ms = settings_.busy_reply_threshold_ms;
  const bool known = holder_slot == stalled_slot_ && now_ms - stall_seen_ms_ < kStallMemoryMs;
  if (!known && (threshold_ms == 0 || now_ms - session.parked_since_ms < std::max(threshold_ms, kShortestStallMs))) {
    session.modes |= kParked;
    return;
  }
  const int32_t pid = shm::peek(transaction_.control().slots[holder_slot].pid);
  if (!known) {
    host_.warn(fmt::format("Process {} has held a lock for {} ms. Commands that need it get BUSY", pid,
                           now_ms - session.parked_since_ms));
  }
  stalled_slot_ = holder_slot;
  stall_seen_ms_ = now_ms;
  session.parked_since_ms = 0;
  reject(session, &command, fmt::format("BUSY Process {} is holding data that this command needs.", pid));
}

}  // namespace shmdis::compat

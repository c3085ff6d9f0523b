#pragma once

#include <bitset>
#include <clocale>
#include <stdexcept>

#include "redis-compat/engine/engine.h"

namespace shmdis::client {

// A call that failed. The handle is as good as before.
class Failure : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct Interrupt {
  int (*should_stop)(void* context) = nullptr;
  void* context = nullptr;
};

// Reading the clock costs a third as much as a GET, so calls in quick succession share one reading, as the requests of
// a batch do in the server. Ticks are anything cheaper that rises by one to a few each nanosecond.
inline constexpr uint64_t kTicksOfOneReading = 16384;

[[gnu::always_inline]] inline uint64_t processor_ticks() {
#if defined(__x86_64__)
  return __builtin_ia32_rdtsc();
#else
  return static_cast<uint64_t>(std::chrono::steady_clock::now().time_since_epoch().count());
#endif
}

// Scripts and commands such as INCRBYFLOAT read and write numbers through the C library, which would follow the
// application's locale, and might store "1,5".
class PlainLocale {
 public:
  PlainLocale() {
    static const locale_t plain = newlocale(LC_ALL_MASK, "C", nullptr);
    own_ = uselocale(plain);
  }
  PlainLocale(const PlainLocale&) = delete;
  PlainLocale& operator=(const PlainLocale&) = delete;
  ~PlainLocale() { uselocale(own_); }

 private:
  locale_t own_;
};

// One thread's engine and its only session. Where a worker would turn to other clients, it waits.
//
// Calls throw Failure. After anything else the guest must be dropped, as a connection would be.
class Guest final : public compat::Session, private compat::Host {
 public:
  Guest(shm::Transaction& transaction, const Interrupt& interrupt);
  Guest(const Guest&) = delete;
  Guest& operator=(const Guest&) = delete;
  ~Guest();

  [[nodiscard]] compat::Engine& engine() { return engine_; }
  // No two guests have the same, and it changes with the settings, which list the dictionaries.
  [[nodiscard]] uint64_t settings_stamp() const { return settings_stamp_; }

  // Comes first in every call. The last call's reply is set aside, not overwritten, as it may be an argument.
  [[gnu::always_inline]] void begin_call(uint64_t ticks) {
    reply.buffer().swap(last_reply_);
    reply.buffer().clear();
    engine_.refresh();
    if (!engine_.peer().mailbox.empty() || (modes & compat::kHalted) != 0 ||
        ticks - clock_read_ticks_ > kTicksOfOneReading) [[unlikely]] {
      catch_up();
      clock_read_ticks_ = ticks;
    }
  }
  // A typed call needs its reply now.
  void require_no_multi() const {
    if ((modes & compat::kInMulti) != 0) throw Failure("ERR a typed call cannot be made between MULTI and EXEC");
  }
  // For a word that has not been through the parser.
  std::string_view require_within_limit(std::string_view word) const {
    if (word.size() > limits().bulk_bytes)
      throw Failure("ERR string exceeds maximum allowed size (proto-max-bulk-len)");
    return word;
  }

  // These append to the reply.
  void execute(std::string_view requests);
  void run(compat::Words words);
  // For a command that needs no server, with the right number of words.
  [[gnu::always_inline]] void run(const compat::Command* command, compat::Words words) {
    engine_.run_one(*this, command, words);
    if ((modes & compat::kHalted) != 0 || clock_was_read_) [[unlikely]] {
      finish(command, words);
    }
  }
  // Runs an inlined handler of a quick command whose key is its second word, without the engine. Nearly always there is
  // nothing for that to do: nobody to tell, no room to make and no time to take. If there is, or the handler throws,
  // nothing is changed and the result is false.
  template <class Handler>
  [[gnu::always_inline]] bool run_plainly(const compat::Command& command, compat::Words words, const Handler& handler) {
    constexpr uint64_t kTimeOneCallIn = 1024;
    const uint64_t& calls = engine_.statistics().commands[command.id].calls;
    const partition::Account& account = *database->account;
    if ((modes | engine_.settings().notify_keyspace_events) != 0 || engine_.recorder().timing_mask() == 0 ||
        calls % kTimeOneCallIn == 0 || clock_was_read_ || shm::peek(account.budget.used_pages) > account.crowded_pages)
        [[unlikely]] {
      return false;
    }
    try {
      compat::Call call{engine_, engine_.keyspace(),           *this, *database, reply, command, words,
                        nullptr, compat::Call::Caller::client, 0};
      handler(call);
      if (engine_.effects().pending()) [[unlikely]] {
        return undo();
      }
      engine_.transaction().commit();
    } catch (...) {
      return undo();
    }
    compat::count(calls);
    ++activity.commands;
    return true;
  }

  // For a handler of the library's own: the arguments that are not among the command's words.
  void* operands = nullptr;

 private:
  void wake(compat::Session& /*session*/) override {}
  void ring(uint32_t slot_index) override;
  void apply(const compat::Settings& /*settings*/) override;
  void warn(std::string_view /*message*/) override {}
  void log(compat::LogLevel /*level*/, std::string_view /*message*/) override {}
  void serve_aside(const compat::Session& /*running*/) override {}  // it has no other session
  void call_supervisor() override {}                                // it looks for work several times a second
  void shut_down() override;
  void repeat(std::function<bool()> attempt) override;
  void exchange(compat::Exchange& exchange, std::function<void()> done) override;

  // Returns false.
  bool undo();
  void catch_up();
  void do_chores();
  void finish(const compat::Command* command, compat::Words words);
  // Returns once the session may run a command again.
  void wait();
  void give_up_waiting();
  void require_whole(std::string_view requests);
  [[nodiscard]] resp::Parser::Limits limits() const { return {engine_.settings().proto_max_bulk_len, true}; }
  [[nodiscard]] bool needs_server(const compat::Command* command) const {
    return command != nullptr && server_commands_[command->id];
  }

  resp::Buffer last_reply_;
  uint64_t clock_read_ticks_ = 0;
  bool clock_was_read_ = false;  // for the current call
  bool may_be_destroyed_ = false;
  uint64_t settings_stamp_ = 0;
  int64_t chores_done_ms_ = 0;
  int64_t chores_interval_ms_ = 0;
  const Interrupt& interrupt_;
  std::bitset<compat::kMostCommands> server_commands_;
  resp::Batch batch_;
  compat::Engine engine_;
};

}  // namespace shmdis::client

#pragma once

#include <chrono>
#include <unordered_map>

#include "partition/housekeeper.h"
#include "redis-compat/acl/access_control.h"
#include "redis-compat/call.h"
#include "redis-compat/clients/pause.h"
#include "redis-compat/clients/session.h"
#include "redis-compat/config/settings.h"
#include "redis-compat/engine/effects.h"
#include "redis-compat/limits/rate_policies.h"
#include "redis-compat/monitoring/recorder.h"
#include "redis-compat/table/command_table.h"
#include "resp/parser.h"

namespace shmdis::compat {

class ClusterGate;
struct Exchange;
namespace scripting {
struct Scripting;
}

// What an engine needs of the program that it runs in. Only the last may call back into the engine.
class Host {
 public:
  // The session has new output, may run commands again, or is to be closed.
  virtual void wake(Session& session) = 0;
  // Tells the thread in another slot that it has mail.
  virtual void ring(uint32_t slot_index) = 0;
  virtual void apply(const Settings& settings) = 0;
  virtual void warn(std::string_view message) = 0;
  virtual void log(LogLevel level, std::string_view message) = 0;
  virtual void shut_down() = 0;
  // A save is wanted.
  virtual void call_supervisor() = 0;
  // Later, between transactions, calls `attempt` every millisecond or so until it returns true.
  virtual void repeat(std::function<bool()> attempt) = 0;
  // Carries out an exchange, which must last until `done` has been called, later and between transactions.
  virtual void exchange(Exchange& exchange, std::function<void()> done) = 0;
  // While a script is busy: deals with whatever the other sessions have sent, without waiting.
  virtual void serve_aside(const Session& running) = 0;
  // How much private memory a script may take without putting the process at risk.
  [[nodiscard]] virtual uint64_t spare_bytes() const { return UINT64_MAX; }

 protected:
  ~Host() = default;
};

// Runs commands on a store for the sessions of one thread. It never waits long for a lock: a command that cannot have
// its locks leaves its session parked.
class Engine {
 public:
  Engine(shm::Transaction& transaction, const partition::Catalog& catalog, Host& host);
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;

  // For the host.

  // The session has its labels already, and stays where it is until `disconnect` returns true.
  void connect(Session& session, int descriptor);
  // False if it must be tried again later.
  bool disconnect(Session& session);
  // Runs requests in order and returns how many are done with. It stops early when the session halts, or has much
  // output.
  size_t run(Session& session, const resp::Batch& batch);
  // Runs one request, unless that parks the session. `command` is null if there is none with that name and number of
  // words. The caller first refreshes, delivers mail and reads the clock, as far as it needs to.
  void run_one(Session& session, const Command* command, Words words);
  // For a host that will run the requests itself: starts fetching their keys, and brings the clock up to date.
  void prefetch(const Session& session, const resp::Batch& batch);
  // Answers a request with an error in place of running it.
  // EXEC gets it as the cause of an EXECABORT, unless `as_is`.
  void reject(Session& session, const Command* command, std::string_view error, bool as_is = false);
  // Ends the wait of a blocked session whose time is up. False if it must be tried again later.
  bool time_out(Session& session);
  // Copies the session's state to where other threads can see it.
  static void publish_activity(const Session& session);
  static ClientRecord::Activity activity_of(const Session& session);
  // The same for its count of output alone.
  static void publish_output(const Session& session);
  void deliver_mail();
  // Call every 100 ms, or sooner if it returns true.
  bool do_housekeeping();
  // The part of it that no other thread can do for this one.
  void do_own_chores();

  // For commands.

  [[nodiscard]] shm::Transaction& transaction() const { return transaction_; }
  [[nodiscard]] partition::Keyspace& keyspace() { return keyspace_; }
  [[nodiscard]] Effects& effects() { return effects_; }
  [[nodiscard]] Recorder& recorder() { return recorder_; }
  [[nodiscard]] Tracking& tracking() { return tracking_; }
  [[nodiscard]] AccessControl& access() { return access_; }
  [[nodiscard]] RatePolicyCache& rate_policies() { return rate_policies_; }
  scripting::Scripting& scripting();
  // Null unless cluster mode is on.
  [[nodiscard]] ClusterGate* cluster() const { return cluster_.get(); }
  [[nodiscard]] Host& host() const { return host_; }
  [[nodiscard]] bool is_guest() const { return is_guest_identity(transaction_.identity()); }
  [[nodiscard]] const CommandTable& commands() const { return commands_; }
  [[nodiscard]] const Settings& settings() const { return settings_; }
  [[nodiscard]] const ServerState& state() const { return state_; }
  [[nodiscard]] const Peer& peer() const { return peer_; }
  [[nodiscard]] const Statistics& statistics() const { return peer_.statistics; }
  // By identity or slot. The slot must have had an engine.
  [[nodiscard]] const Peer& peer_of(uint64_t identity) const {
    return *find_peer(transaction_, state_, identity % shm::kSlots);
  }
  [[nodiscard]] Address address_of(const Session& session) const { return {transaction_.identity(), session.id}; }
  uint64_t new_token() { return ++last_token_; }

  // Runs a command, whose arity is right, as part of the current transaction. If it fails, it alone is undone, the
  // error is its reply, and the result is false.
  bool run_nested(Session& session, resp::Writer& reply, const Command& command, Words words, Call::Caller caller);
  // An error reply that undoes nothing.
  void reply_error(resp::Writer& reply, std::string_view text) const;
  void count_failure(const Command& command) const { count(statistics().commands[command.id].failed_calls); }
  static bool over_limit(const Session& session);
  // Before a script's command: it is not to be refused for memory, just as if the script had already written.
  void let_script_finish() { has_written_ = true; }
  // From a busy script, between its commands: answers this thread's other sessions. No transaction starts meanwhile.
  void serve_aside(const Session& running);
  // Halts a session, whose command gives no reply yet, until `end_wait` sends it OK or an error.
  void begin_wait(Session& session) { effects_.set(session.modes, session.modes | kAwaiting); }
  void end_wait(uint64_t client_id, std::string_view error = {});
  // Null if it has gone.
  [[nodiscard]] Session* find_session(uint64_t client_id) const;
  // Makes time stand still from now until the transaction ends.
  void freeze_time();
  // For a long read from a client: releases the locks that it holds so far.
  void checkpoint();
  // Runs a whole transaction. False if a lock was busy or memory short.
  bool try_transact(FunctionRef<void()> work);
  // Runs a transaction whose locks are only ever held briefly, waiting as long as it takes.
  void transact_patiently(FunctionRef<void()> work);
  // Between transactions: loads again whatever this thread keeps a copy of, if any of it has changed.
  void refresh() {
    if (state_.version.load(std::memory_order_acquire) != version_) [[unlikely]] {
      reload();
    }
  }

 private:
  struct Request {
    const Command* command;  // null if unknown
    Words words;
    const uint64_t* digests;
  };
  struct NestedCall {
    uint16_t command_id;
    bool counted;
    bool in_script = false;
    bool failed = false;
  };

  // engine.cpp
  // Unless `has_modes`, the session is known to have none.
  void perform(Session& session, const Request& request, bool has_modes);
  void perform_screened(Session& session, const Request& request);
  void attempt(Session& session, const Request& request, bool has_modes);
  void undo(Session& session, size_t reply_size);
  void fail_command(Session& session, const Command& command, size_t reply_size, const CommandError& error);
  void recover(Session& session, const Request& request, size_t reply_size);
  void lock_keys(const Session& session, const Request& request);
  void invoke(Session& session, resp::Writer& reply, const Request& request, Call::Caller caller);
  void commit_with_effects(Session& session, const Command& command, size_t reply_size);
  bool make_room(const Session& session, const Request& request, const shm::OutOfMemory& shortage, unsigned shortages);
  void note_large_reply(Session& session, const Request& request);
  void end_nesting(bool committed);

  // engine_admission.cpp
  void screen(Session& session, const Request& request);
  std::string objection(Session& session, const Request& request);
  // Makes room in a crowded account, and says whether the command must be refused all the same.
  bool lacks_memory(const Session& session, const Command& command);

  // engine_busy.cpp
  // Nothing if no script is busy.
  std::optional<size_t> run_if_busy(Session& session, const resp::Batch& batch);
  void perform_aside(Session& session, const Request& request);
  void record_late_sessions();
  // Parks a session whose command met a lock, or refuses the command if the holder has kept it too long.
  void park(Session& session, const Command& command, uint32_t holder_slot);

  // engine_client_modes.cpp
  void screen_with_client_modes(Session& session, const Request& request);
  // Parks the session if a command with these flags must wait.
  bool held_by_pause(Session& session, uint32_t flags);
  void take_up_pause(const Pause& pause);

  // engine_cluster.cpp
  void take_up_cluster_mode();
  // Both reject the request if they return true. The first runs inside its transaction, and then undoes that.
  bool is_redirected(Session& session, const Request& request);
  bool is_redirected_from_queue(Session& session, const Request& request);
  std::string nested_redirection(const Session& session, const Command& command, Words words, Call::Caller caller);

  // engine_guests.cpp
  void bury_dead();

  // engine_prefetch.cpp
  void prepare(const Session& session, const resp::Batch& batch);
  void prefetch_bodies(const partition::Database& database, std::span<const Request> requests, bool among_many);

  // engine_replica.cpp
  void take_up_role();
  void stop_writing_on_replica();
  std::string_view admit_nested_on_replica(const Command& command);
  void write_on_replica(Session& session, const Request& request);

  // engine_sessions.cpp
  void reload();
  void record_session(Session& session, int descriptor);
  void send_mail();
  void deliver(uint64_t client_id, Mail kind, std::string_view payload);

  shm::Transaction& transaction_;
  partition::Keyspace keyspace_;
  Effects effects_;
  const CommandTable& commands_;
  const ServerState& state_;
  const Peer& peer_;
  Host& host_;
  uint32_t notified_classes_ = 0;
  uint64_t timing_mask_ = 0;              // a quick command is timed when its count of calls has none of these bits
  bool last_attempt_ = false;             // no more room can be made for the current transaction
  bool has_written_ = false;              // by a nested command of the current transaction
  std::vector<NestedCall> nested_calls_;  // counted at the commit

  std::array<Request, resp::Batch::kMostRequests> requests_;
  std::vector<uint64_t> digests_;
  std::vector<uint32_t> key_words_;  // the indexes of those of a batch's words that are keys

  Settings settings_;
  uint64_t version_ = UINT64_MAX;
  uint64_t last_token_ = 0;
  std::unordered_map<uint64_t, Session*> sessions_;
  std::vector<WatchedKey> abandoned_watches_;
  resp::Buffer incoming_mail_;
  partition::Evictor evictor_;
  partition::Housekeeper housekeeper_;
  NoteSweeper note_sweeper_;
  AccessControl access_{*this};
  Tracking tracking_{*this};
  Recorder recorder_{*this};
  RatePolicyCache rate_policies_;
  std::shared_ptr<ClusterGate> cluster_;
  Pause pause_;
  int64_t buried_ms_ = 0;
  uint64_t mourned_deaths_ = 0;
  std::shared_ptr<scripting::Scripting> scripting_;  // made on first use
  uint64_t calm_generation_ = 0;  // the last SharedScripts::busy_generation in which no script was busy
  bool aside_ = false;
  std::vector<std::pair<uint64_t, int>> late_sessions_;  // ids and descriptors that connected aside, and have no record
  uint32_t stalled_slot_ = 0;
  int64_t stall_seen_ms_ = 0;
  bool refusing_writes_ = false;
  bool holding_mail_ = false;
  bool has_mourned_ = false;  // for the thread that had this slot before
};

}  // namespace shmdis::compat

#include "client/guest.h"

#include <sched.h>
#include <unistd.h>

#include "redis-compat/clients/blocking.h"
#include "shm/futex.h"
#include "shm/invariant.h"

namespace shmdis::client {
namespace {

using compat::Command;
using compat::Words;
using std::chrono::microseconds;
using std::chrono::milliseconds;

constexpr int64_t kChoresIntervalMs = 100;
// Housekeeping works a millisecond at a time, so this gives it at most a fifth of a busy thread.
constexpr int64_t kHurriedChoresIntervalMs = 5;
constexpr int64_t kUnattendedMs = 500;
constexpr microseconds kRetryTime(100);
constexpr milliseconds kLongestSleep(100);
constexpr milliseconds kLongestLeave(100);
constexpr size_t kKeptReplyBytes = 64 * 1024;
// Prefetching pays only when there are several keys to look up.
constexpr size_t kLeastPrefetchedWords = 6;

// They push replies later, or act on the server's processes, files or other connections.
constexpr std::string_view kServerCommands[] = {
    "subscribe", "psubscribe", "ssubscribe", "monitor", "client|tracking", "client|reply", "shutdown",
    "save",      "bgsave",     "migrate",    "debug",   "config|rewrite",  "acl|save",     "acl|load",
    "replicaof", "slaveof",    "sync",       "psync",   "failover",        "replconf",     "bgrewriteaof"};

const partition::Catalog& ready_catalog(shm::Transaction& transaction) {
  const partition::Catalog* catalog = partition::find_catalog(transaction);
  const bool ready =
      catalog != nullptr && catalog->server != 0 && transaction.at<compat::ServerState>(catalog->server).tended_ms != 0;
  transaction.commit();
  if (ready) return *catalog;
  throw shm::StoreError(fmt::format("the store at {} is not ready: no server has finished starting on it",
                                    transaction.segment().directory()));
}

}  // namespace

Guest::Guest(shm::Transaction& transaction, const Interrupt& interrupt)
    : interrupt_(interrupt), engine_(transaction, ready_catalog(transaction), *this) {
  for (const std::string_view name : kServerCommands) {
    if (const Command* command = engine_.commands().find(name)) server_commands_.set(command->id);
  }
  attached = true;
  labels.address = labels.local_address = fmt::format("attached:{}", getpid());
  engine_.connect(*this, -1);
}

// If a stopped process keeps it from leaving, it is cleared away later, like a guest that died.
Guest::~Guest() {
  try {
    const auto deadline = std::chrono::steady_clock::now() + kLongestLeave;
    while (!engine_.disconnect(*this) && std::chrono::steady_clock::now() < deadline) sched_yield();
  } catch (...) {
    return;
  }
}

void Guest::ring(uint32_t slot_index) { engine_.transaction().segment().ring_doorbell(slot_index); }

// A server raises the version as it stops, which is when it may remove the store.
void Guest::apply(const compat::Settings& /*settings*/) {
  static std::atomic<uint64_t> last_stamp;
  settings_stamp_ = ++last_stamp;
  may_be_destroyed_ = true;
  clock_read_ticks_ = 0;
}

// Only kServerCommands lead to these three.
void Guest::shut_down() { SHMDIS_REQUIRE(false); }
void Guest::repeat(std::function<bool()> /*attempt*/) { SHMDIS_REQUIRE(false); }
void Guest::exchange(compat::Exchange& /*exchange*/, std::function<void()> /*done*/) { SHMDIS_REQUIRE(false); }

bool Guest::undo() {
  engine_.transaction().abort();
  engine_.effects().aborted();
  reply.buffer().clear();
  return false;
}

void Guest::catch_up() {
  partition::Keyspace& keyspace = engine_.keyspace();
  keyspace.read_clock();
  activity.last_active_ms = keyspace.now_ms();
  if (reply.buffer().capacity() > kKeptReplyBytes) reply.buffer().release();
  if (!engine_.peer().mailbox.empty()) engine_.deliver_mail();
  if (std::abs(keyspace.now_ms() - chores_done_ms_) >= chores_interval_ms_) do_chores();

  const shm::Segment& segment = engine_.transaction().segment();
  if (std::exchange(may_be_destroyed_, false) && segment.deleted()) {
    throw shm::StoreError(fmt::format("the store at {} has been destroyed", segment.directory()));
  }
  // If the load fails, all keys are dropped.
  if (engine_.state().saving.loading && (modes & compat::kHalted) == 0) {
    throw Failure("LOADING the server is loading a snapshot into the store");
  }
  if ((modes & (compat::kKilled | compat::kClosing)) != 0) {
    throw std::runtime_error("this client was closed, as by CLIENT KILL or QUIT. The next call attaches afresh");
  }
  clock_was_read_ = true;
}

// While no server does the housekeeping, whoever uses the store does.
void Guest::do_chores() {
  const bool unattended = std::abs(engine_.keyspace().now_ms() - engine_.state().tended_ms) > kUnattendedMs;
  may_be_destroyed_ |= unattended;
  if (!unattended) engine_.do_own_chores();
  chores_interval_ms_ = unattended && engine_.do_housekeeping() ? kHurriedChoresIntervalMs : kChoresIntervalMs;
  engine_.keyspace().read_clock();
  chores_done_ms_ = engine_.keyspace().now_ms();
}

void Guest::run(Words words) {
  const Command* command = engine_.commands().resolve(words);
  if (command != nullptr && !command->accepts_word_count(words.size())) command = nullptr;
  if (!needs_server(command)) [[likely]] {
    return run(command, words);
  }
  engine_.reject(*this, command,
                 fmt::format("ERR '{}' needs a connection to the server, and this client is attached to the store",
                             command->name));
}

void Guest::finish(const Command* command, Words words) {
  while ((modes & compat::kParked) != 0) {
    wait();
    engine_.run_one(*this, command, words);
  }
  if ((modes & (compat::kBlocked | compat::kKilled)) != 0) wait();
  clock_was_read_ = false;
  compat::Engine::publish_activity(*this);
}

void Guest::wait() {
  compat::Engine::publish_activity(*this);
  for (bool slept = false;; slept = true) {
    engine_.refresh();
    // Taking the mail clears the doorbell, so that whoever sends more will ring.
    engine_.deliver_mail();
    if ((modes & (compat::kParked | compat::kBlocked | compat::kKilled)) == 0) return;
    if (interrupt_.should_stop != nullptr && interrupt_.should_stop(interrupt_.context) != 0) {
      return give_up_waiting();
    }
    if (slept) modes &= ~compat::kParked;
    catch_up();
    if ((modes & (compat::kParked | compat::kBlocked)) == 0) return;

    const bool has_deadline = (modes & (compat::kBlocked | compat::kPaused)) != 0;
    const int64_t left_ms = has_deadline ? blocked_until_ms - engine_.keyspace().now_ms() : -1;
    if ((modes & compat::kBlocked) != 0 && left_ms < 0 && engine_.time_out(*this)) continue;
    shm::sleep_while_zero(engine_.peer().doorbell_rung,
                          left_ms < 0 ? kRetryTime : milliseconds(std::min(left_ms + 1, kLongestSleep.count())));
  }
}

void Guest::give_up_waiting() {
  bool was_waiting = true;
  if ((modes & compat::kBlocked) != 0) {
    engine_.transact_patiently(
        [&] { was_waiting = compat::stop_waiting(engine_, engine_.peer(), *record, compat::WaitEnd::silence); });
    engine_.deliver_mail();
  }
  if (!was_waiting && (modes & compat::kBlocked) == 0) return;  // it was served just in time
  modes &= ~(compat::kBlocked | compat::kParked);
  throw Failure("the call was interrupted while it waited");
}

void Guest::require_whole(std::string_view requests) {
  for (size_t used = 0; used < requests.size(); used += batch_.input_end()) {
    const std::string fault = resp::Parser().parse(requests.substr(used), limits(), batch_);
    if (!fault.empty()) throw Failure("ERR Protocol error: " + fault);
    if (batch_.input_end() == 0) throw Failure("ERR Protocol error: the last request is unfinished");
  }
}

void Guest::execute(std::string_view requests) {
  const PlainLocale locale;
  const auto parse = [&] { resp::Parser().parse(requests, limits(), batch_); };
  const auto words_of = [&](const resp::Batch::Request& request) {
    return Words(batch_.words() + request.first_word, request.word_count);
  };
  parse();
  if (batch_.input_end() != requests.size()) [[unlikely]] {
    require_whole(requests);
    parse();
  }
  while (!batch_.requests().empty()) {
    size_t done = 1;
    if (batch_.word_count() < kLeastPrefetchedWords || std::ranges::any_of(batch_.requests(), [&](const auto& request) {
          return needs_server(engine_.commands().resolve(words_of(request)));
        })) {
      run(words_of(batch_.requests().front()));
    } else {
      done = engine_.run(*this, batch_);
      if ((modes & (compat::kParked | compat::kBlocked | compat::kKilled)) != 0) wait();
      compat::Engine::publish_activity(*this);
    }
    if (done > 0) requests.remove_prefix(batch_.requests()[done - 1].input_end);
    if (requests.empty() || (modes & compat::kClosing) != 0) return;
    parse();
  }
}

}  // namespace shmdis::client

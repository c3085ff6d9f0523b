#include "server/worker.h"

#include <malloc.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>

#include "redis-compat/saving.h"
#include "resp/words.h"
#include "server/log.h"
#include "server/sockets.h"

namespace shmdis::server {
namespace {

using compat::count;

constexpr int kKeptHeapBytes = 32 * 1024 * 1024;
constexpr uint64_t kTickMs = 100;
// Housekeeping works a millisecond at a time, so this gives it at most a third of a busy worker.
constexpr uint64_t kHurriedTickMs = 2;
constexpr int64_t kTimeoutCheckMs = 1000;
// In an upgrade, how long a client has to finish a transaction or to read its replies. All others wait meanwhile.
constexpr uint64_t kLongestLeaveMs = 1000;
constexpr int kArrivalsAtOnce = 64;
constexpr size_t kMostHeldReplyBytes = 128 * 1024;
constexpr uint64_t kSpinNs = 60'000;
constexpr unsigned kLoneExchangesToSpin = 4;

constexpr std::string_view kProtectedModeError =
    "-DENIED Running in protected mode: with no password set, only connections from this host's loopback interface are "
    "accepted. Set `requirepass`, or if the network can be trusted, `protected-mode no`.\r\n";

}  // namespace

Worker::Worker(shm::Transaction& transaction, const partition::Catalog& catalog, const Channel& channel,
               std::span<const shm::Descriptor> doorbells)
    : channel_(channel),
      doorbells_(doorbells),
      engine_(transaction, catalog, *this),
      load_(engine_.state().loads[transaction.slot_index()]) {
  // By default each large request or reply would get fresh pages from the kernel, which doubles its cost.
  mallopt(M_MMAP_THRESHOLD, kKeptHeapBytes / 2);
  mallopt(M_TRIM_THRESHOLD, kKeptHeapBytes);
  shm::poke(load_.open, 0);
  if (const int error = uv_loop_init(&loop_); error != 0) throw std::runtime_error(uv_strerror(error));
  loop_.data = this;
  errands_.emplace(&loop_, load_.migration_sockets);
  uv_poll_init(&loop_, &channel_poll_, channel.end(Channel::End::worker).get());
  uv_poll_start(&channel_poll_, UV_READABLE, call<&Worker::take_connections>);
  uv_poll_init(&loop_, &doorbell_poll_, doorbells[transaction.slot_index()].get());
  uv_poll_start(&doorbell_poll_, UV_READABLE, call<&Worker::answer_doorbell>);
  uv_prepare_init(&loop_, &before_sleep_);
  uv_prepare_start(&before_sleep_, call<&Worker::resume_woken>);
  uv_check_init(&loop_, &after_events_);
  uv_check_start(&after_events_, call<&Worker::resume_woken>);
  uv_timer_init(&loop_, &tick_timer_);
  uv_timer_start(&tick_timer_, call<&Worker::tick>, kHurriedTickMs, 0);
  uv_signal_init(&loop_, &terminate_signal_);
  uv_signal_start(&terminate_signal_, call<&Worker::stop>, SIGUSR1);
  uv_signal_init(&loop_, &leave_signal_);
  uv_signal_start(&leave_signal_, call<&Worker::leave>, SIGUSR2);
}

void Worker::run() {
  engine_.refresh();
  while (!stopping_) uv_run(&loop_, should_spin() ? UV_RUN_NOWAIT : UV_RUN_ONCE);
}

void Worker::stop() { stopping_ = true; }

void Worker::leave() {
  leave_by_ms_ = uv_now(&loop_) + kLongestLeaveMs;
  uv_poll_stop(&channel_poll_);
  tick();
}

void Worker::give_back(const shm::Descriptor& socket, std::string_view past) const {
  int family = 0;
  socklen_t size = sizeof family;
  getsockopt(socket.get(), SOL_SOCKET, SO_DOMAIN, &family, &size);
  while (!channel_.send(Channel::End::worker, socket, {0, family == AF_UNIX}, past) && errno == EAGAIN &&
         is_ready(channel_.end(Channel::End::worker), POLLOUT, kLongestLeaveMs)) {
  }
}

void Worker::note_exchange(const Connection* connection, size_t requests) {
  lone_exchanges_ = connection == last_served_ && requests == 1 ? lone_exchanges_ + 1 : 0;
  last_served_ = connection;
  exchanged_ = true;
}

// Waking a sleeping process is a large part of a round trip. So while one client makes one request after another, and
// the last came soon after its predecessor's reply, the worker polls for the next instead of sleeping.
bool Worker::should_spin() {
  if (lone_exchanges_ < kLoneExchangesToSpin) return false;
  const uint64_t now_ns = uv_hrtime();
  if (std::exchange(exchanged_, false)) {
    spin_pays_ = now_ns - last_exchange_ns_ < 2 * kSpinNs;
    last_exchange_ns_ = now_ns;
  }
  if (!spin_pays_ || now_ns - last_exchange_ns_ > kSpinNs) return false;
  sched_yield();  // the client may need this core
  return true;
}

void Worker::take_connections() {
  for (int taken = 0; taken < kArrivalsAtOnce && !is_leaving(); ++taken) {
    auto received = channel_.receive(Channel::End::worker);
    if (!received) return;
    if (received->socket) admit(std::move(*received));
    count(load_.received);
  }
}

void Worker::admit(Channel::Parcel parcel) {
  auto& [socket, arrival, past_line] = parcel;
  const std::vector<std::string> past = resp::split_words(past_line).value();
  engine_.refresh();
  const compat::Settings& settings = engine_.settings();
  const std::string unix_address = settings.unixsocket + ":0";
  const Endpoints endpoints =
      arrival.is_unix ? Endpoints{unix_address, unix_address, true} : tcp_endpoints(socket.get());
  std::string_view refusal;
  if (arrival.clients_before >= settings.maxclients) refusal = "-ERR max number of clients reached\r\n";
  if (!endpoints.loopback && settings.protected_mode && !engine_.access().default_user_has_password())
    refusal = kProtectedModeError;
  if (!refusal.empty() && past.empty()) {
    count(engine_.statistics().connections_rejected);
    send(socket.get(), refusal.data(), refusal.size(), MSG_NOSIGNAL);
    // Closing with a request unread would reset the connection, and the client might never see why.
    recv(socket.get(), workbench_->input, Workbench::kReadBytes, 0);
    return;
  }
  if (!arrival.is_unix) tune_tcp(socket.get(), settings.tcp_keepalive_seconds);
  if (!arrival.is_unix && endpoints.loopback) tune_loopback(socket.get());
  count(load_.open);
  auto connection = std::make_unique<Connection>(
      *this, std::move(socket),
      Connection::labels_from(past, {.address = endpoints.remote, .local_address = endpoints.local}));
  if (!past.empty()) connection->take_up(past);
  const Connection* key = connection.get();
  connections_.emplace(key, std::move(connection));
}

void Worker::note_closed() const { shm::poke(load_.open, load_.open - 1); }

void Worker::destroy(Connection& connection) {
  if (connection.awaits_resume) std::erase(woken_, &connection);
  connections_.erase(&connection);
}

void Worker::evict_clients() {
  while (client_memory_.is_exceeded() && !connections_.empty()) {
    const auto held_bytes = [](const auto& entry) { return entry.second->evictable_bytes(); };
    Connection& largest = *std::ranges::max_element(connections_, {}, held_bytes)->second;
    if (largest.evictable_bytes() == 0) return;
    largest.evict();
    if (!std::exchange(largest.awaits_resume, true)) woken_.push_back(&largest);
  }
}

void Worker::answer_doorbell() {
  char rings[256];
  std::ignore = read(doorbells_[engine_.transaction().slot_index()].get(), rings, sizeof rings);
  engine_.refresh();
  engine_.deliver_mail();
  resume_woken();
}

void Worker::wake(compat::Session& session) {
  auto& connection = static_cast<Connection&>(session);
  connection.enforce_output_limit();
  if (!std::exchange(connection.awaits_resume, true)) woken_.push_back(&connection);
}

// Replies leave in bursts, because a send that finds its reader asleep costs far more than one that finds it awake.
// Subscribers do not count towards a burst, so each gets all of a turn's messages in one send.
void Worker::resume_soon(Connection& connection) {
  if (!std::exchange(connection.awaits_resume, true)) woken_.push_back(&connection);
  held_reply_bytes_ += connection.reply.buffer().size();
  if (++held_replies_ >= Workbench::kMostHeldReplies || held_reply_bytes_ >= kMostHeldReplyBytes) resume_woken();
}

// A lone request has nothing to overlap its cache misses with. So those of many connections wait for the end of the
// loop's turn, and their keys are prefetched together, on the guess that they use one database.
void Worker::run_gathered() {
  Workbench& bench = *workbench_;
  if (bench.gathered.empty()) return;
  if (woken_.size() > 1) {
    resp::Parser().parse(bench.gathered.view(), {bench.gathered.size(), true}, bench.batch);
    engine_.prefetch(*woken_.front(), bench.batch);
  }
  bench.gathered.clear();
  // Running one may wake others.
  for (size_t index = 0; index < woken_.size(); ++index) {  // NOLINT(modernize-loop-convert)
    woken_[index]->run_waiting_input();
  }
}

void Worker::resume_woken() {
  run_gathered();
  // Resuming one may wake others.
  for (size_t index = 0; index < woken_.size(); ++index) {  // NOLINT(modernize-loop-convert)
    woken_[index]->awaits_resume = false;
    woken_[index]->resume();
  }
  woken_.clear();
  held_replies_ = held_reply_bytes_ = 0;
}

void Worker::tick() {
  const bool more = engine_.do_housekeeping();
  client_memory_.review();
  evict_clients();
  const int64_t now_ms = engine_.keyspace().now_ms();
  if (std::abs(now_ms - timeouts_checked_ms_) >= kTimeoutCheckMs) {
    timeouts_checked_ms_ = now_ms;
    errands_->close_idle_sockets();
    if (engine_.transaction().slot_index() == 0) compat::apply_save_rules(engine_);
    for (const auto& [key, connection] : connections_) connection->check_timeouts(now_ms);
  }
  uv_update_time(&loop_);
  if (is_leaving()) {
    for (const auto& [key, connection] : connections_) wake(*connection);
    resume_woken();
    stopping_ = stopping_ || load_.open == 0 || uv_now(&loop_) > leave_by_ms_;
  }
  uv_timer_start(&tick_timer_, call<&Worker::tick>, more || is_leaving() ? kHurriedTickMs : kTickMs, 0);
}

void Worker::ring(uint32_t slot_index) {
  if (slot_index < doorbells_.size()) std::ignore = write(doorbells_[slot_index].get(), "", 1);
  if (slot_index == compat::kClusterSlot) engine_.transaction().segment().ring_doorbell(slot_index);
}

void Worker::apply(const compat::Settings& settings) {
  set_log_level(settings.loglevel);
  client_memory_.review();
}

void Worker::warn(std::string_view message) { log_warning("{}", message); }

void Worker::log(compat::LogLevel level, std::string_view message) {
  write_log(level, "{}", fmt::make_format_args(message));
}

// This is inside one of libuv's callbacks, where its loop cannot be run again.
void Worker::serve_aside(const compat::Session& running) {
  if (!second_workbench_) second_workbench_ = std::make_unique<Workbench>();
  workbench_.swap(second_workbench_);
  take_connections();
  std::vector<Connection*> others;
  std::vector<pollfd> polled;
  for (const auto& [key, connection] : connections_) {
    if (connection.get() == &running) continue;
    others.push_back(connection.get());
    polled.push_back({connection->descriptor(), POLLIN});
  }
  poll(polled.data(), polled.size(), 0);
  for (size_t index = 0; index < others.size(); ++index) others[index]->serve_aside(polled[index].revents != 0);
  workbench_.swap(second_workbench_);
}

void Worker::shut_down() { kill(getppid(), SIGTERM); }

void Worker::call_supervisor() { kill(getppid(), SIGUSR1); }

}  // namespace shmdis::server

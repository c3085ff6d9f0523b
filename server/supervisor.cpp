#include "server/supervisor.h"

#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <numeric>
#include <thread>

#include "server/admin/admin.h"
#include "server/cluster_service.h"
#include "server/link_service.h"
#include "server/log.h"
#include "server/worker.h"
#include "shm/huge_pages.h"

namespace shmdis::server {
namespace {

using namespace std::chrono_literals;

// A stopped worker may hold locks, and nobody can take those from a process that lives.
constexpr auto kLongestStop = 2s;
constexpr auto kLongestExit = 3s;
// A worker that fails by itself this soon is started again only after the same delay.
constexpr auto kCrashLoopTime = 500ms;
constexpr int kAcceptsAtOnce = 64;
constexpr int kPollMs = 250;

std::string describe_exit(int status) {
  if (WIFSIGNALED(status)) return fmt::format("signal {} ({})", WTERMSIG(status), strsignal(WTERMSIG(status)));
  return fmt::format("exit status {}", WEXITSTATUS(status));
}

sigset_t handled_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGCHLD, SIGTERM, SIGINT, SIGUSR1, SIGUSR2}) sigaddset(&signals, signal);
  return signals;
}

void unblock_signals() {
  const sigset_t signals = handled_signals();
  sigprocmask(SIG_UNBLOCK, &signals, nullptr);
}

}  // namespace

Supervisor::Supervisor(Store& store, Handover& start)
    : store_(store),
      listeners_(std::move(start.listeners)),
      admin_listener_(std::move(start.admin_listener)),
      upgrade_listener_(listen_for_upgrades(store.segment().directory())),
      routes_(start.settings.workers),
      saver_(store, start.settings),
      waiting_(std::move(start.clients)) {
  for (uint32_t index = 0; index < routes_.size(); ++index) {
    doorbells_.push_back(store.segment().open_doorbell(index));
    add({fmt::format("Worker {}", index), 'W', index, [this](shm::Transaction& own) { run_worker(own); }});
  }
  add(link_service(store, doorbells_));
  if (!start.settings.cluster_etcd.empty()) add(cluster_service(store, doorbells_));
  if (admin_listener_) {
    add(admin_service(store.catalog(), admin_listener_->socket, start.settings.admin_token));
    log_notice("The admin page is at http://{}/", admin_listener_->address);
  }
  const sigset_t signals = handled_signals();
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  signals_.reset(signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC));
  if (!signals_) shm::throw_errno("signalfd");
}

bool Supervisor::run() {
  std::vector<pollfd> polled;
  shm::HugePageMover huge_pages(store_.transaction());
  while (!stopping_) {
    tend_saver();
    const int timeout_ms = std::min(tend_children(), huge_pages.step() ? 0 : kPollMs);
    polled.assign({{signals_.get(), POLLIN}, {upgrade_listener_.get(), POLLIN}});
    if (waiting_.empty()) {
      for (const Listener& listener : listeners_) polled.push_back({listener.socket.get(), POLLIN});
    }
    poll(polled.data(), polled.size(), waiting_.empty() ? timeout_ms : 1);
    if (polled[0].revents != 0) read_signals();
    while (!waiting_.empty() && hand_over()) continue;
    for (size_t index = 2; index < polled.size(); ++index) {
      if (polled[index].revents != 0) accept_from(listeners_[index - 2]);
    }
    if (polled[1].revents != 0 && !stopping_) upgrade();
  }
  remove_socket_file(listeners_);
  listeners_.clear();
  upgrade_listener_.reset();
  stop_children();
  saver_.finish_shutdown();
  await_saves();
  if (saver_.saved_at_exit()) store_.seal();
  return !saver_.lost_last_save();
}

void Supervisor::await_saves() {
  for (tend_saver(); saving_.pid != 0; tend_saver()) await_signals();
}

void Supervisor::tend_saver() {
  if (saving_.pid != 0 && saving_.due_at <= Clock::now()) kill(saving_.pid, SIGKILL);
  if (saving_.pid != 0 || !saver_.is_wanted()) return;
  saver_.begin();
  const pid_t supervisor = getpid();
  const pid_t pid = fork();
  if (pid == 0) {
    leave_supervisor(supervisor, 'C');
    _exit(saver_.run());
  }
  saving_ = {std::max(pid, 0), Clock::time_point::max()};
  if (pid > 0) return;
  log_warning("Cannot start a process to save the snapshot: {}", strerror(errno));
  saver_.end(W_EXITCODE(EXIT_FAILURE, 0));
}

int Supervisor::tend_children() {
  auto next = Clock::time_point::max();
  for (Child& child : children_) {
    if (child.pid == 0 && !child.service.is_wanted()) continue;
    if (child.due_at <= Clock::now()) {
      child.due_at = Clock::time_point::max();
      if (child.pid == 0) {
        start(child);
      } else {
        if (!stopping_) log_warning("{} (pid {}) has been stopped for too long", child.service.name, child.pid);
        kill(child.pid, SIGKILL);
      }
    }
    next = std::min(next, child.due_at);
  }
  if (next == Clock::time_point::max()) return kPollMs;
  return static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(std::max(next - Clock::now(), {})).count());
}

void Supervisor::start(Child& child) {
  const pid_t supervisor = getpid();
  child.started_at = Clock::now();
  const pid_t pid = fork();
  if (pid == 0) run_child(child.service, supervisor);
  if (pid > 0) {
    child.pid = pid;
    return;
  }
  log_warning("{} cannot be started: {}", child.service.name, strerror(errno));
  child.due_at = child.started_at + kCrashLoopTime;
}

void Supervisor::leave_supervisor(pid_t supervisor, char role) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != supervisor) _exit(EXIT_FAILURE);
  listeners_.clear();
  signals_.reset();
  upgrade_listener_.reset();
  waiting_.clear();
  set_log_role(role);
}

void Supervisor::run_child(const Service& service, pid_t supervisor) {
  leave_supervisor(supervisor, service.log_role);
  // A terminal or a service manager sends these to every process. The supervisor may have to save before it stops them.
  for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, SIG_IGN);
  try {
    const auto transaction = store_.become_worker(service.slot_index);
    if (service.slot_index >= routes_.size()) unblock_signals();
    service.run(*transaction);
    _exit(EXIT_SUCCESS);
  } catch (const shm::OutOfMemory&) {
    log_warning("{} cannot go on: the store's file system is full", service.name);
  } catch (const std::exception& error) {
    log_warning("{} cannot go on: {}", service.name, error.what());
  }
  _exit(EXIT_FAILURE);
}

void Supervisor::run_worker(shm::Transaction& transaction) {
  Worker worker(transaction, store_.catalog(), routes_[transaction.slot_index()].channel, doorbells_);
  unblock_signals();  // now that it has its handlers
  worker.run();
  _exit(EXIT_SUCCESS);
}

void Supervisor::read_signals() {
  signalfd_siginfo signal{};
  while (read(signals_.get(), &signal, sizeof signal) == sizeof signal) {
    if (signal.ssi_signo != SIGTERM && signal.ssi_signo != SIGINT) continue;
    if (saver_.begin_shutdown(static_cast<int>(signal.ssi_signo)) && saving_.pid != 0) kill(saving_.pid, SIGKILL);
  }
  if (const std::optional<int> status = reap(saving_)) saver_.end(*status);
  stopping_ = saver_.lets_workers_stop();
  reap();
}

void Supervisor::await_signals() {
  std::vector<pollfd> polled{{signals_.get(), POLLIN}};
  for (const Route& route : routes_) polled.push_back({route.channel.end(Channel::End::supervisor).get(), POLLIN});
  poll(polled.data(), polled.size(), tend_children());
  take_back_connections();
  read_signals();
}

std::optional<int> Supervisor::reap(Process& process) {
  int status = 0;
  while (process.pid != 0 && waitpid(process.pid, &status, WNOHANG | WUNTRACED | WCONTINUED) > 0) {
    process.due_at = WIFSTOPPED(status) ? Clock::now() + kLongestStop : Clock::time_point::max();
    if (WIFSTOPPED(status) || WIFCONTINUED(status)) continue;
    process.pid = 0;
    return status;
  }
  return std::nullopt;
}

void Supervisor::reap() {
  for (Child& child : children_) {
    const pid_t pid = child.pid;
    const std::optional<int> status = reap(child);
    if (!status || stopping_ || upgrading_) continue;
    child.due_at = Clock::now();
    if (*status == 0 && child.service.slot_index >= routes_.size()) continue;
    log_warning("{} (pid {}) died with {}. Starting another", child.service.name, pid, describe_exit(*status));
    if (store_.segment().deleted()) {
      log_warning("The files of the store at {} have been deleted. Its data is whole, but will end with this server",
                  store_.segment().directory());
    }
    const bool killed = WIFSIGNALED(*status) && WTERMSIG(*status) == SIGKILL;
    if (!killed) child.due_at = child.started_at + kCrashLoopTime;
  }
}

void Supervisor::accept_from(const Listener& listener) {
  for (int accepted = 0; accepted < kAcceptsAtOnce && waiting_.empty(); ++accepted) {
    shm::Descriptor socket(accept4(listener.socket.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (!socket) {
      if (errno == EAGAIN || errno == ECONNABORTED || errno == EINTR) return;
      log_warning("Cannot accept a connection on {}: {}", listener.address, strerror(errno));
      return std::this_thread::sleep_for(100ms);
    }
    waiting_.push_back({std::move(socket), {0, listener.is_unix}});
    hand_over();
  }
}

bool Supervisor::hand_over() {
  const auto& [socket, arrival, past] = waiting_.back();
  std::vector<std::pair<uint64_t, uint32_t>> loads;
  uint64_t total = 0;
  for (uint32_t index = 0; index < routes_.size(); ++index) {
    const compat::ServerState::WorkerLoad& load = store_.state().loads[index];
    const uint64_t on_their_way = routes_[index].connections_sent - shm::peek(load.received);
    total += loads.emplace_back(on_their_way + shm::peek(load.open), index).first;
  }
  std::sort(loads.begin(), loads.end());
  for (const auto& [load, index] : loads) {
    if (!routes_[index].channel.send(Channel::End::supervisor, socket, {total, arrival.is_unix}, past)) continue;
    ++routes_[index].connections_sent;
    waiting_.pop_back();
    return true;
  }
  return false;
}

void Supervisor::stop_children() {
  // A worker in a busy script would not hear the signal. Killing it undoes the script.
  for (uint32_t index = 0; index < children_.size(); ++index) {
    if (children_[index].pid != 0 && store_.is_in_busy_script(index)) kill(children_[index].pid, SIGKILL);
  }
  for (Child& child : children_) {
    child.due_at = child.pid != 0 ? Clock::now() + kLongestExit : Clock::time_point::max();
    if (child.pid != 0) kill(child.pid, upgrading_ && child.service.slot_index < routes_.size() ? SIGUSR2 : SIGUSR1);
  }
  const auto is_running = [](const Process& process) { return process.pid != 0; };
  while (std::ranges::any_of(children_, is_running) || is_running(saving_)) await_signals();
}

}  // namespace shmdis::server

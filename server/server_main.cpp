#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <fstream>

#include "server/capacity.h"
#include "server/config_file.h"
#include "server/log.h"
#include "server/service_manager.h"
#include "server/supervisor.h"

namespace shmdis::server {
namespace {

constexpr std::string_view kUsage = R"(Usage: shmdis-server [redis.conf] [-] [--directive value ...]
       shmdis-server --version | --help

Takes redis-server's configuration file and options; `-` reads more from standard input. Its own directives:
  --workers N      worker processes (default: one for each usable core)
  --shm-dir DIR    where the store lives (default: /dev/shm/shmdis-PORT)
  --shm-group NAME let the members of this group attach to the store (default: only its owner)
  --shm-keep no    remove the store at exit
  --partitions N   hash partitions of each database (default: scaled to the memory)
  --admin-port N   serve metrics, limits and a status page over HTTP; needs --admin-token TOKEN

Example: shmdis-server --port 6380 --maxmemory 256mb --maxmemory-policy allkeys-lru
)";

// The caller's process stays until the server is ready, so that start-up errors reach its terminal and its exit status.
class Daemon {
 public:
  Daemon() {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) shm::throw_errno("pipe");
    const shm::Descriptor waiting(ends[0]);
    ready_.reset(ends[1]);
    const pid_t pid = fork();
    if (pid < 0) shm::throw_errno("fork");
    if (pid > 0) {
      ready_.reset();
      char byte = 0;
      _exit(read(waiting.get(), &byte, 1) == 1 ? EXIT_SUCCESS : EXIT_FAILURE);
    }
    setsid();
  }

  void detach() {
    const shm::Descriptor nothing(open("/dev/null", O_RDWR | O_CLOEXEC));
    for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) dup2(nothing.get(), stream);
    std::ignore = write(ready_.get(), "", 1);
    ready_.reset();
  }

 private:
  shm::Descriptor ready_;
};

void fit_clients_to_descriptors(compat::Settings& settings) {
  constexpr rlim_t kOwnDescriptors = 32;
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
  const auto workers = static_cast<rlim_t>(settings.workers);
  const rlim_t most = workers * (limit.rlim_max - std::min(limit.rlim_max - 1, kOwnDescriptors + 3 * workers));
  if (settings.maxclients <= most) return;
  log_warning("maxclients is reduced to {} by the limit on open files. Raise `ulimit -n` for more", most);
  settings.maxclients = static_cast<uint32_t>(most);
}

// An upgrade whose new program cannot start goes back to the old one.
std::unique_ptr<Store> open_store(Handover& start) {
  try {
    return std::make_unique<Store>(start.settings, static_cast<bool>(start.requester));
  } catch (const std::exception& error) {
    if (!start.requester || !start.failure.empty()) throw;
    start.failure = error.what();
    start.exec(fmt::format("/proc/self/fd/{}", start.old_program.get()));
  }
}

void report_upgrade(Handover& start) {
  const bool succeeded = start.failure.empty();
  const std::string text = succeeded ? fmt::format("The server now runs shmdis {}", SHMDIS_VERSION)
                                     : "the server has gone back to its old program: " + start.failure;
  succeeded ? log_notice("{}", text) : log_warning("The upgrade failed, and {}", text);
  answer_upgrade(std::exchange(start.requester, {}), succeeded, text);
  start.old_program.reset();
}

// `start` has only settings, unless this is an upgrade.
void serve(Handover start, std::optional<Daemon>& daemon) {
  compat::Settings& settings = start.settings;
  const bool is_upgrade = static_cast<bool>(start.requester);
  if (!is_upgrade && chdir(settings.dir.c_str()) != 0) shm::throw_errno("cannot change to dir " + settings.dir);
  open_log(settings);
  if (settings.daemonize && !is_upgrade) daemon.emplace();
  for (const int signal : {SIGPIPE, SIGHUP}) std::signal(signal, SIG_IGN);
  settings.process_supervised = is_supervised();
  if (settings.workers == 0) settings.workers = usable_cores();
  log_notice("shmdis {} is starting with {} workers", SHMDIS_VERSION, settings.workers);
  fit_clients_to_descriptors(settings);

  if (!is_upgrade) {
    start.listeners = open_listeners(settings);
    start.admin_listener = open_admin_listener(settings);
  }
  std::string addresses;
  for (const Listener& listener : start.listeners) addresses += (addresses.empty() ? "" : ", ") + listener.address;
  const std::unique_ptr<Store> store = open_store(start);
  Supervisor supervisor(*store, start);
  if (!settings.pidfile.empty() && !(std::ofstream(settings.pidfile) << getpid() << std::endl)) {
    log_warning("Cannot write the pidfile {}: {}", settings.pidfile, strerror(errno));
  }
  log_notice("Ready to accept connections on {}", addresses);
  notify_ready();
  if (daemon) daemon->detach();
  if (is_upgrade) report_upgrade(start);

  const bool saved = supervisor.run();
  store->close(settings.shm_keep || !saved);
  if (!settings.pidfile.empty()) unlink(settings.pidfile.c_str());
  if (!saved) throw std::runtime_error("the last changes are in the store, but could not be saved to the snapshot");
}

}  // namespace
}  // namespace shmdis::server

int main(int argc, char** argv) {
  using namespace shmdis::server;
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  const auto asks = [&](std::string_view brief, std::string_view full) {
    return arguments.size() == 1 && (arguments[0] == brief || arguments[0] == full);
  };
  if (asks("-h", "--help") || asks("-v", "--version")) {
    fmt::print("{}", asks("-h", "--help") ? kUsage : "shmdis-server v=" SHMDIS_VERSION "\n");
    return EXIT_SUCCESS;
  }
  std::optional<Daemon> daemon;
  bool logs_to_file = false;
  try {
    if (arguments.size() == 1 && arguments[0] == kRehearsalOption) {
      perform_rehearsal();
      return EXIT_SUCCESS;
    }
    std::optional<Handover> start = Handover::inherit();
    if (!start) start = Handover{load_settings(arguments)};
    logs_to_file = !start->settings.logfile.empty();
    serve(std::move(*start), daemon);
    return EXIT_SUCCESS;
  } catch (const std::exception& error) {
    fmt::print(stderr, "shmdis-server: {}\n", error.what());
    if (logs_to_file) log_warning("{}", error.what());
    return EXIT_FAILURE;
  }
}

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <fstream>

#include "server/admin/admin.h"
#include "server/capacity.h"
#include "server/config_file.h"
#include "server/log.h"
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

void serve(compat::Settings settings, std::optional<Daemon>& daemon) {
  if (chdir(settings.dir.c_str()) != 0) shm::throw_errno("cannot change to dir " + settings.dir);
  open_log(settings);
  if (settings.daemonize) daemon.emplace();
  for (const int signal : {SIGPIPE, SIGHUP}) std::signal(signal, SIG_IGN);
  if (settings.workers == 0) settings.workers = usable_cores();
  log_notice("shmdis {} is starting with {} workers", SHMDIS_VERSION, settings.workers);
  fit_clients_to_descriptors(settings);

  std::vector<Listener> listeners = open_listeners(settings);
  std::string addresses;
  for (const Listener& listener : listeners) addresses += (addresses.empty() ? "" : ", ") + listener.address;
  const std::optional<Listener> admin_listener = open_admin_listener(settings);
  Store store(settings);
  Supervisor supervisor(store, std::move(listeners), settings);
  if (admin_listener) {
    supervisor.add(admin_service(store.catalog(), admin_listener->socket, settings.admin_token));
    log_notice("The admin page is at http://{}/", admin_listener->address);
  }
  if (!settings.pidfile.empty() && !(std::ofstream(settings.pidfile) << getpid() << std::endl)) {
    log_warning("Cannot write the pidfile {}: {}", settings.pidfile, strerror(errno));
  }
  log_notice("Ready to accept connections on {}", addresses);
  if (daemon) daemon->detach();

  const bool saved = supervisor.run();
  store.close(settings.shm_keep || !saved);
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
    shmdis::compat::Settings settings = load_settings(arguments);
    logs_to_file = !settings.logfile.empty();
    serve(std::move(settings), daemon);
    return EXIT_SUCCESS;
  } catch (const std::exception& error) {
    fmt::print(stderr, "shmdis-server: {}\n", error.what());
    if (logs_to_file) log_warning("{}", error.what());
    return EXIT_FAILURE;
  }
}

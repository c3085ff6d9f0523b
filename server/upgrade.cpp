#include "server/upgrade.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "server/handover.h"
#include "server/sockets.h"
#include "shm/segment.h"

namespace shmdis::server {
namespace {

using shm::Descriptor;

constexpr int kRequestPatienceMs = 1000;
constexpr int kRehearsalPatienceMs = 5000;
constexpr std::string_view kUsesStore = "shmdis can use the store\n";
constexpr std::string_view kNeedsSnapshot = "shmdis needs a snapshot\n";

// The directory's own path may be too long for an address.
class SocketAddress {
 public:
  explicit SocketAddress(const std::string& directory)
      : directory_(open(directory.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC)) {
    if (!directory_) shm::throw_errno("cannot open the store at " + directory);
    fmt::format_to(address_.sun_path, "/proc/self/fd/{}/{}", directory_.get(), shm::kUpgradeSocketName);
  }

  [[nodiscard]] const char* path() const { return address_.sun_path; }
  [[nodiscard]] const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&address_); }

 private:
  Descriptor directory_;
  sockaddr_un address_{.sun_family = AF_UNIX};
};

// One message, or what a pipe has. Empty at the end, or if nothing comes in time.
std::string read_some(const Descriptor& source, int timeout_ms) {
  std::string text(2 * size_t{PATH_MAX}, '\0');
  const ssize_t size = is_ready(source, POLLIN, timeout_ms) ? read(source.get(), text.data(), text.size()) : 0;
  text.resize(static_cast<size_t>(std::max<ssize_t>(size, 0)));
  return text;
}

}  // namespace

Descriptor listen_for_upgrades(const std::string& store_directory) {
  const SocketAddress address(store_directory);
  unlink(address.path());
  Descriptor listener(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (bind(listener.get(), address.get(), sizeof(sockaddr_un)) != 0 || chmod(address.path(), S_IRUSR | S_IWUSR) != 0 ||
      listen(listener.get(), 1) != 0) {
    shm::throw_errno("cannot make a socket in " + store_directory);
  }
  return listener;
}

UpgradeRequest accept_upgrade(const Descriptor& listener) {
  Descriptor requester(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC));
  ucred peer{};
  socklen_t size = sizeof peer;
  if (getsockopt(requester.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) return {};
  if (peer.uid != 0 && peer.uid != geteuid()) return {};
  std::string program = read_some(requester, kRequestPatienceMs);
  return {std::move(requester), std::move(program)};
}

void answer_upgrade(const Descriptor& requester, bool succeeded, std::string_view text) {
  const std::string line = fmt::format("{}{}", succeeded ? '+' : '-', text);
  send(requester.get(), line.data(), line.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
}

std::string request_upgrade(const std::string& store_directory, const std::string& program) {
  const SocketAddress address(store_directory);
  const Descriptor server(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0));
  if (connect(server.get(), address.get(), sizeof(sockaddr_un)) != 0) {
    if (errno != ENOENT && errno != ECONNREFUSED) shm::throw_errno("cannot reach the server of " + store_directory);
    throw std::runtime_error(
        fmt::format("no server is running on a store at {}. Start the new shmdis-server instead", store_directory));
  }
  send(server.get(), program.data(), program.size(), MSG_NOSIGNAL);
  const std::string answer = read_some(server, -1);
  if (answer.empty()) throw std::runtime_error("the server ended without an answer. Its log may say why");
  if (!answer.starts_with('+')) throw std::runtime_error(answer.substr(1));
  return answer.substr(1);
}

bool rehearse_upgrade(const std::string& program, const Descriptor& handover) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) shm::throw_errno("pipe");
  const Descriptor output(ends[0]);
  Descriptor its_output(ends[1]);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, handover.get(), STDIN_FILENO);
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) {
    posix_spawn_file_actions_adddup2(&actions, its_output.get(), stream);
  }
  const char* arguments[] = {program.c_str(), kRehearsalOption.data(), nullptr};
  pid_t pid = 0;
  const int error = posix_spawn(&pid, program.c_str(), &actions, nullptr, const_cast<char**>(arguments), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw std::system_error(error, std::generic_category(), "cannot run " + program);
  its_output.reset();

  const std::string said = read_some(output, kRehearsalPatienceMs);
  kill(pid, SIGKILL);
  waitpid(pid, nullptr, 0);
  if (said == kUsesStore || said == kNeedsSnapshot) return said == kUsesStore;
  const std::string words = said.substr(0, said.find_last_not_of('\n') + 1);
  throw std::runtime_error(
      fmt::format("{} cannot take over: {}", program, words.empty() ? "it did not answer" : words));
}

void perform_rehearsal() {
  const compat::Settings settings = Handover::read(Descriptor(STDIN_FILENO)).settings;
  std::string_view verdict = kUsesStore;
  try {
    const shm::Segment segment(settings.shm_dir, shm::Segment::Mode::open);
  } catch (const shm::OtherFormat&) {
    verdict = kNeedsSnapshot;
  }
  fmt::print("{}", verdict);
}

}  // namespace shmdis::server

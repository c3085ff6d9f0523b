#include "server/listeners.h"

#include <fmt/core.h>
#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <memory>
#include <optional>
#include <stdexcept>

#include "server/config_file.h"
#include "server/log.h"

namespace shmdis::server {
namespace {

constexpr int kBindAttempts = 100;
constexpr useconds_t kBindPauseUs = 10'000;

shm::Descriptor open_socket(int family) {
  return shm::Descriptor(::socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
}

void turn_on(const shm::Descriptor& socket, int level, int option) {
  const int on = 1;
  if (::setsockopt(socket.get(), level, option, &on, sizeof on) != 0) shm::throw_errno("cannot set a socket option");
}

// Repeats `attempt` while it fails with EADDRINUSE. On failure errno says why.
template <typename Attempt>
bool retry_while_in_use(const Attempt& attempt) {
  for (int attempts = 1; !attempt(); ++attempts) {
    if (errno != EADDRINUSE || attempts == kBindAttempts) return false;
    ::usleep(kBindPauseUs);
  }
  return true;
}

std::optional<Listener> listen_tcp(std::string host, int port_number, const compat::Settings& settings) {
  const bool optional = host.starts_with('-');
  if (optional) host.erase(0, 1);
  if (host == "*") host = "0.0.0.0";
  if (host == "::*") host = "::";
  const bool is_ipv6 = host.find(':') != std::string::npos;
  const std::string port = std::to_string(port_number);
  const std::string address = (is_ipv6 ? '[' + host + ']' : host) + ':' + port;
  const std::string failure = "cannot listen on " + address;

  const addrinfo hints = {
      .ai_flags = is_ipv6 ? AI_NUMERICHOST : 0, .ai_family = is_ipv6 ? AF_INET6 : AF_INET, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = ::getaddrinfo(host.c_str(), port.c_str(), &hints, &found); error != 0) {
    if (optional) return std::nullopt;
    throw std::runtime_error(fmt::format("{}: {}", failure, ::gai_strerror(error)));
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> resolved(found, ::freeaddrinfo);

  shm::Descriptor socket = open_socket(resolved->ai_family);
  // Like Redis, pass over IPv6 addresses on a kernel that has no IPv6, even without the '-'.
  if (!socket && errno == EAFNOSUPPORT) return std::nullopt;
  if (!socket) shm::throw_errno(failure);
  turn_on(socket, SOL_SOCKET, SO_REUSEADDR);
  if (is_ipv6) turn_on(socket, IPPROTO_IPV6, IPV6_V6ONLY);
  if (!retry_while_in_use([&] { return ::bind(socket.get(), resolved->ai_addr, resolved->ai_addrlen) == 0; })) {
    if (optional && errno == EADDRNOTAVAIL) return std::nullopt;
    shm::throw_errno(failure);
  }
  if (::listen(socket.get(), settings.tcp_backlog) != 0) shm::throw_errno(failure);
  return Listener{std::move(socket), false, address};
}

// A socket file outlives its server. Only a refused connection shows that nobody is behind it.
void remove_if_stale(const sockaddr_un& address, const std::string& failure) {
  struct stat status {};
  if (::lstat(address.sun_path, &status) != 0) return;
  if (!S_ISSOCK(status.st_mode)) throw std::runtime_error(failure + ": the file exists and is not a socket");
  const shm::Descriptor probe = open_socket(AF_UNIX);
  const bool connected = ::connect(probe.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
  if (!connected && errno == ECONNREFUSED && ::unlink(address.sun_path) != 0) shm::throw_errno(failure);
}

Listener listen_unix(const compat::Settings& settings) {
  const std::string path = resolve_path(settings, settings.unixsocket);
  const std::string failure = "cannot listen on " + path;
  sockaddr_un address = {.sun_family = AF_UNIX};
  if (path.size() >= sizeof address.sun_path) {
    throw std::runtime_error(fmt::format("{}: the path is longer than {} bytes", failure, sizeof address.sun_path - 1));
  }
  path.copy(address.sun_path, path.size());

  shm::Descriptor socket = open_socket(AF_UNIX);
  const auto bind_afresh = [&] {
    remove_if_stale(address, failure);
    return ::bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
  };
  if (!socket || !retry_while_in_use(bind_afresh)) shm::throw_errno(failure);
  // Nobody can connect before listen(), so the wider mode that the file was born with lets nobody in.
  if (settings.unixsocketperm != 0 && ::chmod(path.c_str(), settings.unixsocketperm) != 0) shm::throw_errno(failure);
  if (::listen(socket.get(), settings.tcp_backlog) != 0) shm::throw_errno(failure);
  return {std::move(socket), true, path};
}

}  // namespace

std::vector<Listener> open_listeners(const compat::Settings& settings) {
  std::vector<Listener> listeners;
  if (settings.port != 0) {
    for (const std::string& host : settings.bind) {
      if (std::optional<Listener> listener = listen_tcp(host, settings.port, settings)) {
        listeners.push_back(std::move(*listener));
      }
    }
  }
  if (!settings.unixsocket.empty()) listeners.push_back(listen_unix(settings));
  if (listeners.empty()) {
    throw std::runtime_error("nowhere to listen: give a port and a bind address that this host has, or a unixsocket");
  }
  return listeners;
}

std::optional<Listener> open_admin_listener(const compat::Settings& settings) {
  if (settings.admin_port == 0) return std::nullopt;
  if (!settings.admin_token.empty()) return listen_tcp(settings.admin_bind, settings.admin_port, settings);
  log_warning("admin-port {} stays closed, because there is no admin-token", settings.admin_port);
  return std::nullopt;
}

void remove_socket_file(const std::vector<Listener>& listeners) {
  for (const Listener& listener : listeners) {
    if (listener.is_unix) ::unlink(listener.address.c_str());
  }
}

}  // namespace shmdis::server

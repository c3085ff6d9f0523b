#include "server/sockets.h"

#include <fmt/core.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <memory>

namespace shmdis::server {
namespace {

std::string address_of(int socket, int (*get_name)(int, sockaddr*, socklen_t*)) {
  sockaddr_storage storage{};
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof storage;
  char host[NI_MAXHOST];
  char port[NI_MAXSERV];
  if (get_name(socket, address, &size) != 0 ||
      getnameinfo(address, size, host, sizeof host, port, sizeof port, NI_NUMERICHOST | NI_NUMERICSERV) != 0) {
    return "?:0";
  }
  return storage.ss_family == AF_INET6 ? fmt::format("[{}]:{}", host, port) : fmt::format("{}:{}", host, port);
}

void set_option(int socket, int level, int name, int value) { setsockopt(socket, level, name, &value, sizeof value); }

}  // namespace

Endpoints tcp_endpoints(int socket) {
  std::string remote = address_of(socket, getpeername);
  const bool loopback = remote.starts_with("127.") || remote.starts_with("[::1]");
  return {std::move(remote), address_of(socket, getsockname), loopback};
}

void tune_tcp(int socket, int keepalive_seconds) {
  set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  if (keepalive_seconds == 0) return;
  constexpr int kProbes = 3;
  constexpr int kMostSeconds = 32767;
  const int idle_seconds = std::min(keepalive_seconds, kMostSeconds);
  set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
  set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, idle_seconds);
  set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, std::max(idle_seconds / kProbes, 1));
  set_option(socket, IPPROTO_TCP, TCP_KEEPCNT, kProbes);
}

void tune_loopback(int socket) {
  constexpr std::string_view kSimplest = "reno";  // every kernel has it, and lets every user choose it
  setsockopt(socket, IPPROTO_TCP, TCP_CONGESTION, kSimplest.data(), kSimplest.size());
}

bool is_ready(const shm::Descriptor& socket, int16_t events, int64_t timeout_ms) {
  pollfd polled{socket.get(), events};
  return poll(&polled, 1, static_cast<int>(std::min<int64_t>(timeout_ms, INT32_MAX))) > 0;
}

shm::Descriptor connect_tcp(const std::string& host, const std::string& port, int64_t timeout_ms) {
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (getaddrinfo(host.c_str(), port.c_str(), &hints, &found) != 0) return {};
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(found, freeaddrinfo);
  for (const addrinfo* address = found; address != nullptr; address = address->ai_next) {
    shm::Descriptor connection(socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    if (connect(connection.get(), address->ai_addr, address->ai_addrlen) != 0 && errno != EINPROGRESS) continue;
    if (!is_ready(connection, POLLOUT, timeout_ms) || is_ready(connection, POLLERR, 0)) continue;
    tune_tcp(connection.get(), 0);
    return connection;
  }
  return {};
}

}  // namespace shmdis::server

#include "tests/cluster/proxy.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>

#include "shm/descriptor.h"
#include "tests/support/eventually.h"

namespace shmdis::test {
namespace {

constexpr int kPollMs = 20;
constexpr int kOn = 1;

int open_socket(int port, int (*join)(int, const sockaddr*, socklen_t)) {
  const int descriptor = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  setsockopt(descriptor, SOL_SOCKET, SO_REUSEADDR, &kOn, sizeof kOn);
  setsockopt(descriptor, IPPROTO_TCP, TCP_NODELAY, &kOn, sizeof kOn);
  const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
  if (join(descriptor, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0) return descriptor;
  close(descriptor);
  return -1;
}

}  // namespace

Proxy::Proxy(int target_port) : target_port_(target_port), listener_(open_socket(port(), bind)) {
  if (listen(listener_, SOMAXCONN) != 0) shm::throw_errno("cannot listen");
  acceptor_ = std::thread(&Proxy::accept_connections, this);
}

Proxy::~Proxy() {
  is_ending_ = true;
  acceptor_.join();
  close(listener_);
}

void Proxy::arm(std::string text, bool repeats) {
  const std::lock_guard guard(mutex_);
  held_text_ = std::move(text);
  repeats_ = repeats;
}

void Proxy::pass() {
  const std::lock_guard guard(mutex_);
  is_holding_ = false;
  ++passes_;
}

void Proxy::release() {
  arm("", false);
  pass();
}

bool Proxy::hold_if_wanted(std::string_view bytes) {
  std::unique_lock lock(mutex_);
  if (held_text_.empty() || bytes.find(held_text_) == std::string_view::npos) return false;
  if (!repeats_) held_text_.clear();
  is_holding_ = true;
  const int passes = passes_;
  lock.unlock();
  while (passes_ == passes && !is_ending_) sleep_ms(1);
  return true;
}

void Proxy::accept_connections() {
  std::vector<std::jthread> servers;
  while (!is_ending_) {
    if (pollfd polled{listener_, POLLIN}; poll(&polled, 1, kPollMs) <= 0) continue;
    const int client = accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC);
    if (client >= 0) servers.emplace_back([this, client] { serve(client); });
  }
}

void Proxy::serve(int client) {
  const std::array ends = {shm::Descriptor(client), shm::Descriptor(open_socket(target_port_, connect))};
  std::array<pollfd, 2> polled = {{{ends[0].get(), POLLIN}, {ends[1].get(), POLLIN}}};
  std::vector<char> bytes(1 << 20);
  bool awaits_late_reply = false;
  while (ends[1] && !is_ending_ && !is_cut_) {
    poll(polled.data(), polled.size(), kPollMs);
    for (const size_t from : {0, 1}) {
      if (polled[from].revents == 0 || is_cut_) continue;
      const ssize_t size = recv(ends[from].get(), bytes.data(), bytes.size(), 0);
      if (size <= 0 && (from == 1 || !awaits_late_reply)) return;
      if (size <= 0) {
        polled[from].fd = -1;
        continue;
      }
      if (from == 1 && std::exchange(awaits_late_reply, false)) ++late_replies_;
      if (from == 0 && hold_if_wanted({bytes.data(), static_cast<size_t>(size)})) awaits_late_reply = true;
      if (send(ends[1 - from].get(), bytes.data(), static_cast<size_t>(size), MSG_NOSIGNAL) != size) return;
    }
  }
}

}  // namespace shmdis::test

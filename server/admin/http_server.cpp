#include "server/admin/http_server.h"

#include <poll.h>

namespace shmdis::server {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr int kThreads = 16;
constexpr auto kLongestExchange = 5s;

class BoundedStream final : public httplib::Stream {
 public:
  explicit BoundedStream(int socket) : socket_(socket) {}

  bool is_readable() const override { return !unread_.empty() || await(POLLIN); }
  bool is_writable() const override { return await(POLLOUT); }
  void get_remote_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  void get_local_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  socket_t socket() const override { return socket_; }

  ssize_t read(char* to, size_t size) override {
    if (unread_.empty()) {
      if (received_ == sizeof request_ || !await(POLLIN)) return -1;
      const ssize_t count = recv(socket_, request_ + received_, sizeof request_ - received_, 0);
      if (count <= 0) return count;
      unread_ = {request_ + received_, static_cast<size_t>(count)};
      received_ += unread_.size();
    }
    size = unread_.copy(to, size);
    unread_.remove_prefix(size);
    return static_cast<ssize_t>(size);
  }

  ssize_t write(const char* from, size_t size) override {
    for (size_t sent = 0; sent < size;) {
      const ssize_t count = is_writable() ? send(socket_, from + sent, size - sent, MSG_NOSIGNAL) : -1;
      if (count < 0) return -1;
      sent += static_cast<size_t>(count);
    }
    return static_cast<ssize_t>(size);
  }

  // Closing with part of a request unread would reset the connection, and the client might never see the response.
  void finish() {
    shutdown(socket_, SHUT_WR);
    while (await(POLLIN) && recv(socket_, request_, sizeof request_, 0) > 0) continue;
  }

 private:
  [[nodiscard]] bool await(int16_t event) const {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline_ - Clock::now());
    pollfd polled{socket_, event};
    return left > 0ms && poll(&polled, 1, static_cast<int>(left.count())) == 1;
  }

  int socket_;
  Clock::time_point deadline_ = Clock::now() + kLongestExchange;
  char request_[HttpServer::kMostRequestBytes];
  size_t received_ = 0;
  std::string_view unread_;
};

// Ranges and compression would let a small request cost a great deal.
void decline_costly_options(httplib::Request& request) {
  request.ranges.clear();
  request.headers.erase("Accept-Encoding");
  request.headers.erase("Content-Encoding");
}

}  // namespace

void HttpServer::serve(const shm::Descriptor& listener) {
  for (int started = 1; started < kThreads; ++started) std::thread([&] { take_connections(listener); }).detach();
  take_connections(listener);
}

void HttpServer::take_connections(const shm::Descriptor& listener) {
  while (true) {
    pollfd polled{listener.get(), POLLIN};
    poll(&polled, 1, -1);
    const shm::Descriptor socket(accept4(listener.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (!socket) {
      if (errno != EAGAIN) std::this_thread::sleep_for(100ms);
      continue;
    }
    BoundedStream stream(socket.get());
    bool closed = false;
    process_request(stream, true, closed, decline_costly_options);
    stream.finish();
  }
}

}  // namespace shmdis::server

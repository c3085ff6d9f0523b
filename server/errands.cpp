#include "server/errands.h"

#include <poll.h>
#include <sys/socket.h>

#include <memory>

#include "server/sockets.h"
#include "shm/layout.h"

namespace shmdis::server {
namespace {

using compat::Exchange;

constexpr uint64_t kErrandRetryMs = 1;
constexpr uint64_t kKeptSocketMs = 10'000;
constexpr size_t kMostKeptSockets = 16;
constexpr size_t kMostReplyBytes = 64 * 1024;

// True if the socket is fit to use again.
bool converse(const shm::Descriptor& socket, Exchange& exchange) {
  for (std::string_view unsent = exchange.requests; !unsent.empty();) {
    const ssize_t size = send(socket.get(), unsent.data(), unsent.size(), MSG_NOSIGNAL);
    if (size < 0 && (errno != EAGAIN || !is_ready(socket, POLLOUT, exchange.timeout_ms))) return false;
    unsent.remove_prefix(static_cast<size_t>(std::max<ssize_t>(size, 0)));
  }
  exchange.sent = true;
  std::string input;
  while (exchange.replies.size() < exchange.request_count) {
    if (const size_t end = input.find("\r\n"); end != std::string::npos) {
      exchange.replies.push_back(input.substr(0, end));
      input.erase(0, end + 2);
      continue;
    }
    char bytes[4096];
    if (input.size() > kMostReplyBytes || !is_ready(socket, POLLIN, exchange.timeout_ms)) return false;
    const ssize_t size = recv(socket.get(), bytes, sizeof bytes, 0);
    if (size <= 0) return false;
    input.append(bytes, static_cast<size_t>(size));
  }
  return input.empty();
}

}  // namespace

struct Errands::Trip {
  Errands& errands;
  Exchange& exchange;
  std::function<void()> done;
  shm::Descriptor socket;
  uv_work_t work{.data = this};

  // On a thread of libuv's pool.
  void run() {
    // A kept socket has something to read only if the other end has closed it.
    if (!socket || is_ready(socket, POLLIN, 0)) socket = connect_tcp(exchange.host, exchange.port, exchange.timeout_ms);
    if (socket && !converse(socket, exchange)) socket.reset();
  }
};

Errands::Errands(uv_loop_t* loop, const uint64_t& kept_sockets) : loop_(loop), kept_count_(kept_sockets) {
  uv_timer_init(loop, &timer_);
  timer_.data = this;
  shm::poke(kept_count_, 0);
}

void Errands::repeat(std::function<bool()> attempt) {
  attempts_.push_back(std::move(attempt));
  const auto on_timer = [](uv_timer_t* timer) { static_cast<Errands*>(timer->data)->try_again(); };
  uv_timer_start(&timer_, on_timer, 0, kErrandRetryMs);
}

void Errands::try_again() {
  for (auto& attempt : std::exchange(attempts_, {})) {
    if (!attempt()) attempts_.push_back(std::move(attempt));
  }
  if (attempts_.empty()) uv_timer_stop(&timer_);
}

void Errands::exchange(Exchange& exchange, std::function<void()> done) {
  auto* trip = new Trip{*this, exchange, std::move(done)};
  if (auto kept = kept_.extract({exchange.host, exchange.port})) trip->socket = std::move(kept.mapped().socket);
  uv_queue_work(
      loop_, &trip->work, [](uv_work_t* work) { static_cast<Trip*>(work->data)->run(); },
      [](uv_work_t* work, int) {
        const std::unique_ptr<Trip> finished(static_cast<Trip*>(work->data));
        finished->errands.finish(*finished);
      });
}

void Errands::finish(Trip& trip) {
  if (trip.socket && kept_.size() < kMostKeptSockets) {
    kept_[{trip.exchange.host, trip.exchange.port}] = {std::move(trip.socket), uv_now(loop_)};
  }
  shm::poke(kept_count_, kept_.size());
  trip.done();
}

void Errands::close_idle_sockets() {
  std::erase_if(kept_, [&](const auto& each) { return uv_now(loop_) - each.second.last_used_ms > kKeptSocketMs; });
  shm::poke(kept_count_, kept_.size());
}

}  // namespace shmdis::server

#include "cluster/replica/wire.h"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <stdexcept>

#include "partition/keyspace.h"

namespace shmdis::cluster {
namespace {

constexpr int kCheckMs = 100;
constexpr size_t kLeastReadBytes = 128 * 1024;
constexpr size_t kMostReadBytes = 4 * 1024 * 1024;
constexpr size_t kMostLineBytes = 1024;

}  // namespace

Wire::Wire(shm::Descriptor socket, std::function<void(Wire&)> check)
    : socket_(std::move(socket)), check_(std::move(check)) {
  forgive_silence();
}

void Wire::forgive_silence() { heard_ms_ = partition::Keyspace::system_time_ms(); }

void Wire::receive() {
  if (input_.empty() && input_.capacity() > kMostReadBytes) input_.release();
  const size_t most = std::clamp(input_.size(), kLeastReadBytes, kMostReadBytes);
  while (true) {
    char* target = input_.reserve(most);
    const ssize_t size = recv(socket_.get(), target, most, 0);
    if (size == 0) throw std::runtime_error("it closed the connection");
    if (size < 0 && errno != EAGAIN && errno != EINTR) shm::throw_errno("cannot read from it");
    if (size > 0) {
      input_.extend_to(target + size);
      forgive_silence();
    }
    check_(*this);
    if (size > 0) return;
    flush();
    pollfd polled{socket_.get(), POLLIN};
    poll(&polled, 1, kCheckMs);
  }
}

std::string Wire::take_line() {
  while (true) {
    const size_t end = input_.view().find('\n');
    if (std::min(end, input_.size()) > kMostLineBytes) throw std::runtime_error("it does not answer as Redis does");
    if (end == std::string_view::npos) {
      receive();
      continue;
    }
    std::string line(input_.view().substr(0, end));
    input_.consume(end + 1);
    if (line.ends_with('\r')) line.pop_back();
    if (!line.empty()) return line;
  }
}

void Wire::send(std::initializer_list<std::string_view> words) {
  output_.array(words.size());
  for (const std::string_view word : words) output_.bulk(word);
  flush();
}

std::string Wire::ask(std::initializer_list<std::string_view> words) {
  send(words);
  return take_line();
}

void Wire::send_empty_line() const { ::send(socket_.get(), "\n", 1, MSG_NOSIGNAL); }

void Wire::flush() {
  resp::Buffer& output = output_.buffer();
  if (output.empty()) return;
  const ssize_t size = ::send(socket_.get(), output.data(), output.size(), MSG_NOSIGNAL);
  if (size < 0 && errno != EAGAIN && errno != EINTR) shm::throw_errno("cannot write to it");
  output.consume(static_cast<size_t>(std::max<ssize_t>(size, 0)));
}

}  // namespace shmdis::cluster

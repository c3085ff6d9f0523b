#include "tests/support/client.h"

#include <fmt/core.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <stdexcept>
#include <utility>

#include "tests/support/text.h"

namespace shmdis::test {
namespace {

constexpr timeval kPatience{.tv_sec = 60};

std::string value_after(const std::string& text, const std::string& label, const char* terminators) {
  const std::size_t found = text.find(label);
  if (found == std::string::npos) throw std::runtime_error(fmt::format("no {} in {}", quote(label), text));
  const std::size_t start = found + label.size();
  return text.substr(start, text.find_first_of(terminators, start) - start);
}

}  // namespace

Command::Command(const char* line) : words(split(line, ' ')) {}

Command::Command(std::initializer_list<Word> list) {
  for (const Word& word : list) words.push_back(word.text);
}

std::string Command::encode() const {
  std::string bytes = fmt::format("*{}\r\n", words.size());
  for (const std::string& word : words) bytes += fmt::format("${}\r\n{}\r\n", word.size(), word);
  return bytes;
}

std::string Command::describe() const {
  constexpr std::size_t kShownWords = 24;
  std::string shown;
  for (std::size_t i = 0; i < words.size() && i < kShownWords; ++i) {
    const std::string quoted = quote(words[i]);
    const bool bare = !words[i].empty() && quoted == '"' + words[i] + '"' && words[i].find(' ') == std::string::npos;
    shown += (i == 0 ? "" : " ") + (bare ? words[i] : quoted);
  }
  return words.size() > kShownWords ? fmt::format("{} ... {} words in all", shown, words.size()) : shown;
}

Client::Client(int loopback_port) : socket_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  const int on = 1;
  setsockopt(socket_, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  const sockaddr_in address{AF_INET, htons(loopback_port), {htonl(INADDR_LOOPBACK)}};
  connect(&address, sizeof address);
}

Client::Client(const std::string& unix_socket_path) : socket_(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  sockaddr_un address{AF_UNIX};
  unix_socket_path.copy(address.sun_path, sizeof address.sun_path - 1);
  connect(&address, sizeof address);
}

Client::Client(Client&& other) noexcept { *this = std::move(other); }

Client& Client::operator=(Client&& other) noexcept {
  std::swap(socket_, other.socket_);
  std::swap(input_, other.input_);
  std::swap(position_, other.position_);
  return *this;
}

Client::~Client() {
  if (socket_ >= 0) close(socket_);
}

void Client::connect(const void* address, unsigned address_bytes) {
  setsockopt(socket_, SOL_SOCKET, SO_RCVTIMEO, &kPatience, sizeof kPatience);
  setsockopt(socket_, SOL_SOCKET, SO_SNDTIMEO, &kPatience, sizeof kPatience);
  if (::connect(socket_, static_cast<const sockaddr*>(address), address_bytes) != 0) close(std::exchange(socket_, -1));
}

Reply Client::operator()(const Command& command) {
  send(command);
  return read();
}

std::vector<Reply> Client::pipeline(const std::vector<Command>& commands) {
  std::string bytes;
  for (const Command& command : commands) bytes += command.encode();
  send_raw(bytes);
  std::vector<Reply> replies(commands.size());
  for (Reply& reply : replies) reply = read();
  return replies;
}

void Client::send_raw(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t sent = ::send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent >= 0) {
      bytes.remove_prefix(sent);
    } else if (errno == EAGAIN) {
      throw std::runtime_error("the server has stopped reading");
    } else if (errno != EINTR) {
      return;
    }
  }
}

Reply Client::read() {
  Reply reply;
  if (!read_into(reply)) return {};
  return reply;
}

std::vector<Reply> Client::parse(std::string_view bytes) {
  Client reader;
  reader.input_ = bytes;
  std::vector<Reply> replies;
  while (reader.position_ < reader.input_.size()) {
    if (!reader.read_into(replies.emplace_back())) throw std::runtime_error("an unfinished reply: " + quote(bytes));
  }
  return replies;
}

bool Client::receive() {
  input_.erase(0, std::exchange(position_, 0));
  std::array<char, 65536> buffer;
  const ssize_t received = TEMP_FAILURE_RETRY(recv(socket_, buffer.data(), buffer.size(), 0));
  if (received < 0 && errno == EAGAIN) throw std::runtime_error("the server does not reply");
  if (received <= 0) return false;
  input_.append(buffer.data(), received);
  return true;
}

bool Client::read_into(Reply& reply) {
  using enum Reply::Type;
  std::size_t line_end = 0;
  while ((line_end = input_.find("\r\n", position_)) == std::string::npos) {
    if (!receive()) return false;
  }
  reply.type = static_cast<Reply::Type>(input_[position_]);
  if (std::string_view("+-:$*_,#(=%~>").find(input_[position_]) == std::string::npos) {
    throw std::runtime_error("malformed reply: " + quote(input_.substr(position_)));
  }
  reply.text.assign(input_, position_ + 1, line_end - position_ - 1);
  position_ = line_end + 2;
  reply.nil = reply.type == null;
  if (reply.type != bulk && reply.type != verbatim && !reply.is_aggregate()) return true;

  const std::int64_t length = reply.number();
  reply.text.clear();
  reply.nil = length == -1;
  if (reply.nil) return true;
  if (reply.is_aggregate()) {
    reply.elements.resize(reply.type == map ? 2 * length : length);
    for (Reply& element : reply.elements) {
      if (!read_into(element)) return false;
    }
    return true;
  }
  while (std::cmp_less(input_.size() - position_, length + 2)) {
    if (!receive()) return false;
  }
  reply.text.assign(input_, position_, length);
  position_ += length + 2;
  if (input_.compare(position_ - 2, 2, "\r\n") != 0) throw std::runtime_error("no CRLF after " + quote(reply.text));
  return true;
}

std::string Client::info(std::string_view name) {
  return value_after((*this)("INFO everything").plain(), fmt::format("\n{}:", name), "\r");
}

std::string Client::client_info(std::string_view name) {
  return value_after(" " + (*this)("CLIENT INFO").plain(), fmt::format(" {}=", name), " \n");
}

}  // namespace shmdis::test

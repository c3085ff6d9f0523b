#include "server/channel.h"

#include <sys/socket.h>

#include "shm/bytes.h"

namespace shmdis::server {
namespace {

struct Envelope {
  explicit Envelope(Arrival& arrival) : body{&arrival, sizeof arrival} {}

  iovec body;
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {};
  msghdr message{.msg_iov = &body, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
};

}  // namespace

Channel::Channel() {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) != 0) shm::throw_errno("socketpair");
  sending_end_.reset(ends[0]);
  receiving_end_.reset(ends[1]);
}

bool Channel::send(const shm::Descriptor& socket, Arrival arrival) const {
  Envelope envelope(arrival);
  cmsghdr* header = CMSG_FIRSTHDR(&envelope.message);
  header->cmsg_len = CMSG_LEN(sizeof(int));
  header->cmsg_level = SOL_SOCKET;
  header->cmsg_type = SCM_RIGHTS;
  store(CMSG_DATA(header), socket.get());
  return sendmsg(sending_end_.get(), &envelope.message, MSG_NOSIGNAL) >= 0;
}

std::optional<Channel::Received> Channel::receive() const {
  Received received{};
  Envelope envelope(received.arrival);
  if (recvmsg(receiving_end_.get(), &envelope.message, MSG_CMSG_CLOEXEC) <= 0) return std::nullopt;
  if (const cmsghdr* header = CMSG_FIRSTHDR(&envelope.message)) received.socket.reset(load<int>(CMSG_DATA(header)));
  return received;
}

}  // namespace shmdis::server

#include "server/channel.h"

#include <sys/socket.h>

#include "shm/bytes.h"

namespace shmdis::server {
namespace {

struct Envelope {
  Envelope(Arrival& arrival, std::string_view past)
      : body{{&arrival, sizeof arrival}, {const_cast<char*>(past.data()), past.size()}} {}

  iovec body[2];
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {};
  msghdr message{.msg_iov = body, .msg_iovlen = 2, .msg_control = control, .msg_controllen = sizeof control};
};

}  // namespace

Channel::Channel() {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) != 0) shm::throw_errno("socketpair");
  ends_[0].reset(ends[0]);
  ends_[1].reset(ends[1]);
}

bool Channel::send(End from, const shm::Descriptor& socket, Arrival arrival, std::string_view past) const {
  Envelope envelope(arrival, past);
  cmsghdr* header = CMSG_FIRSTHDR(&envelope.message);
  header->cmsg_len = CMSG_LEN(sizeof(int));
  header->cmsg_level = SOL_SOCKET;
  header->cmsg_type = SCM_RIGHTS;
  store(CMSG_DATA(header), socket.get());
  return sendmsg(end(from).get(), &envelope.message, MSG_NOSIGNAL) >= 0;
}

std::optional<Channel::Parcel> Channel::receive(End at) const {
  Parcel parcel{};
  char past[kMostPastBytes];
  Envelope envelope(parcel.arrival, {past, sizeof past});
  const ssize_t size = recvmsg(end(at).get(), &envelope.message, MSG_CMSG_CLOEXEC);
  if (size <= 0) return std::nullopt;
  if (const cmsghdr* header = CMSG_FIRSTHDR(&envelope.message)) parcel.socket.reset(load<int>(CMSG_DATA(header)));
  parcel.past.assign(past, static_cast<size_t>(size) - sizeof(Arrival));
  return parcel;
}

}  // namespace shmdis::server

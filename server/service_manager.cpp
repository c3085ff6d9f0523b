#include "server/service_manager.h"

#include <sys/socket.h>
#include <sys/un.h>

#include <cstring>

#include "server/log.h"
#include "shm/descriptor.h"

namespace shmdis::server {

void notify_ready() {
  constexpr std::string_view kMessage = "READY=1";
  const char* name = getenv("NOTIFY_SOCKET");
  if (name == nullptr) return;
  sockaddr_un address{.sun_family = AF_UNIX};
  const size_t size = std::string_view(name).copy(address.sun_path, sizeof address.sun_path);
  if (name[0] == '@') address.sun_path[0] = '\0';  // an abstract name
  const shm::Descriptor manager(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  if (sendto(manager.get(), kMessage.data(), kMessage.size(), MSG_NOSIGNAL, reinterpret_cast<sockaddr*>(&address),
             offsetof(sockaddr_un, sun_path) + size) < 0) {
    log_warning("Cannot tell the service manager at {} that the server is ready: {}", name, strerror(errno));
  }
}

}  // namespace shmdis::server

#include "server/service_manager.h"

#include <systemd/sd-daemon.h>

#include <cstdlib>
#include <cstring>

#include "server/log.h"

namespace shmdis::server {

bool is_supervised() { return std::getenv("NOTIFY_SOCKET") != nullptr; }

void notify_ready() {
  const int result = sd_notify(0, "READY=1");
  if (result < 0) log_warning("Cannot tell systemd that the server is ready: {}", strerror(-result));
}

}  // namespace shmdis::server

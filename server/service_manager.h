#pragma once

namespace shmdis::server {

// Tells systemd, if it is waiting to hear, that the server accepts connections.
void notify_ready();

}  // namespace shmdis::server

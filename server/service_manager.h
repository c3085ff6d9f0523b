#pragma once

namespace shmdis::server {

// Whether systemd has started this process, and waits to hear from it.
bool is_supervised();
// Tells systemd, if it is waiting to hear, that the server accepts connections.
void notify_ready();

}  // namespace shmdis::server

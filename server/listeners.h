#pragma once

#include <optional>
#include <string>
#include <vector>

#include "redis-compat/config/settings.h"
#include "shm/descriptor.h"

namespace shmdis::server {

// A listening socket, non-blocking and closed on exec.
struct Listener {
  shm::Descriptor socket;
  bool is_unix = false;
  std::string address;  // "127.0.0.1:6379", "[::1]:6379" or the Unix socket's path.
};

// Listens on every address in `bind`, unless the port is 0, and on the Unix socket. An address with a leading '-' is
// skipped if this host lacks it. One in use is tried again for a second, since a killed server may still be exiting.
// A socket file that nobody listens on is replaced; a live socket, or any other kind of file, is left alone.
//
// Returns at least one listener, or throws std::runtime_error naming the address and the cause.
std::vector<Listener> open_listeners(const compat::Settings& settings);

// The same for the HTTP admin endpoint, if it has a port and a token.
std::optional<Listener> open_admin_listener(const compat::Settings& settings);

// Removes the Unix socket's file, for the process that opened the listeners to call at shutdown. Destruction does not,
// because forked workers destroy their own copies.
void remove_socket_file(const std::vector<Listener>& listeners);

}  // namespace shmdis::server

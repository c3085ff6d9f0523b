// Options and addresses of sockets, and connecting to other servers.
#pragma once

#include <cstdint>
#include <string>

#include "shm/descriptor.h"

namespace shmdis::server {

struct Endpoints {
  std::string remote;  // "127.0.0.1:50312", "[::1]:50312"
  std::string local;
  bool loopback;
};
Endpoints tcp_endpoints(int socket);

// Turns off Nagle's delay and, unless the interval is zero, turns on keep-alive probes.
void tune_tcp(int socket, int keepalive_seconds);
// For a connection within this host. No congestion can arise there, so the control that does least work is best.
void tune_loopback(int socket);

// Waits for one of poll's events.
bool is_ready(const shm::Descriptor& socket, int16_t events, int64_t timeout_ms);
// Blocks, but the socket will not. Empty if none of the host's addresses answers.
shm::Descriptor connect_tcp(const std::string& host, const std::string& port, int64_t timeout_ms);

}  // namespace shmdis::server

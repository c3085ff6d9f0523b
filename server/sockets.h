// Options and addresses of accepted sockets.
#pragma once

#include <string>

namespace shmdis::server {

struct Endpoints {
  std::string remote;  // "127.0.0.1:50312", "[::1]:50312"
  std::string local;
  bool loopback;
};
Endpoints tcp_endpoints(int socket);

// Turns off Nagle's delay and, unless the interval is zero, turns on keep-alive probes.
void tune_tcp(int socket, int keepalive_seconds);

}  // namespace shmdis::server

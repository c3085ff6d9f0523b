#pragma once

#include <httplib.h>

#include "shm/descriptor.h"

namespace shmdis::server {

// cpp-httplib on a listening socket that it did not open. The library bounds neither a request's headers nor its whole
// time, so each connection here carries one request, within a budget of bytes and a deadline.
class HttpServer : public httplib::Server {
 public:
  static constexpr size_t kMostRequestBytes = 32 * 1024;
  static constexpr size_t kMostBodyBytes = 4096;

  HttpServer() { set_payload_max_length(kMostBodyBytes); }

  // Handlers run on several threads.
  [[noreturn]] void serve(const shm::Descriptor& listener);

 private:
  [[noreturn]] void take_connections(const shm::Descriptor& listener);
};

}  // namespace shmdis::server

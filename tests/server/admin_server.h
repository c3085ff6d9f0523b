#pragma once

#include <gtest/gtest.h>
#include <httplib.h>

#include "tests/support/server.h"

namespace shmdis::test {

// A server with its admin endpoint open.
class AdminServer : public testing::Test {
 protected:
  static constexpr const char* kToken = "s3cret+t&ken";

  AdminServer() { http_.set_read_timeout(30); }

  // The status and the body, as "200 ok".
  static std::string summary(const httplib::Result& result) {
    if (!result) return "no response";
    return std::to_string(result->status) + " " + result->body.substr(0, result->body.find_last_not_of('\n') + 1);
  }

  ReservedPort port_;
  Server server_{{"--admin-port", std::to_string(port_.number()), "--admin-token", kToken}};
  Client client_ = server_.connect();
  httplib::Client http_{"127.0.0.1", port_.number()};
};

}  // namespace shmdis::test

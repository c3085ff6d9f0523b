#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace shmdis::compat {

// Requests for another server, each of which has a reply of one line. The host fills in the outcome.
struct Exchange {
  std::string host;
  std::string port;
  int64_t timeout_ms;  // for each wait, not for the whole
  std::string requests;
  size_t request_count;

  bool sent = false;
  std::vector<std::string> replies;  // as many as came, with no line ends
};

}  // namespace shmdis::compat

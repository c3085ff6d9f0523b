#pragma once

#include <sys/types.h>

#include <functional>
#include <string>

// The C type and the project's namespace have the same name.
#define shmdis shmdis_handle  // NOLINT(readability-identifier-naming)
#include "client/shmdispp.h"
#undef shmdis
#include "tests/support/server.h"

namespace shmdis::test {

using Attached = shmdispp::Client;

// The text of the shmdispp::Error that it throws, or "no error".
std::string error_of(const std::function<void()>& call);
// Whether so many clients come to be blocked.
bool come_to_block(Client& client, int count);

// A fork of the test that runs a function, and is killed if it outlives the object. Its exit status is 0 if the
// function returned true.
class Fork {
 public:
  explicit Fork(const std::function<bool()>& body);
  Fork(const Fork&) = delete;
  Fork& operator=(const Fork&) = delete;
  ~Fork();

  [[nodiscard]] pid_t pid() const { return pid_; }
  int wait();
  int kill();

 private:
  pid_t pid_;
};

}  // namespace shmdis::test

#include "tests/client/attached.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <utility>

#include "tests/support/eventually.h"

namespace shmdis::test {

std::string error_of(const std::function<void()>& call) {
  try {
    call();
  } catch (const shmdispp::Error& error) {
    return error.what();
  }
  return "no error";
}

bool come_to_block(Client& client, int count) {
  return eventually([&] { return client.info_number("blocked_clients") == count; });
}

Fork::Fork(const std::function<bool()>& body) : pid_(fork()) {
  if (pid_ < 0) throw std::runtime_error("cannot fork");
  if (pid_ > 0) return;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  try {
    _exit(body() ? 0 : 1);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "in a fork: %s\n", error.what());
    _exit(1);
  }
}

Fork::~Fork() {
  if (pid_ != 0) kill();
}

int Fork::wait() {
  int status = 0;
  waitpid(std::exchange(pid_, 0), &status, 0);
  return WIFSIGNALED(status) ? kSignalled + WTERMSIG(status) : WEXITSTATUS(status);
}

int Fork::kill() {
  ::kill(pid_, SIGKILL);
  return wait();
}

}  // namespace shmdis::test

#pragma once

#include <sys/types.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tests/support/client.h"
#include "tests/support/files.h"
#include "tests/support/process.h"

namespace shmdis::test {

// A loopback port that is bound but not listening. A server can listen on it, time after time, while the kernel
// gives it to nobody else in between.
class ReservedPort {
 public:
  ReservedPort();
  ReservedPort(const ReservedPort&) = delete;
  ReservedPort& operator=(const ReservedPort&) = delete;
  ~ReservedPort();

  int number() const { return number_; }

 private:
  int socket_;
  int number_ = 0;
};

struct Launch {
  bool start = true;
  bool redis = false;          // Run $SHMDIS_TEST_REDIS in place of shmdis.
  bool valkey = false;         // With `redis`: run $SHMDIS_TEST_VALKEY instead.
  bool default_store = false;  // Leave out --shm-dir.
};

// The real server program, with two workers and a port, a directory and a store of its own. It is this build's
// shmdis-server unless $SHMDIS_TEST_SERVER names another. No process or file outlives the object or the test process.
//
// The destructor stops the server, and fails the test if it had died, if it does not exit cleanly, or if its log shows
// a sanitizer's report or the death of a worker that the test did not kill. Only `port` and `connect` are thread-safe.
class Server {
 public:
  // `options` are added to the command line, replacing ours of the same name. A configuration file goes first.
  explicit Server(Arguments options = {}, Launch launch = {});
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server();

  static bool has_redis();
  static bool has_valkey();

  // Returns once the server answers, and throws with the log if it never does. `extra` is for this start alone.
  void start(const Arguments& extra = {});
  Arguments command_line(const Arguments& extra = {}) const;
  // Sends SIGTERM and expects a clean exit.
  void stop();
  // Waits for the exit status of a server that was told to end in some other way.
  int wait();

  // These send SIGKILL. The last two wait for the supervisor only, so the workers may still be exiting.
  void kill_worker(pid_t worker);
  void kill_supervisor();
  void kill_all();

  Client connect() const { return Client(port()); }
  // One connection to each worker, in the order of their indexes.
  std::vector<Client> connect_to_each_worker() const;

  int port() const { return port_.number(); }
  pid_t pid() const { return process_->pid(); }
  std::vector<pid_t> workers() const { return children_of(pid()); }
  std::string store() const;
  // A path in the server's scratch `dir`.
  std::string path(std::string_view name) const { return directory_ / name; }
  // The standard output and error of every start so far.
  std::string log() const { return read_file(path("output")); }
  // Runs `shmdis check` on the store.
  Outcome check() const;

 private:
  void inspect_log() const;

  Arguments options_;
  Launch launch_;
  ReservedPort port_;
  ScratchDirectory directory_;
  ScratchDirectory store_parent_{"/dev/shm"};
  std::optional<ScratchPath> default_store_;
  std::unique_ptr<Process> process_;
  bool running_ = false;
  std::vector<pid_t> killed_workers_;
};

// Runs this build's `shmdis` program.
Outcome run_tool(Arguments arguments);

}  // namespace shmdis::test

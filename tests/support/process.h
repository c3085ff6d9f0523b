#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace shmdis::test {

using Arguments = std::vector<std::string>;

// As in the shell, a process ended by signal N has the status kSignalled + N.
inline constexpr int kSignalled = 128;

// A child in a process group of its own. The destructor kills and reaps the whole group, and the kernel kills the
// child if the thread that started it ends first.
class Process {
 public:
  // Appends the program's standard output and error to the file `output_path`.
  Process(const Arguments& command_line, const std::string& output_path);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  pid_t pid() const { return pid_; }
  std::optional<int> exit_status() const;
  // Returns the exit status. Kills a process that takes longer than `eventually` waits.
  int wait() const;

 private:
  pid_t pid_;
};

struct Outcome {
  int status = 0;
  std::string output;  // Standard output and error together.
};

Outcome run(const Arguments& command_line);

// Zombies count as gone.
bool is_alive(pid_t pid);
std::vector<pid_t> children_of(pid_t parent);
// User and system time together.
long cpu_time_ms(pid_t pid);

bool has_sanitizer_report(std::string_view output);

// Runs a shell script, with `argument` as its $1, when destroyed or when this process dies, even by SIGKILL.
class Cleanup {
 public:
  Cleanup(const std::string& script, const std::string& argument);
  Cleanup(const Cleanup&) = delete;
  Cleanup& operator=(const Cleanup&) = delete;
  ~Cleanup();

 private:
  pid_t shell_;
  int lifeline_;  // The shell waits for the end of this pipe.
};

}  // namespace shmdis::test

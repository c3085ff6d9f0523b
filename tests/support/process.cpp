#include "tests/support/process.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <system_error>

#include "tests/support/eventually.h"
#include "tests/support/files.h"
#include "tests/support/text.h"

namespace shmdis::test {
namespace {

int checked(int result, const char* action) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), action);
  return result;
}

// `prepare` runs in the child of a process that may have threads, so it must not allocate.
template <class Prepare>
pid_t spawn(Arguments command_line, Prepare prepare) {
  std::vector<char*> words;
  for (std::string& word : command_line) words.push_back(word.data());
  words.push_back(nullptr);
  const pid_t pid = checked(fork(), "fork");
  if (pid == 0) {
    setpgid(0, 0);
    prepare();
    execvp(words[0], words.data());
    perror(words[0]);
    _exit(127);
  }
  setpgid(pid, pid);
  return pid;
}

// The fields of /proc/PID/stat that follow the program's name, or none if the process is gone.
std::vector<std::string> live_status(pid_t pid) {
  const std::string line = read_file(fmt::format("/proc/{}/stat", pid));
  std::vector<std::string> fields = split(line.substr(line.rfind(')') + 1), ' ');
  if (!fields.empty() && (fields[0] == "Z" || fields[0] == "X")) fields.clear();
  return fields;
}

}  // namespace

Process::Process(const Arguments& command_line, const std::string& output_path) {
  // Orphaned grandchildren become ours, so that the destructor can wait for them.
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  const int output = checked(open(output_path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600), "open");
  pid_ = spawn(command_line, [output] {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
  });
  close(output);
}

Process::~Process() {
  kill(-pid_, SIGKILL);
  while (waitpid(-pid_, nullptr, 0) > 0) {
  }
}

std::optional<int> Process::exit_status() const {
  // WNOWAIT leaves a zombie, which keeps the group's id from being reused before the destructor signals it.
  siginfo_t event{};
  checked(waitid(P_PID, pid_, &event, WEXITED | WNOHANG | WNOWAIT), "waitid");
  if (event.si_pid == 0) return std::nullopt;
  return event.si_code == CLD_EXITED ? event.si_status : kSignalled + event.si_status;
}

int Process::wait() const {
  if (!eventually([this] { return exit_status().has_value(); })) kill(-pid_, SIGKILL);
  return exit_status().value_or(kSignalled + SIGKILL);
}

Outcome run(const Arguments& command_line) {
  const ScratchDirectory scratch;
  const int status = Process(command_line, scratch / "output").wait();
  return {status, read_file(scratch / "output")};
}

bool is_alive(pid_t pid) { return !live_status(pid).empty(); }

std::vector<pid_t> children_of(pid_t parent) {
  std::vector<pid_t> children;
  for (const std::string& name : list_directory("/proc")) {
    if (name.find_first_not_of("0123456789") != std::string::npos) continue;
    const std::vector<std::string> status = live_status(std::stoi(name));
    if (!status.empty() && std::stoi(status[1]) == parent) children.push_back(std::stoi(name));
  }
  return children;
}

long cpu_time_ms(pid_t pid) {
  constexpr int kUserTicks = 11;
  constexpr int kSystemTicks = 12;
  const std::vector<std::string> status = live_status(pid);
  return (std::stol(status.at(kUserTicks)) + std::stol(status.at(kSystemTicks))) * 1000 / sysconf(_SC_CLK_TCK);
}

bool has_sanitizer_report(std::string_view output) {
  return output.find("Sanitizer") != std::string::npos || output.find("runtime error:") != std::string::npos;
}

Cleanup::Cleanup(const std::string& script, const std::string& argument) {
  std::array<int, 2> ends{};
  checked(pipe2(ends.data(), O_CLOEXEC), "pipe");
  shell_ = spawn({"sh", "-c", "read -r _; " + script, "sh", argument}, [&ends] { dup2(ends[0], STDIN_FILENO); });
  close(ends[0]);
  lifeline_ = ends[1];
}

Cleanup::~Cleanup() {
  close(lifeline_);
  waitpid(shell_, nullptr, 0);
}

}  // namespace shmdis::test

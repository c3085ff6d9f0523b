#include "server/log.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <ctime>
#include <string>
#include <tuple>

#include "server/config_file.h"
#include "shm/descriptor.h"

namespace shmdis::server {
namespace {

constexpr std::string_view kLevelMarks = ".-*#";

struct Log {
  std::string path;  // Empty for standard output.
  compat::LogLevel level = compat::LogLevel::notice;
  char role = 'M';
};

Log& the_log() {
  static Log log;
  return log;
}

shm::Descriptor open_to_append(const std::string& path) {
  return shm::Descriptor(::open(path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOCTTY, 0644));
}

std::string timestamp() {
  timespec now{};
  ::clock_gettime(CLOCK_REALTIME, &now);
  tm local{};
  ::localtime_r(&now.tv_sec, &local);
  std::array<char, 32> text{};
  const size_t size = std::strftime(text.data(), text.size(), "%d %b %Y %H:%M:%S", &local);
  return fmt::format("{}.{:03}", std::string_view(text.data(), size), now.tv_nsec / 1'000'000);
}

void append_escaped(std::string& line, std::string_view text) {
  for (const char byte : text) {
    const auto code = static_cast<unsigned char>(byte);
    if (code < ' ' || code == 0x7f) {
      line += fmt::format("\\x{:02x}", code);
    } else {
      line += byte;
    }
  }
}

// A line that cannot reach its file goes to standard error. If that fails too, there is nobody left to tell.
void emit(const std::string& path, std::string_view line) {
  const shm::Descriptor file = path.empty() ? shm::Descriptor() : open_to_append(path);
  const int stream = path.empty() ? STDOUT_FILENO : STDERR_FILENO;
  std::ignore = ::write(file ? file.get() : stream, line.data(), line.size());
}

}  // namespace

void open_log(const compat::Settings& settings) {
  const std::string path = settings.logfile.empty() ? "" : resolve_path(settings, settings.logfile);
  if (!path.empty() && !open_to_append(path)) shm::throw_errno("cannot open the log file " + path);
  the_log().path = path;
  set_log_level(settings.loglevel);
}

void set_log_level(compat::LogLevel level) { the_log().level = level; }

void set_log_role(char role) { the_log().role = role; }

void write_log(compat::LogLevel level, fmt::string_view format, fmt::format_args arguments) {
  const Log& log = the_log();
  if (level < log.level) return;
  const int saved_errno = errno;
  const char mark = kLevelMarks.at(static_cast<size_t>(level));
  std::string line = fmt::format("{}:{} {} {} ", ::getpid(), log.role, timestamp(), mark);
  append_escaped(line, fmt::vformat(format, arguments));
  emit(log.path, line + '\n');
  errno = saved_errno;
}

}  // namespace shmdis::server

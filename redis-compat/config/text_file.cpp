#include "redis-compat/config/text_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <filesystem>
#include <tuple>

#include "shm/descriptor.h"

namespace shmdis::compat {
namespace {

constexpr size_t kMostFileBytes = 16 << 20;

}  // namespace

bool write_all(int descriptor, std::string_view text) {
  while (!text.empty()) {
    const ssize_t written = ::write(descriptor, text.data(), text.size());
    if (written < 0) return false;
    text.remove_prefix(static_cast<size_t>(written));
  }
  return true;
}

std::string read_text(int descriptor, const std::string& failure) {
  std::string text;
  std::array<char, 4096> buffer{};
  while (const ssize_t size = ::read(descriptor, buffer.data(), buffer.size())) {
    if (size < 0) shm::throw_errno(failure);
    text.append(buffer.data(), static_cast<size_t>(size));
    if (text.size() > kMostFileBytes)
      throw std::runtime_error(failure + ": it is too large to be a configuration file");
  }
  return text;
}

std::string read_text_file(const std::string& path, const std::string& failure) {
  const shm::Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) shm::throw_errno(failure);
  return read_text(file.get(), failure);
}

// A lone CR ends a line too, or a comment could swallow the password that follows it.
std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
  text.remove_prefix(line.size());
  if (text.starts_with('\r')) text.remove_prefix(1);
  if (text.starts_with('\n')) text.remove_prefix(1);
  return line;
}

void for_each_line(std::string_view text, const std::string& source,
                   FunctionRef<void(size_t number, std::string_view line)> visit) {
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  if (text.find('\0') != std::string_view::npos) {
    throw std::runtime_error(source + ": it holds zero bytes; save it as UTF-8 text");
  }
  for (size_t number = 1; !text.empty(); ++number) {
    const std::string_view line = take_line(text);
    const size_t start = line.find_first_not_of(" \t\v\f");
    if (start != std::string::npos && line[start] != '#') visit(number, line);
  }
}

void replace_file(const std::string& path, std::string_view text, Readers readers) {
  const std::filesystem::path target = std::filesystem::weakly_canonical(path);
  const std::string failure = "cannot write " + path;
  std::string draft = target.string() + ".tmp-XXXXXX";
  const shm::Descriptor file(::mkostemp(draft.data(), O_CLOEXEC));
  if (!file) shm::throw_errno(failure);
  if (struct stat old{}; readers == Readers::as_before && ::stat(target.c_str(), &old) == 0) {
    std::ignore = ::fchown(file.get(), old.st_uid, old.st_gid);  // only root may give a file away
    ::fchmod(file.get(), old.st_mode & ALLPERMS);
  }
  if (!write_all(file.get(), text) || ::fsync(file.get()) != 0 || ::rename(draft.c_str(), target.c_str()) != 0) {
    const int cause = errno;
    ::unlink(draft.c_str());
    throw std::system_error(cause, std::generic_category(), failure);
  }
  const shm::Descriptor directory(::open(target.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!directory || ::fsync(directory.get()) != 0) shm::throw_errno(failure);
}

}  // namespace shmdis::compat

#pragma once

#include <string>
#include <utility>

namespace shmdis::shm {

// Owns one file descriptor, or none, and closes it.
class Descriptor {
 public:
  Descriptor() = default;
  // A negative number, as a failed system call returns, gives an empty Descriptor.
  explicit Descriptor(int fd) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(other.release()) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    reset(other.release());
    return *this;
  }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() { reset(); }

  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }

  // Hands the descriptor to the caller, still open.
  int release() { return std::exchange(fd_, -1); }
  // Closes the present descriptor, leaving errno as it was, and takes `fd`.
  void reset(int fd = -1);

 private:
  int fd_ = -1;
};

// Throws std::system_error for the present errno. Its text is "WHAT: the system's description".
[[noreturn]] void throw_errno(const std::string& what);

}  // namespace shmdis::shm

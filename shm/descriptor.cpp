#include "shm/descriptor.h"

#include <unistd.h>

#include <cerrno>
#include <system_error>

namespace shmdis::shm {

void Descriptor::reset(int fd) {
  if (fd_ >= 0) {
    const int saved_errno = errno;
    ::close(fd_);
    errno = saved_errno;
  }
  fd_ = fd;
}

void throw_errno(const std::string& what) { throw std::system_error(errno, std::generic_category(), what); }

}  // namespace shmdis::shm

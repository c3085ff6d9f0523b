#include "shm/mapped_file.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include <stdexcept>

namespace shmdis::shm {

MappedFile::MappedFile(const Descriptor& file) {
  struct stat status {};
  if (!file || fstat(file.get(), &status) != 0) throw_errno("it cannot be opened");
  if (!S_ISREG(status.st_mode)) throw std::runtime_error("it is not a regular file");
  if (status.st_size == 0) return;
  const auto size = static_cast<size_t>(status.st_size);
  const void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (start == MAP_FAILED) throw_errno("it cannot be mapped");
  bytes_ = {static_cast<const char*>(start), size};
}

MappedFile::~MappedFile() { munmap(const_cast<char*>(bytes_.data()), bytes_.size()); }

}  // namespace shmdis::shm

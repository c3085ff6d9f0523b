#pragma once

#include <string_view>

#include "shm/descriptor.h"

namespace shmdis::shm {

// The whole of a regular file, read-only.
class MappedFile {
 public:
  // Throws std::runtime_error, whose text calls the file "it".
  explicit MappedFile(const Descriptor& file);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  [[nodiscard]] std::string_view bytes() const { return bytes_; }

 private:
  std::string_view bytes_;
};

}  // namespace shmdis::shm

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tests/support/process.h"

namespace shmdis::test {

// A path that is removed, with all below it, when this is destroyed or the test process dies.
class ScratchPath {
 public:
  explicit ScratchPath(std::string path);

  const std::string& path() const { return path_; }
  std::string operator/(std::string_view name) const { return path_ + "/" + std::string(name); }

 private:
  std::string path_;
  Cleanup cleanup_;
};

// A new, empty and private directory.
class ScratchDirectory : public ScratchPath {
 public:
  explicit ScratchDirectory(const std::string& parent = "/tmp");
};

// Empty if the file cannot be read.
std::string read_file(const std::string& path);
void write_file(const std::string& path, std::string_view content);
bool exists(const std::string& path);
// Names, sorted.
std::vector<std::string> list_directory(const std::string& path);

}  // namespace shmdis::test

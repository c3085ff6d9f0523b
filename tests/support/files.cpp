#include "tests/support/files.h"

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>

namespace shmdis::test {
namespace {

std::string make_directory_in(const std::string& parent) {
  std::string path = parent + "/test-shmdis-XXXXXX";
  if (mkdtemp(path.data()) == nullptr) throw std::system_error(errno, std::generic_category(), path);
  return path;
}

}  // namespace

ScratchPath::ScratchPath(std::string path) : path_(std::move(path)), cleanup_(R"(rm -rf -- "$1")", path_) {}

ScratchDirectory::ScratchDirectory(const std::string& parent) : ScratchPath(make_directory_in(parent)) {}

std::string read_file(const std::string& path) {
  std::ostringstream content;
  content << std::ifstream(path).rdbuf();
  return content.str();
}

void write_file(const std::string& path, std::string_view content) {
  if (!(std::ofstream(path) << content << std::flush)) throw std::system_error(errno, std::generic_category(), path);
}

bool exists(const std::string& path) { return std::filesystem::exists(path); }

std::vector<std::string> list_directory(const std::string& path) {
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(path)) names.push_back(entry.path().filename());
  std::sort(names.begin(), names.end());
  return names;
}

}  // namespace shmdis::test

#pragma once

#include <span>
#include <vector>

#include "resp/buffer.h"

namespace shmdis::rdb {

// Copies of some strings, in storage that is used again after `clear`.
class Texts {
 public:
  [[nodiscard]] size_t size() const { return views_.size(); }
  [[nodiscard]] size_t size_bytes() const { return bytes_.size(); }

  void add(std::string_view text) {
    bytes_.append(text);
    views_.push_back(text);
  }
  // They last until the next change.
  std::span<const std::string_view> views() {
    const char* next = bytes_.reserve(1) - bytes_.size();
    for (std::string_view& view : views_) {
      view = {next, view.size()};
      next = view.end();
    }
    return views_;
  }
  void clear() {
    bytes_.clear();
    views_.clear();
  }

 private:
  resp::Buffer bytes_;
  std::vector<std::string_view> views_;  // only their sizes are good until `views` is called
};

}  // namespace shmdis::rdb

#pragma once

#include <vector>

#include "redis-compat/call.h"

namespace shmdis::compat {

// The fields of a hash that one event concerns. Their names are kept only while notifications are on.
class ChangedFields {
 public:
  explicit ChangedFields(const Call& call) : call_(call) {}

  [[nodiscard]] size_t count() const { return count_; }
  // The name must be one of the command's words.
  void add(std::string_view name) {
    ++count_;
    if (call_.notified_classes != 0) [[unlikely]] {
      names_.push_back(name);
    }
  }
  void add_names_of(Words names_and_values) {
    for (size_t index = 0; index < names_and_values.size(); index += 2) add(names_and_values[index]);
  }
  // Sends the event if there are any fields, and then "del" if the key has gone.
  void notify(const Item& item, std::string_view event) const {
    if (count_ > 0) call_.notify_removal(item, kEventHash, event, names_);
  }

 private:
  const Call& call_;
  size_t count_ = 0;
  std::vector<std::string_view> names_;
};

}  // namespace shmdis::compat

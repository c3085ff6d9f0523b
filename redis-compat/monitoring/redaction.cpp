#include "redis-compat/monitoring/redaction.h"

#include <cstdint>

namespace shmdis::compat {

std::vector<std::string_view> redact(const CommandRow& command, Words words) {
  std::vector<std::string_view> shown(words.begin(), words.end());
  const auto hide = [&](size_t first, size_t count) {
    for (size_t index = first; index < shown.size() && index - first < count; ++index) shown[index] = "(redacted)";
  };
  const auto hide_after = [&](std::string_view keyword, size_t from, size_t count) {
    for (size_t index = from; index < words.size(); ++index) {
      if (is_word(words[index], keyword)) hide(index + 1, count);
    }
  };
  const std::string_view name = command.name;
  if (name == "auth") {
    hide(1, SIZE_MAX);
  } else if (name == "acl|setuser" || name == "acl|getuser" || name == "acl|deluser") {
    hide(2, SIZE_MAX);
  } else if (name == "hello") {
    hide_after("auth", 1, 2);
  } else if (name == "migrate") {
    hide_after("auth", 6, 1);
    hide_after("auth2", 6, 2);
  } else if (name == "config|set") {
    for (const char* secret :
         {"requirepass", "masterauth", "masteruser", "primaryauth", "primaryuser", "tls-key-file-pass",
          "tls-client-key-file-pass", "admin-token", "cluster-etcd-password"}) {
      hide_after(secret, 2, 1);
    }
  }
  return shown;
}

}  // namespace shmdis::compat

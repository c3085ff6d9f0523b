// Users as lines of text: an ACL file, or the `user` lines of a configuration file.
#pragma once

#include <set>

#include "redis-compat/acl/users.h"

namespace shmdis::compat {

// Makes users from lines. The default user has `requirepass` and every right, unless a line defines it.
class UserReader {
 public:
  explicit UserReader(const Settings& settings)
      : users_(settings.requirepass), channels_(settings.acl_pubsub_default) {}

  // Takes a name and its rules. A refusal never quotes a password.
  [[nodiscard]] Refusal add(std::span<const std::string> words);
  [[nodiscard]] const Users& users() const { return users_; }

 private:
  Users users_;
  ChannelAccess channels_;
  std::set<std::string> names_;
};

// Both use `aclfile`, and throw std::runtime_error. The error of a bad file names each bad line.
Users read_acl_file(const Settings& settings);
void write_acl_file(const Settings& settings, const Users& users);

}  // namespace shmdis::compat

#pragma once

#include <span>

#include "redis-compat/acl/selector.h"
#include "redis-compat/config/settings.h"

namespace shmdis::compat {

inline constexpr std::string_view kDefaultUser = "default";

class User {
 public:
  // Disabled, with no password and no commands.
  User(std::string_view name, ChannelAccess channels);
  // The default user, who may do everything. An empty password means that none is needed.
  static User make_default(std::string_view password);

  // The form that the store keeps: one line, which `parse` reads back exactly.
  [[nodiscard]] std::string serialize() const;
  static User parse(std::string_view line);

  // A selector may span several words. `channels` is what `reset` and a new selector start with. May leave the user
  // partly changed when it throws RuleError.
  void apply(std::span<const std::string> words, ChannelAccess channels);
  void set_only_password(std::string_view password);
  // Makes this count as a later state of the other user, whose clients then stay connected.
  void succeed(const User& other) { serial_ = other.serial_; }

  [[nodiscard]] const std::string& name() const { return name_; }
  // Tells it from an earlier user of the same name that was deleted.
  [[nodiscard]] uint64_t serial() const { return serial_; }
  [[nodiscard]] bool needs_no_password() const { return no_password_; }
  [[nodiscard]] bool is_open() const { return enabled_ && no_password_; }
  [[nodiscard]] bool accepts(std::string_view password) const;

  // A request is allowed if any one selector allows all of it.
  [[nodiscard]] Verdict judge(const Command& command, Words words) const;
  [[nodiscard]] bool may_do_everything() const;
  [[nodiscard]] bool may_read_every_key_with(const Command& command, Words words) const;
  [[nodiscard]] bool may_use_channel(std::string_view name, bool is_pattern) const;

  [[nodiscard]] std::vector<std::string> flags() const;
  [[nodiscard]] const std::vector<std::string>& password_digests() const { return password_digests_; }
  // The first is the user's own rules.
  [[nodiscard]] const std::vector<Selector>& selectors() const { return selectors_; }
  // Its line in ACL LIST and in an ACL file.
  [[nodiscard]] std::string describe() const;

 private:
  void apply_rule(std::string_view rule, ChannelAccess channels);
  void change_password(std::string_view rule);
  [[nodiscard]] std::vector<std::string> own_rules() const;

  std::string name_;
  uint64_t serial_;
  bool enabled_ = false;
  bool no_password_ = false;
  bool skips_sanitizing_ = false;              // only shown: payloads are always checked
  std::vector<std::string> password_digests_;  // SHA-256, in hexadecimal
  std::vector<Selector> selectors_;
};

}  // namespace shmdis::compat

#include "redis-compat/acl/users.h"

#include "redis-compat/acl/denial_log.h"
#include "redis-compat/server_state.h"

namespace shmdis::compat {
namespace {

constexpr std::string_view kUsersName = "users";
constexpr std::string_view kRequirepassName = "requirepass";

void store_text(partition::Keyspace& keyspace, std::string_view name, std::string_view text) {
  system_item(keyspace, name).assign(partition::Type::string, text, partition::kNoDeadline);
}

}  // namespace

std::shared_ptr<const User> Users::find(std::string_view name) const {
  const auto found = by_name_.find(name);
  if (found == by_name_.end()) return nullptr;
  return {found->second, &found->second->user};
}

void Users::put(User user) {
  std::string serialized = user.serialize();
  insert(std::make_shared<const Entry>(Entry{std::move(user), std::move(serialized)}));
}

void Users::insert(std::shared_ptr<const Entry> entry) {
  const std::string_view name = entry->user.name();
  by_name_.erase(name);  // its key is a view of the old entry
  by_name_.emplace(name, std::move(entry));
}

std::string Users::serialize() const {
  std::string text;
  for (const auto& [name, entry] : by_name_) text.append(entry->serialized).push_back('\n');
  return text;
}

Users Users::parse(std::string_view serialized, const Users& known) {
  Users users;
  auto next = known.by_name_.begin();  // both are in order of name
  while (!serialized.empty()) {
    const std::string_view line = serialized.substr(0, serialized.find('\n'));
    serialized.remove_prefix(line.size() + 1);
    if (next != known.by_name_.end() && next->second->serialized == line) {
      users.insert(next++->second);
      continue;
    }
    User user = User::parse(line);
    next = known.by_name_.upper_bound(user.name());
    users.put(std::move(user));
  }
  return users;
}

Users load_users(partition::Keyspace& keyspace, const Users& known) {
  return Users::parse(system_item(keyspace, kUsersName).value(), known);
}

void store_users(partition::Keyspace& keyspace, const ServerState& state, const Users& users) {
  store_text(keyspace, kUsersName, users.serialize());
  ++state.version;
}

void follow_requirepass(partition::Keyspace& keyspace, const ServerState& state, std::string_view password) {
  if (system_item(keyspace, kRequirepassName).value() == password) return;
  store_text(keyspace, kRequirepassName, password);
  Users users = load_users(keyspace, Users());
  User user = *users.find(kDefaultUser);
  user.set_only_password(password);
  users.put(std::move(user));
  store_users(keyspace, state, users);
}

void store_initial_users(partition::Keyspace& keyspace, const Settings& settings) {
  store_text(keyspace, kUsersName, settings.initial_users);
  store_text(keyspace, kRequirepassName, settings.requirepass);
  clear_denials(keyspace);
}

}  // namespace shmdis::compat

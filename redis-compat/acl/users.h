// All the users. The store holds them as one text, and each thread has a parsed copy.
#pragma once

#include <memory>

#include "redis-compat/acl/user.h"

namespace shmdis::partition {
class Keyspace;
}

namespace shmdis::compat {

struct ServerState;

// A value that is cheap to copy. It always has the default user.
class Users {
 public:
  struct Entry {
    User user;
    std::string serialized;
  };
  using ByName = std::map<std::string_view, std::shared_ptr<const Entry>>;

  explicit Users(std::string_view default_password = {}) { put(User::make_default(default_password)); }

  [[nodiscard]] const ByName& all() const { return by_name_; }
  // Null if there is none.
  [[nodiscard]] std::shared_ptr<const User> find(std::string_view name) const;
  void put(User user);
  bool remove(std::string_view name) { return by_name_.erase(name) != 0; }

  [[nodiscard]] std::string serialize() const;
  // Parses only the users that differ from those in `known`.
  static Users parse(std::string_view serialized, const Users& known);

 private:
  void insert(std::shared_ptr<const Entry> entry);

  ByName by_name_;
};

// These run inside a transaction.
Users load_users(partition::Keyspace& keyspace, const Users& known);
void store_users(partition::Keyspace& keyspace, const ServerState& state, const Users& users);
// Gives the default user this password, if it is not the one that `requirepass` last gave.
void follow_requirepass(partition::Keyspace& keyspace, const ServerState& state, std::string_view password);
// Replaces the last run's users with those of the configuration.
void store_initial_users(partition::Keyspace& keyspace, const Settings& settings);

}  // namespace shmdis::compat

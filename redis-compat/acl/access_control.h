#pragma once

#include <memory>
#include <string>
#include <vector>

#include "redis-compat/call.h"

namespace shmdis::compat {

class User;
class Users;
struct Command;
struct Denial;
struct Verdict;

// One thread's copy of the users, and the checks that are made with it. Only a session with kRestricted needs them.
class AccessControl {
 public:
  explicit AccessControl(Engine& engine);
  AccessControl(const AccessControl&) = delete;
  AccessControl& operator=(const AccessControl&) = delete;
  ~AccessControl();

  [[nodiscard]] const Users& users() const { return *users_; }
  // Whether a new connection may run commands without logging in.
  [[nodiscard]] bool is_open() const { return is_open_; }
  [[nodiscard]] bool default_user_has_password() const;
  [[nodiscard]] bool must_log_in(const Session& session) const;

  // For the engine.

  // Inside a transaction.
  void load();
  // Applies the loaded users to a session. False if it must end, its user or one of its channels being taken away.
  [[nodiscard]] bool review(Session& session) const;
  // Makes it the default user's.
  void greet(Session& session) const;
  // Makes it the named user's. False if there is none.
  [[nodiscard]] bool impersonate(Session& session, std::string_view name) const;
  // The error for a request that the session's user may not make, or nothing. A denial is counted and logged.
  std::string objection(const Session& session, const Command& command, Words words, Call::Caller caller);
  // Between transactions. What a busy lock keeps from the log waits for the next call.
  void write_log();

  // For commands. All are undone with the command.

  // Logs a failure, so the command should then reply without `fail`.
  [[nodiscard]] bool log_in(const Call& call, std::string_view name, std::string_view password);
  void log_out(const Call& call) const;
  // Changes the users for every thread, and for the rest of this transaction.
  void change(const Call& call, FunctionRef<void(Users&)> edit);

 private:
  void adopt(Users users);
  void become(const Call& call, std::shared_ptr<const User> user, bool logged_in) const;
  void note_denial(const Session& session, const CommandRow& command, const Verdict& verdict, std::string_view object,
                   std::string_view user, Call::Caller caller);

  Engine& engine_;
  std::shared_ptr<const Users> users_;
  bool is_open_ = true;
  std::vector<Denial> unlogged_;
};

// Whether the session's user may make a request, whose arity is right. Nothing is logged.
bool is_permitted(const Session& session, const Command& command, Words words);
// For a command that reaches keys which its words do not name.
bool may_read_every_key(const Call& call);
// Redis's sentence for a denial. Only ACL DRYRUN is told the key or channel.
std::string explain(const Verdict& verdict, const User& user, const Command& command, Words words, bool names_object);

}  // namespace shmdis::compat

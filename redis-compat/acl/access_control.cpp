#include "redis-compat/acl/access_control.h"

#include "redis-compat/acl/denial_log.h"
#include "redis-compat/acl/users.h"
#include "redis-compat/clients/client_control.h"
#include "redis-compat/clients/registry.h"
#include "redis-compat/clients/session_labels.h"
#include "redis-compat/engine/engine.h"

namespace shmdis::compat {
namespace {

using Reason = Verdict::Reason;

constexpr size_t kMostLoggedBytes = 16 * 1024;
constexpr size_t kMostUnlogged = 128;
constexpr std::array kTopics = {Topic::channel, Topic::pattern, Topic::shard_channel};
// By Reason, after `none`.
constexpr std::array kCounters = {&Statistics::command_denials, &Statistics::key_denials, &Statistics::failed_logins,
                                  &Statistics::channel_denials};

void attach(Session& session, std::shared_ptr<const User> user) {
  session.modes = (session.modes & ~kRestricted) | (user->may_do_everything() || session.attached ? 0 : kRestricted);
  session.user = std::move(user);
}

void keep_login_for_undo(const Call& call) {
  call.engine.effects().set(call.session.user, call.session.user);
  call.engine.effects().set(call.session.modes, call.session.modes);
}

bool may_keep_subscriptions(const Session& session) {
  return std::ranges::all_of(kTopics, [&](Topic topic) {
    return std::ranges::all_of(session.subscriptions[static_cast<size_t>(topic)], [&](std::string_view name) {
      return session.user->may_use_channel(name, topic == Topic::pattern);
    });
  });
}

// So that they are gone when the change is acknowledged. Each thread's own review catches any that slip in meanwhile.
void close_dispossessed(const Call& call, const Users& old_users, const Users& users) {
  struct Client {
    const Peer* peer;
    const ClientRecord* record;
    std::shared_ptr<const User> user;
  };
  std::map<uint64_t, Client> changed;
  for_each_client(call.keyspace, call.engine.state(), [&](const Peer& peer, const ClientRecord& record) {
    const std::string name = labels_of(call.engine.transaction(), record).user;
    const std::shared_ptr<const User> user = users.find(name);
    if (!user) return kill_client(call, peer, record);
    if (user != old_users.find(name)) changed.emplace(record.id, Client{&peer, &record, user});
  });
  if (changed.empty()) return;

  std::vector<Address> readers;
  for (const Topic topic : kTopics) {
    Registry registry(call.keyspace, static_cast<Registry::Kind>(topic));
    registry.for_each_name([&](std::string_view name) {
      registry.find(name, readers);
      for (const Address& reader : readers) {
        const auto found = changed.find(reader.client_id);
        if (found == changed.end() || found->second.user->may_use_channel(name, topic == Topic::pattern)) continue;
        kill_client(call, *found->second.peer, *found->second.record);
        changed.erase(found);
      }
    });
  }
}

std::string_view explain_at_exec(Reason reason) {
  if (reason == Reason::command) return "no permission to execute the command or subcommand";
  return reason == Reason::key ? "no permission to touch the specified keys"
                               : "no permission to access one of the channels used as arguments";
}

}  // namespace

AccessControl::AccessControl(Engine& engine) : engine_(engine), users_(std::make_shared<const Users>()) {}

AccessControl::~AccessControl() = default;

bool AccessControl::default_user_has_password() const { return !users_->find(kDefaultUser)->needs_no_password(); }

bool AccessControl::must_log_in(const Session& session) const {
  return (session.modes & kUnauthenticated) != 0 && !is_open_;
}

void AccessControl::load() { adopt(load_users(engine_.keyspace(), *users_)); }

void AccessControl::adopt(Users users) {
  users_ = std::make_shared<const Users>(std::move(users));
  is_open_ = users_->find(kDefaultUser)->is_open();
}

bool AccessControl::review(Session& session) const {
  std::shared_ptr<const User> user = users_->find(session.user->name());
  if (user == session.user || session.attached) return true;
  if (!user || user->serial() != session.user->serial()) return false;
  attach(session, std::move(user));
  return may_keep_subscriptions(session);
}

void AccessControl::greet(Session& session) const {
  attach(session, users_->find(kDefaultUser));
  if (!is_open_ && !session.attached) session.modes |= kUnauthenticated;
}

bool AccessControl::impersonate(Session& session, std::string_view name) const {
  std::shared_ptr<const User> user = users_->find(name);
  if (!user) return false;
  attach(session, std::move(user));
  return true;
}

std::string AccessControl::objection(const Session& session, const Command& command, Words words, Call::Caller caller) {
  const User& user = *session.user;
  const Verdict verdict = user.judge(command, words);
  if (!verdict.denied()) [[likely]] {
    return {};
  }
  const std::string_view object = verdict.reason == Reason::command ? command.name : words[verdict.word];
  const Command& sent = caller == Call::Caller::transaction ? *engine_.commands().find("exec") : command;
  note_denial(session, sent, verdict, object, user.name(), caller);
  if (caller == Call::Caller::transaction) {
    return fmt::format(
        "NOPERM ACLs rules changed between the moment the transaction was accumulated and the EXEC call. This command "
        "is no longer allowed for the following reason: {}",
        explain_at_exec(verdict.reason));
  }
  return (caller == Call::Caller::script ? "ERR ACL failure in script: " : "NOPERM ") +
         explain(verdict, user, command, words, false);
}

void AccessControl::note_denial(const Session& session, const CommandRow& command, const Verdict& verdict,
                                std::string_view object, std::string_view user, Call::Caller caller) {
  Denial::Context context = (session.modes & kInMulti) != 0 ? Denial::Context::multi : Denial::Context::toplevel;
  if (caller == Call::Caller::script) context = Denial::Context::lua;
  const int64_t now_ms = engine_.keyspace().now_ms();
  const Denial denial{{verdict.reason, context, now_ms, now_ms},
                      std::string(object.substr(0, kMostLoggedBytes)),
                      std::string(user.substr(0, kMostLoggedBytes)),
                      describe_client(engine_, session, &command)};
  const auto record = [this, denial] {
    count(engine_.statistics().*kCounters[static_cast<size_t>(denial.facts.reason) - 1]);
    if (unlogged_.size() < kMostUnlogged) unlogged_.push_back(denial);
    write_log();
  };
  const bool in_transaction = caller != Call::Caller::client || verdict.reason == Reason::auth;
  in_transaction ? engine_.effects().after_commit(record) : record();
}

void AccessControl::write_log() {
  if (unlogged_.empty()) return;
  partition::Keyspace& keyspace = engine_.keyspace();
  try {
    keyspace.transact([&] {
      for (const Denial& denial : unlogged_) log_denial(keyspace, denial, engine_.settings().acllog_max_len);
    });
  } catch (const shm::Busy&) {
    return;
  } catch (const shm::OutOfMemory&) {
    return;
  }
  unlogged_.clear();
}

bool AccessControl::log_in(const Call& call, std::string_view name, std::string_view password) {
  std::shared_ptr<const User> user = users_->find(name);
  // An unknown name takes as long to refuse as a wrong password.
  if (!(user ? user : call.session.user)->accepts(password) || !user) {
    note_denial(call.session, call.command, {Reason::auth}, call[0], name, call.caller);
    return false;
  }
  become(call, std::move(user), true);
  return true;
}

void AccessControl::log_out(const Call& call) const { become(call, users_->find(kDefaultUser), is_open_); }

void AccessControl::become(const Call& call, std::shared_ptr<const User> user, bool logged_in) const {
  if (call.session.attached) return;
  keep_login_for_undo(call);
  set_label(call, &ClientLabels::user, user->name());
  attach(call.session, std::move(user));
  call.session.modes = (call.session.modes & ~kUnauthenticated) | (logged_in ? 0 : kUnauthenticated);
}

void AccessControl::change(const Call& call, FunctionRef<void(Users&)> edit) {
  Users users = load_users(call.keyspace, *users_);
  const Users old_users = users;
  edit(users);
  close_dispossessed(call, old_users, users);
  store_users(call.keyspace, engine_.state(), users);

  Effects& effects = engine_.effects();
  effects.set(users_, users_);
  effects.set(is_open_, is_open_);
  adopt(std::move(users));
  keep_login_for_undo(call);
  if (!review(call.session)) call.session.modes |= kClosing;
}

bool is_permitted(const Session& session, const Command& command, Words words) {
  return (session.modes & kRestricted) == 0 || !session.user->judge(command, words).denied();
}

bool may_read_every_key(const Call& call) {
  return (call.session.modes & kRestricted) == 0 ||
         call.session.user->may_read_every_key_with(static_cast<const Command&>(call.command), call.words);
}

std::string explain(const Verdict& verdict, const User& user, const Command& command, Words words, bool names_object) {
  if (verdict.reason == Reason::command) {
    return fmt::format("User {} has no permissions to run the '{}' command", user.name(), command.name);
  }
  const std::string_view kind = verdict.reason == Reason::key ? "key" : "channel";
  if (!names_object) return fmt::format("No permissions to access a {}", kind);
  return fmt::format("User {} has no permissions to access the '{}' {}", user.name(), words[verdict.word], kind);
}

}  // namespace shmdis::compat

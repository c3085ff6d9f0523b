#include <openssl/rand.h>

#include "redis-compat/acl/acl_categories.h"
#include "redis-compat/acl/denial_log.h"
#include "redis-compat/acl/user_file.h"
#include "redis-compat/config/directive_syntax.h"
#include "redis-compat/engine/engine.h"

namespace shmdis::compat {
namespace {

constexpr int64_t kMostPasswordBits = 4096;

const Users& users_of(const Call& call) { return call.engine.access().users(); }

void setuser(Call& call) {
  if (has_space(call[2])) fail("ERR Usernames can't contain spaces or null characters");
  if (call[2].empty()) fail("ERR Usernames can't be empty");  // no ACL file could name it
  const std::vector<std::string> rules(call.words.begin() + 3, call.words.end());
  const ChannelAccess channels = call.settings().acl_pubsub_default;
  call.engine.access().change(call, [&](Users& users) {
    const std::shared_ptr<const User> old = users.find(call[2]);
    User user = old ? *old : User(call[2], channels);
    try {
      user.apply(rules, channels);
    } catch (const RuleError& error) {
      if (error.cause == kUnclosedSelector) {
        fail("ERR Unmatched parenthesis in acl selector starting at '{}'.", excerpt(error.rule));
      }
      fail("ERR Error in ACL SETUSER modifier '{}': {}", excerpt(error.rule), error.cause);
    }
    users.put(std::move(user));
  });
  call.reply.ok();
}

void deluser(Call& call) {
  int64_t deleted = 0;
  call.engine.access().change(call, [&](Users& users) {
    for (const std::string_view name : call.words.subspan(2)) {
      if (name == kDefaultUser) fail("ERR The 'default' user cannot be removed");
      deleted += users.remove(name) ? 1 : 0;
    }
  });
  call.reply.integer(deleted);
}

void write_selector(resp::Writer& reply, const Selector& selector) {
  reply.field("commands", join_words(selector.command_rules()));
  reply.field("keys", join_words(selector.key_rules()));
  reply.field("channels", join_words(selector.channel_rules()));
}

void getuser(Call& call) {
  resp::Writer& reply = call.reply;
  const std::shared_ptr<const User> user = users_of(call).find(call[2]);
  if (!user) return reply.null();
  reply.map(6);
  reply.bulk("flags");
  reply.set(user->flags().size());
  for (const std::string& flag : user->flags()) reply.bulk(flag);
  reply.bulk("passwords");
  reply.array(user->password_digests().size());
  for (const std::string& digest : user->password_digests()) reply.bulk(digest);
  write_selector(reply, user->selectors().front());
  reply.bulk("selectors");
  reply.array(user->selectors().size() - 1);
  for (const Selector& selector : std::span(user->selectors()).subspan(1)) {
    reply.map(3);
    write_selector(reply, selector);
  }
}

void list_rules(Call& call) {
  call.reply.array(users_of(call).all().size());
  for (const auto& [name, entry] : users_of(call).all()) call.reply.bulk(entry->user.describe());
}

void list_names(Call& call) {
  call.reply.array(users_of(call).all().size());
  for (const auto& [name, entry] : users_of(call).all()) call.reply.bulk(name);
}

void whoami(Call& call) { call.reply.bulk(call.session.user->name()); }

void cat(Call& call) {
  if (call.size() > 3) call.fail_subcommand_syntax();
  std::vector<std::string_view> names(kCategoryNames.begin(), kCategoryNames.end());
  if (call.size() == 3) {
    const Categories category = category_named(call[2]);
    if (category == 0) fail("ERR Unknown category '{}'", excerpt(call[2], 128));
    names.clear();
    for (const Command& command : call.engine.commands().all()) {
      if ((categories_of(command) & category) != 0) names.push_back(command.name);
    }
  }
  call.reply.array(names.size());
  for (const std::string_view name : names) call.reply.bulk(name);
}

void genpass(Call& call) {
  if (call.size() > 3) call.fail_subcommand_syntax();
  const int64_t bits = call.size() == 3 ? to_integer(call[2]) : 256;
  if (bits <= 0 || bits > kMostPasswordBits) {
    fail("ERR ACL GENPASS argument must be the number of bits for the output password, a positive number up to {}",
         kMostPasswordBits);
  }
  std::string password(static_cast<size_t>(bits + 3) / 4, '\0');
  if (RAND_bytes(reinterpret_cast<unsigned char*>(password.data()), static_cast<int>(password.size())) != 1) {
    fail("ERR The system gave no random numbers");
  }
  for (char& digit : password) digit = "0123456789abcdef"[digit & 15];
  call.reply.bulk(password);
}

void dryrun(Call& call) {
  const std::shared_ptr<const User> user = users_of(call).find(call[2]);
  if (!user) fail("ERR User '{}' not found", excerpt(call[2]));
  const Words words = call.words.subspan(3);
  const Command* command = call.engine.commands().resolve(words);
  if (command == nullptr) fail("ERR Command '{}' not found", excerpt(words[0]));
  if (!command->accepts_word_count(words.size())) fail(arity_error(*command));
  const Verdict verdict = user->judge(*command, words);
  verdict.denied() ? call.reply.bulk(explain(verdict, *user, *command, words, true)) : call.reply.ok();
}

void write_denial(resp::Writer& reply, const Denial& denial, int64_t now_ms) {
  constexpr std::array kReasons = {"", "command", "key", "auth", "channel"};
  constexpr std::array kContexts = {"toplevel", "multi", "lua"};
  const Denial::Facts& facts = denial.facts;
  reply.map(10);
  reply.field("count", facts.count);
  reply.field("reason", kReasons[static_cast<size_t>(facts.reason)]);
  reply.field("context", kContexts[static_cast<size_t>(facts.context)]);
  reply.field("object", denial.object);
  reply.field("username", denial.user);
  reply.bulk("age-seconds");
  reply.real(static_cast<double>(std::max<int64_t>(now_ms - facts.updated_ms, 0)) / 1000);
  reply.field("client-info", denial.client);
  reply.field("entry-id", facts.id);
  reply.field("timestamp-created", facts.created_ms);
  reply.field("timestamp-last-updated", facts.updated_ms);
}

void show_log(Call& call) {
  if (call.size() > 3) call.fail_subcommand_syntax();
  if (call.size() == 3 && is_word(call[2], "reset")) {
    clear_denials(call.keyspace);
    return call.reply.ok();
  }
  const int64_t most = call.size() == 3 ? std::max<int64_t>(to_integer(call[2]), 0) : 10;
  const std::vector<Denial> denials = latest_denials(call.keyspace, static_cast<size_t>(most));
  call.reply.array(denials.size());
  for (const Denial& denial : denials) write_denial(call.reply, denial, call.now_ms());
}

void require_file(const Call& call) {
  if (!call.settings().aclfile.empty()) return;
  fail(
      "ERR This Redis instance is not configured to use an ACL file. You may want to specify users via the ACL "
      "SETUSER command and then issue a CONFIG REWRITE (assuming you have a Redis configuration file set) in order to "
      "store users in the Redis configuration.");
}

Users read_users(const Call& call) {
  try {
    return read_acl_file(call.settings());
  } catch (const std::runtime_error& error) {
    fail("ERR {} WARNING: ACL errors detected, no change to the previously active ACL rules was performed",
         error.what());
  }
}

void load_file(Call& call) {
  require_file(call);
  const Users loaded = read_users(call);
  call.engine.access().change(call, [&](Users& users) {
    const Users old_users = std::exchange(users, Users());
    for (const auto& [name, entry] : loaded.all()) {
      User user = entry->user;
      if (const std::shared_ptr<const User> old = old_users.find(name)) user.succeed(*old);
      users.put(std::move(user));
    }
  });
  call.reply.ok();
}

// Saving twice does no harm, so it need not wait for the commit, and can report a failure.
void save_file(Call& call) {
  require_file(call);
  try {
    write_acl_file(call.settings(), users_of(call));
  } catch (const std::runtime_error& error) {
    fail("ERR There was an error trying to save the ACLs: {}", error.what());
  }
  call.reply.ok();
}

constexpr uint32_t kForAdmins = kAnyTime | kAdmin;

// clang-format off
constexpr CommandRow kAclRows[] = {
    {"acl|cat", cat, -2, kAnyTime, {},
     "[category]", "Lists the categories, or the commands in one."},
    {"acl|deluser", deluser, -3, kForAdmins, {},
     "username [username ...]", "Deletes users and closes their connections."},
    {"acl|dryrun", dryrun, -4, kForAdmins, {},
     "username command [arg [arg ...]]", "Says whether a user may run a command, without running it."},
    {"acl|genpass", genpass, -2, kAnyTime, {},
     "[bits]", "Makes a random password."},
    {"acl|getuser", getuser, 3, kForAdmins, {},
     "username", "Shows a user's rules."},
    {"acl|list", list_rules, 2, kForAdmins, {},
     "", "Shows every user as a line of an ACL file."},
    {"acl|load", load_file, 2, kForAdmins, {},
     "", "Replaces all users with those of the ACL file."},
    {"acl|log", show_log, -2, kForAdmins, {},
     "[count | RESET]", "Shows or clears the latest denials and failed logins."},
    {"acl|save", save_file, 2, kForAdmins, {},
     "", "Writes all users to the ACL file."},
    {"acl|setuser", setuser, -3, kForAdmins, {},
     "username [rule [rule ...]]", "Creates a user or changes its rules."},
    {"acl|users", list_names, 2, kForAdmins, {},
     "", "Lists the users' names."},
    {"acl|whoami", whoami, 2, kAnyTime, {},
     "", "Names the connection's user."},
};
// clang-format on

}  // namespace

Family acl_commands() { return {Group::server, kAclRows}; }

}  // namespace shmdis::compat

#include "redis-compat/clients/multi.h"
#include "redis-compat/clients/session_labels.h"
#include "redis-compat/clients/subscriptions.h"
#include "redis-compat/dictionaries.h"
#include "redis-compat/engine/engine.h"
#include "redis-compat/version.h"

namespace shmdis::compat {
namespace {

void ping(Call& call) {
  if (call.size() > 2) call.fail_arity();
  if ((call.session.modes & kSubscribed) != 0 && !call.reply.resp3()) {
    call.reply.array(2);
    call.reply.bulk("pong");
    return call.reply.bulk(call.size() == 2 ? call[1] : "");
  }
  call.size() == 2 ? call.reply.bulk(call[1]) : call.reply.raw("+PONG\r\n");
}

void echo(Call& call) { call.reply.bulk(call[1]); }

void select(Call& call) {
  const int64_t index = to_database_index(call, call[1]);
  if (index != 0 && call.settings().cluster_enabled) fail("ERR SELECT is not allowed in cluster mode");
  const partition::Database& database = call.database_numbered(index);
  call.engine.effects().set(call.session.database, &database);
  call.reply.ok();
}

void quit(Call& call) {
  call.session.modes |= kClosing;
  call.reply.ok();
}

// A failure is replied without `fail`, which would undo its entry in the ACL log.
bool log_in(const Call& call, std::string_view user, std::string_view password) {
  Engine& engine = call.engine;
  if (engine.access().log_in(call, user, password)) return true;
  engine.reply_error(call.reply, "WRONGPASS invalid username-password pair or user is disabled.");
  engine.effects().after_commit([&engine, id = static_cast<const Command&>(call.command).id] {
    count(engine.statistics().commands[id].failed_calls);
  });
  return false;
}

void auth(Call& call) {
  if (call.size() > 3) fail(kSyntaxError);
  if (call.size() == 2 && !call.engine.access().default_user_has_password()) {
    fail(
        "ERR AUTH <password> called without any password configured for the default user. Are you sure your "
        "configuration is correct?");
  }
  if (log_in(call, call.size() == 3 ? call[1] : "default", call.words.back())) call.reply.ok();
}

void set_protocol(const Call& call, bool resp3) {
  resp::Writer& writer = call.session.reply;
  call.engine.effects().on_undo([&writer, old = writer.resp3()] { writer.set_resp3(old); });
  writer.set_resp3(resp3);
}

void describe_server(const Call& call) {
  resp::Writer& reply = call.reply;
  reply.map(7);
  reply.field("server", "redis");
  reply.field("version", kRedisVersion);
  reply.field("proto", reply.resp3() ? 3 : 2);
  reply.field("id", static_cast<int64_t>(call.session.id));
  reply.field("mode", call.settings().cluster_enabled ? "cluster" : "standalone");
  reply.field("role", call.settings().primary ? "replica" : "master");
  reply.bulk("modules");
  reply.array(0);
}

void hello(Call& call) {
  int64_t protocol = call.reply.resp3() ? 3 : 2;
  if (call.size() > 1) protocol = to_integer(call[1], "ERR Protocol version is not an integer or out of range");
  if (protocol != 2 && protocol != 3) fail("NOPROTO unsupported protocol version");

  Words credentials;
  std::optional<std::string_view> name;
  for (Options options = call.options(std::min<size_t>(2, call.size())); options;) {
    if (options.take("auth", 2)) {
      credentials = options.rest().first(2);
      options.next();
      options.next();
    } else if (options.take("setname", 1)) {
      name = options.next();
    } else {
      fail("ERR Syntax error in HELLO option '{}'", excerpt(options.next()));
    }
  }
  if (!credentials.empty() && !log_in(call, credentials[0], credentials[1])) return;
  if (call.engine.access().must_log_in(call.session)) {
    fail(
        "NOAUTH HELLO must be called with the client already authenticated, otherwise the HELLO <proto> AUTH <user> "
        "<pass> option can be used to authenticate the client and select the RESP protocol version at the same time");
  }
  if (name) set_client_name(call, *name);
  set_protocol(call, protocol == 3);
  describe_server(call);
}

void reset(Call& call) {
  Session& session = call.session;
  Effects& effects = call.engine.effects();
  end_multi(call.engine, session);
  unsubscribe_from_all(call.engine, session);
  effects.set(session.database, &call.database_numbered(0));
  set_client_name(call, "");
  call.engine.tracking().stop(session);
  call.engine.recorder().stop_monitoring(session);
  effects.set(session.modes, session.modes & ~(kMuted | kNoTouch));
  effects.set(session.activity.no_evict, false);
  set_protocol(call, false);
  call.engine.access().log_out(call);
  call.reply.simple("RESET");
}

constexpr uint32_t kBeforeLogin = kAnyTime | kFast | kNoAuth | kAllowBusy;

// clang-format off
constexpr CommandRow kConnectionRows[] = {
    {"ping", ping, -1, kFast | kWhileSubscribed, {},
     "[message]", "Answers PONG, or the message."},
    {"echo", echo, 2, kLoading | kStale | kFast, {},
     "message", "Answers with the message."},
    {"select", select, 2, kLoading | kStale | kFast, {},
     "index", "Switches the connection to another database, by its number or a dictionary's name."},
    {"quit", quit, -1, kBeforeLogin | kNotQueued | kWhileSubscribed, {},
     "", "Closes the connection."},
    {"auth", auth, -2, kBeforeLogin, {},
     "[username] password", "Logs the connection in as a user."},
    {"hello", hello, -1, kBeforeLogin | kAfterMail, {},
     "[protover [AUTH username password] [SETNAME clientname]]", "Chooses the protocol, and describes the server."},
    {"reset", reset, 1, kBeforeLogin | kNotQueued | kWhileSubscribed | kAfterMail, {},
     "", "Returns the connection to the state in which it began."},
};
// clang-format on

}  // namespace

Family connection_commands() { return {Group::connection, kConnectionRows}; }

}  // namespace shmdis::compat

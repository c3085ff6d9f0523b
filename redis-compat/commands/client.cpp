// The CLIENT subcommands that show, name and close connections.
#include <algorithm>

#include "redis-compat/acl/users.h"
#include "redis-compat/clients/blocking.h"
#include "redis-compat/clients/client_control.h"
#include "redis-compat/clients/session_labels.h"
#include "redis-compat/engine/engine.h"
#include "redis-compat/working_space.h"

namespace shmdis::compat {
namespace {

enum class ClientType : uint8_t { normal, pubsub, replication };

ClientType to_client_type(std::string_view word) {
  if (is_word(word, "normal")) return ClientType::normal;
  if (is_word(word, "pubsub")) return ClientType::pubsub;
  if (is_word(word, "master") || is_word(word, "replica") || is_word(word, "slave")) return ClientType::replication;
  fail("ERR Unknown client type '{}'", excerpt(word));
}

ClientType type_of(const ClientRecord& record) {
  return (record.activity.modes & kSubscribed) != 0 ? ClientType::pubsub : ClientType::normal;
}

struct Client {
  const Peer* peer;
  const ClientRecord* record;
};

// Oldest first.
std::vector<Client> all_clients(const Call& call) {
  std::vector<Client> clients;
  for_each_client(call.keyspace, call.engine.state(), [&](const Peer& peer, const ClientRecord& record) {
    clients.push_back({&peer, &record});
  });
  std::ranges::sort(clients, {}, [](const Client& client) { return client.record->id; });
  return clients;
}

void id(Call& call) { call.reply.integer(static_cast<int64_t>(call.session.id)); }

void client_info(Call& call) { call.reply.verbatim(describe_client(call.engine, call.session, &call.command) + '\n'); }

void client_list(Call& call) {
  const bool by_type = call.size() == 4 && is_word(call[2], "type");
  const bool by_id = call.size() > 3 && is_word(call[2], "id");
  if (call.size() > 2 && !by_type && !by_id) fail(kSyntaxError);
  const ClientType type = by_type ? to_client_type(call[3]) : ClientType::normal;

  const std::vector<Client> clients = all_clients(call);
  std::string text;
  WorkingSpace space(call.engine);
  const auto show = [&](const Client& client) {
    const std::string line = client.record->id == call.session.id
                                 ? describe_client(call.engine, call.session, &call.command)
                                 : describe_client(call.engine, *client.peer, *client.record);
    space.take(2 * line.size());  // here, and then in the reply
    text.append(line).push_back('\n');
  };
  if (by_id) {
    for (const std::string_view word : call.words.subspan(3)) {
      const auto wanted = static_cast<uint64_t>(to_integer(word, "ERR Invalid client ID"));
      const auto found = std::ranges::lower_bound(clients, wanted, {}, [](const Client& c) { return c.record->id; });
      if (found != clients.end() && found->record->id == wanted) show(*found);
    }
  } else {
    for (const Client& client : clients) {
      if (!by_type || type_of(*client.record) == type) show(client);
    }
  }
  call.reply.verbatim(text);
}

void set_name(Call& call) {
  set_client_name(call, call[2]);
  call.reply.ok();
}

void get_name(Call& call) {
  const std::string& name = call.session.labels.name;
  name.empty() ? call.reply.null() : call.reply.bulk(name);
}

void set_info(Call& call) {
  const bool is_name = is_word(call[2], "lib-name");
  if (!is_name && !is_word(call[2], "lib-ver")) fail("ERR Unrecognized option '{}'", excerpt(call[2]));
  if (!is_plain_label(call[3])) fail("ERR {} cannot contain spaces, newlines or special characters.", call[2]);
  set_label(call, is_name ? &ClientLabels::library_name : &ClientLabels::library_version, call[3]);
  call.reply.ok();
}

struct KillFilter {
  std::optional<std::string_view> address;
  std::optional<std::string_view> local_address;
  std::optional<std::string_view> user;
  std::optional<ClientType> type;
  uint64_t id = 0;
  int64_t least_age_seconds = 0;
  bool spares_caller = true;

  [[nodiscard]] bool matches(const Call& call, const ClientRecord& record) const {
    if ((id != 0 && record.id != id) || (spares_caller && record.id == call.session.id)) return false;
    if (type && type_of(record) != *type) return false;
    if (least_age_seconds != 0 && (call.now_ms() - record.connected_ms) / 1000 < least_age_seconds) return false;
    const ClientLabels labels = labels_of(call.engine.transaction(), record);
    return (!address || labels.address == *address) && (!local_address || labels.local_address == *local_address) &&
           (!user || labels.user == *user);
  }
};

KillFilter parse_kill_filter(const Call& call) {
  KillFilter filter;
  for (Options options = call.options(2); options;) {
    if (options.take("id", 1)) {
      filter.id =
          static_cast<uint64_t>(to_integer_in(options.next(), 1, INT64_MAX, "ERR client-id should be greater than 0"));
    } else if (options.take("maxage", 1)) {
      filter.least_age_seconds = to_integer(options.next(), "ERR maxage is not an integer or out of range");
      if (filter.least_age_seconds <= 0) fail("ERR maxage should be greater than 0");
    } else if (options.take("type", 1)) {
      filter.type = to_client_type(options.next());
    } else if (options.take("addr", 1)) {
      filter.address = options.next();
    } else if (options.take("laddr", 1)) {
      filter.local_address = options.next();
    } else if (options.take("user", 1)) {
      filter.user = options.next();
      if (!call.engine.access().users().find(*filter.user)) fail("ERR No such user '{}'", excerpt(*filter.user));
    } else if (options.take("skipme", 1)) {
      filter.spares_caller = options.take("yes");
      if (!filter.spares_caller && !options.take("no")) fail(kSyntaxError);
    } else {
      fail(kSyntaxError);
    }
  }
  return filter;
}

void kill(Call& call) {
  const bool by_address_alone = call.size() == 3;
  const KillFilter filter =
      by_address_alone ? KillFilter{.address = call[2], .spares_caller = false} : parse_kill_filter(call);
  int64_t killed = 0;
  for_each_client(call.keyspace, call.engine.state(), [&](const Peer& peer, const ClientRecord& record) {
    if (!filter.matches(call, record)) return;
    kill_client(call, peer, record);
    ++killed;
  });
  if (!by_address_alone) return call.reply.integer(killed);
  if (killed == 0) fail("ERR No such client");
  call.reply.ok();
}

void unblock(Call& call) {
  if (call.size() > 4) call.fail_subcommand_syntax();
  const bool with_error = call.size() == 4 && !is_word(call[3], "timeout");
  if (with_error && !is_word(call[3], "error")) fail("ERR CLIENT UNBLOCK reason should be TIMEOUT or ERROR");
  const auto wanted = static_cast<uint64_t>(to_integer(call[2]));
  bool unblocked = false;
  for_each_client(call.keyspace, call.engine.state(), [&](const Peer& peer, const ClientRecord& record) {
    if (record.id != wanted) return;
    unblocked = stop_waiting(call.engine, peer, record, with_error ? WaitEnd::error : WaitEnd::timeout);
  });
  call.reply.integer(unblocked ? 1 : 0);
}

// clang-format off
constexpr CommandRow kClientRows[] = {
    {"client|id", id, 2, kAnyTime, {},
     "", "Returns the connection's id."},
    {"client|info", client_info, 2, kAnyTime, {},
     "", "Describes the connection."},
    {"client|list", client_list, -2, kAnyTime | kAdmin, {},
     "[TYPE <NORMAL | MASTER | REPLICA | PUBSUB> | ID client-id [client-id ...]]", "Describes open connections."},
    {"client|setname", set_name, 3, kAnyTime, {},
     "connection-name", "Names the connection."},
    {"client|getname", get_name, 2, kAnyTime, {},
     "", "Returns the connection's name."},
    {"client|setinfo", set_info, 4, kAnyTime, {},
     "<LIB-NAME libname | LIB-VER libver>", "Records which library the connection uses."},
    {"client|kill", kill, -3, kAnyTime | kAdmin, {},
     "[ip:port] [ID client-id] [TYPE <NORMAL | MASTER | REPLICA | PUBSUB>] [USER username] [ADDR ip:port] "
     "[LADDR ip:port] [SKIPME <YES | NO>] [MAXAGE seconds]", "Closes the connections that match every filter."},
    {"client|unblock", unblock, -3, kAnyTime | kAdmin, {},
     "client-id [TIMEOUT | ERROR]", "Ends another connection's wait in a blocking command."},
};
// clang-format on

}  // namespace

Family client_commands() { return {Group::connection, kClientRows}; }

}  // namespace shmdis::compat

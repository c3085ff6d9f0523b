// Describing, naming and closing clients, whichever thread serves them. Each runs inside a transaction.
#pragma once

#include "redis-compat/call.h"
#include "redis-compat/clients.h"

namespace shmdis::compat {

// A line of CLIENT LIST, with no line break. The peer's lock must be held.
std::string describe_client(Engine& engine, const Peer& peer, const ClientRecord& record);
// The same for one of this thread's sessions, which is running `command`. Takes no lock.
std::string describe_client(Engine& engine, const Session& session, const CommandRow* command);

// Changes one of the caller's labels. Fails, calling it `what`, unless the text is one printable word.
void set_label(const Call& call, std::string ClientLabels::*label, std::string_view text, std::string_view what);
inline void set_client_name(const Call& call, std::string_view name) {
  set_label(call, &ClientLabels::name, name, "Client names");
}

// The client runs no further command. If it is the caller, it still gets its reply.
void kill_client(const Call& call, const Peer& peer, const ClientRecord& record);

}  // namespace shmdis::compat

// Describing and closing clients, whichever thread serves them. Each runs inside a transaction.
#pragma once

#include "redis-compat/call.h"
#include "redis-compat/clients/clients.h"

namespace shmdis::compat {

// A line of CLIENT LIST, with no line break. The peer's lock must be held.
std::string describe_client(Engine& engine, const Peer& peer, const ClientRecord& record);
// The same for one of this thread's sessions, which is running `command`. Takes no lock.
std::string describe_client(Engine& engine, const Session& session, const CommandRow* command);

// The client runs no further command. If it is the caller, it still gets its reply.
void kill_client(const Call& call, const Peer& peer, const ClientRecord& record);

}  // namespace shmdis::compat

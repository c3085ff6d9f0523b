// Clients that wait for keys.
//
// A waiter leaves its command in its ClientRecord and a note on each of its keys. Whoever changes such a key runs the
// waiters' commands for them, oldest first, before it commits, and mails them their replies. So nobody can get between
// a push and the pop that was waiting for it, and a death leaves either both or neither.
#pragma once

#include "redis-compat/call.h"
#include "redis-compat/clients/clients.h"

namespace shmdis::compat {

// Each runs inside a transaction.
void start_waiting(const Call& call, const Wait& wait);
void serve_waiters(Engine& engine, const partition::Database& database, std::string_view key_name);
// Whether any client waits for the key with Wait::in_line.
bool has_queue(partition::Keyspace& keyspace, const partition::Database& database, const partition::Key& key);
// For a client of this thread whose Session::blocked_until_ms has passed.
void retry_or_time_out(Engine& engine, Session& session);

struct AwaitedKeys {
  size_t all;
  size_t even_if_deleted;
};
AwaitedKeys count_awaited_keys(Engine& engine);

enum class WaitEnd : uint8_t { timeout, error, silence };
// False if the client is not waiting.
bool stop_waiting(Engine& engine, const Peer& peer, const ClientRecord& record, WaitEnd end);

// For a client of this thread: ends its wait with no reply, and writes a request that would begin it again. Writes
// nothing if it is not waiting.
void withdraw_wait(Engine& engine, const ClientRecord& record, resp::Writer& request);

}  // namespace shmdis::compat

// What an engine does differently while its store follows a primary.
#include "redis-compat/engine/engine.h"
#include "redis-compat/replica.h"

namespace shmdis::compat {

using partition::Deadlines;

void Engine::take_up_role() {
  const bool is_replica = static_cast<bool>(settings_.primary);
  keyspace_.set_deadlines(is_replica ? Deadlines::hidden : Deadlines::enforced);
  for (const auto& [id, session] : sessions_) {
    session->modes = (session->modes & ~kOnReplica) | (is_replica ? kOnReplica : 0);
  }
}

// Where clients may write, they must not meet a key that is only hidden, or they would make a second of that name.
void Engine::write_on_replica(Session& session, const Request& request) {
  keyspace_.set_deadlines(Deadlines::lazy);
  perform_screened(session, request);
  stop_writing_on_replica();
}

std::string_view Engine::admit_nested_on_replica(const Command& command) {
  const std::string_view error = replica_refusal(*this, command.flags);
  if (error.empty() && (command.flags & kWrite) != 0 && keyspace_.deadlines() == Deadlines::hidden) {
    keyspace_.set_deadlines(Deadlines::lazy);
    effects_.on_undo([this] { stop_writing_on_replica(); });
    effects_.after_commit([this] { stop_writing_on_replica(); });
  }
  return error;
}

void Engine::stop_writing_on_replica() {
  if (keyspace_.deadlines() == Deadlines::lazy) keyspace_.set_deadlines(Deadlines::hidden);
}

}  // namespace shmdis::compat

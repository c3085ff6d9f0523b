// What cluster mode does around each request.
#include "redis-compat/cluster/gate.h"
#include "redis-compat/engine/engine.h"

namespace shmdis::compat {

void Engine::take_up_cluster_mode() {
  if (settings_.cluster_enabled != (cluster_ != nullptr)) {
    cluster_ = settings_.cluster_enabled ? std::make_shared<ClusterGate>(*this) : nullptr;
    for (const auto& [id, session] : sessions_) {
      session->modes = (session->modes & ~kClustered) | (cluster_ ? kClustered : 0);
    }
  }
  if (!cluster_) return;
  for (const auto& [id, session] : sessions_) {
    if ((session->modes & kSubscribed) == 0) continue;
    transact_patiently([&, &session = session] { cluster_->review(*session); });
  }
}

bool Engine::is_redirected(Session& session, const Request& request) {
  const std::string error = cluster_->objection(session, *request.command, request.words, request.digests);
  if (error.empty()) [[likely]] {
    return false;
  }
  const size_t reply_size = session.reply.buffer().size();
  undo(session, reply_size);
  reject(session, request.command, error, true);
  return true;
}

// EXEC looks again, so a key whose lock is busy now can simply be queued.
bool Engine::is_redirected_from_queue(Session& session, const Request& request) {
  std::string error;
  try_transact([&] { error = cluster_->objection(session, *request.command, request.words, request.digests); });
  if (!error.empty()) reject(session, request.command, error);
  return !error.empty();
}

std::string Engine::nested_redirection(const Session& session, const Command& command, Words words,
                                       Call::Caller caller) {
  return cluster_->nested_objection(session, command, words, caller);
}

}  // namespace shmdis::compat

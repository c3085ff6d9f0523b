// What the modes that CLIENT sets do around each request.
#include "redis-compat/engine/engine.h"

namespace shmdis::compat {
namespace {

// A subscription is confirmed by a push, and CLIENT REPLY does not stop those.
bool replies_with_pushes(const Command* command) {
  return command != nullptr && (command->flags & (kPubSub | kWhileSubscribed)) == (kPubSub | kWhileSubscribed);
}

bool is_client_command(const Command* command) { return command != nullptr && command->name.starts_with("client|"); }

}  // namespace

void Engine::screen_with_client_modes(Session& session, const Request& request) {
  const uint32_t skips = session.modes & (kSkipReply | kSkipNextReply);
  session.modes &= ~(kSkipReply | kSkipNextReply | kPaused);
  if ((skips & kSkipNextReply) != 0) session.modes |= kSkipReply;
  const bool muted = (session.modes & kMuted) != 0 && !replies_with_pushes(request.command);
  const size_t reply_size = session.reply.buffer().size();

  holding_mail_ = muted;  // or a push would be dropped with the reply
  keyspace_.set_touching((session.modes & kNoTouch) == 0);
  screen(session, request);
  keyspace_.set_touching(true);
  keyspace_.keep_expired_keys(false);
  holding_mail_ = false;

  if (muted && (session.modes & kMuted) != 0) session.reply.buffer().truncate(reply_size);
  if (muted && !peer_.mailbox.empty()) deliver_mail();
  const bool is_asking = request.command != nullptr && request.command->name == "asking";
  if ((session.modes & (kParked | kInMulti)) == 0 && !is_asking) session.modes &= ~kAsking;
  if ((session.modes & kParked) != 0) {
    session.modes = (session.modes & ~kSkipReply) | skips;
  } else if ((session.modes & kInMulti) == 0 && session.tracking.caching_given && !is_client_command(request.command)) {
    session.tracking.caching_given = false;
  }
}

bool Engine::held_by_pause(Session& session, uint32_t flags) {
  if (!pause_.in_force()) {
    session.modes &= ~kMayPause;
    return false;
  }
  if (!pause_.holds_reads && (flags & (kWrite | kMayWrite)) == 0) {
    keyspace_.keep_expired_keys((flags & (kReadOnly | kAdmin)) == kReadOnly);
    return false;
  }
  session.modes |= kParked | kPaused;
  session.blocked_until_ms = pause_.end_ms;
  return true;
}

void Engine::take_up_pause(const Pause& pause) {
  if (pause_.end_ms == 0 && pause.end_ms == 0) return;
  pause_ = pause;
  for (const auto& [id, session] : sessions_) {
    session->modes |= kMayPause;
    if ((session->modes & kPaused) == 0) continue;
    session->modes &= ~kParked;
    host_.wake(*session);
  }
}

}  // namespace shmdis::compat

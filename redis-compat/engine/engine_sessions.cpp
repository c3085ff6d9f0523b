// What an engine does between commands: sessions coming and going, mail and housekeeping.
#include "redis-compat/clients/blocking.h"
#include "redis-compat/clients/multi.h"
#include "redis-compat/clients/subscriptions.h"
#include "redis-compat/engine/engine.h"
#include "redis-compat/saving.h"

namespace shmdis::compat {
namespace {

using std::chrono::microseconds;

// A lock that stays taken for longer belongs to a long command, or to a thread that is not running.
constexpr microseconds kPatience(500);
constexpr microseconds kHousekeepingSlice(1000);
constexpr size_t kLettersAtOnce = 128;
constexpr size_t kKeptMailBytes = 256 * 1024;

void open_mail(Session& session, Tracking& tracking, Mail kind, std::string_view payload) {
  switch (kind) {
    case Mail::push:
      session.reply.raw(session.reply.resp3() ? ">" : "*");
      session.reply.raw(payload.substr(1));
      break;
    case Mail::reply:
      if ((session.modes & kMuted) == 0) session.reply.raw(payload);
      session.modes &= ~(kBlocked | kAwaiting);
      session.activity.last_active_ms = partition::Keyspace::system_time_ms();
      break;
    case Mail::alarm:
      session.blocked_until_ms = std::min(session.blocked_until_ms, load<int64_t>(payload.data()));
      break;
    case Mail::invalidation:
      tracking.deliver_invalidation(&session, session.id, payload);
      break;
    case Mail::broken_redirect:
      Tracking::deliver_broken_redirect(session, payload);
      break;
    case Mail::lines:
      session.reply.raw(payload);
      break;
    case Mail::kill:
      session.modes |= kKilled;
      break;
  }
}

}  // namespace

Engine::Engine(shm::Transaction& transaction, const partition::Catalog& catalog, Host& host)
    : transaction_(transaction),
      keyspace_(transaction, catalog),
      effects_(*this),
      commands_(CommandTable::instance()),
      state_(open_server_state(keyspace_)),
      peer_(claim_peer(keyspace_, state_)),
      host_(host),
      evictor_(keyspace_),
      housekeeper_(keyspace_, evictor_, is_guest() ? 0 : transaction.slot_index(),
                   is_guest() ? 1 : std::max(state_.workers, 1U)) {
  keyspace_.set_observer(&effects_);
  transaction_.set_patience(kPatience);
}

void Engine::transact_patiently(FunctionRef<void()> work) {
  while (true) {
    try {
      return keyspace_.transact(work);
    } catch (const shm::Busy&) {
      continue;
    }
  }
}

bool Engine::try_transact(FunctionRef<void()> work) {
  if (aside_) return false;
  try {
    keyspace_.transact(work);
  } catch (const shm::Busy&) {
    return false;
  } catch (const shm::OutOfMemory&) {
    return false;
  }
  send_mail();
  return true;
}

void Engine::send_mail() {
  effects_.ring_doorbells();
  if (effects_.take_own_mail_notice()) deliver_mail();
}

void Engine::reload() {
  if (aside_) return;
  version_ = state_.version.load();
  transact_patiently([&] {
    settings_ = load_settings(keyspace_, state_);
    state_.link.wanted = static_cast<bool>(settings_.primary);
  });
  take_up_role();
  take_up_cluster_mode();
  notified_classes_ = settings_.notify_keyspace_events;
  keyspace_.observe_events(notified_classes_ != 0);
  recorder_.reload();
  timing_mask_ = recorder_.timing_mask();
  host_.apply(settings_);
  transact_patiently([&] { access_.load(); });
  for (const auto& [id, session] : sessions_) {
    if ((session->modes & kClosing) == 0 && !access_.review(*session)) deliver(id, Mail::kill, {});
  }
  publish_exit_plans(state_.saving, settings_);
  if (refusing_writes_ != refuses_writes(state_.saving, settings_)) {
    refusing_writes_ = !refusing_writes_;
    for (const auto& [id, session] : sessions_) {
      session->modes = (session->modes & ~kSaveFailed) | (refusing_writes_ ? kSaveFailed : 0);
    }
  }
  Pause pause;
  transact_patiently([&] { pause = load_pause(*this); });
  take_up_pause(pause);
  peer_.loaded_version = version_;
}

void Engine::connect(Session& session, int descriptor) {
  refresh();
  if (!aside_) keyspace_.read_clock();
  session.id = ++state_.last_client_id;
  session.database = &keyspace_.open(0);
  session.activity.last_active_ms = keyspace_.now_ms();
  access_.greet(session);
  if (pause_.in_force()) session.modes |= kMayPause;
  if (refusing_writes_) session.modes |= kSaveFailed;
  if (settings_.primary) session.modes |= kOnReplica;
  if (cluster_) session.modes |= kClustered;
  sessions_.emplace(session.id, &session);
  count(statistics().connections_received);
  if (aside_) {
    late_sessions_.emplace_back(session.id, descriptor);
  } else {
    record_session(session, descriptor);
  }
}

void Engine::record_session(Session& session, int descriptor) {
  try {
    transact_patiently([&] { session.record = &add_client(keyspace_, peer_, session.id, descriptor, session.labels); });
  } catch (const shm::OutOfMemory&) {
    session.record = nullptr;  // it must still be able to delete keys
  }
}

bool Engine::disconnect(Session& session) {
  sessions_.erase(session.id);
  return try_transact([&] {
    remove_watches(*this, session.watched);
    unsubscribe_from_all(*this, session);
    tracking_.stop(session);
    recorder_.stop_monitoring(session);
    if (session.record == nullptr) return;
    stop_waiting(*this, peer_, *session.record, WaitEnd::silence);
    remove_client(keyspace_, peer_, *session.record);
  });
}

bool Engine::time_out(Session& session) {
  if (!try_transact([&] { retry_or_time_out(*this, session); })) return false;
  deliver_mail();  // it may have been served just in time
  return true;
}

ClientRecord::Activity Engine::activity_of(const Session& session) {
  ClientRecord::Activity activity = session.activity;
  activity.queued_bytes = session.queue.bytes.size();
  activity.modes = session.modes;
  if ((session.modes & kBlocked) != 0) --activity.commands;  // it counts when it ends
  activity.database = session.database->index;
  activity.queued_commands = static_cast<uint32_t>(session.queue.commands.size());
  activity.watched_keys = static_cast<uint32_t>(session.watched.size());
  for (size_t topic = 0; topic < activity.subscriptions.size(); ++topic) {
    activity.subscriptions[topic] = static_cast<uint32_t>(session.subscriptions[topic].size());
  }
  activity.last_command = session.last_command != nullptr ? session.last_command->id + 1 : 0;
  activity.resp3 = session.reply.resp3();
  activity.redirect_id = session.tracking.redirect.client_id;
  activity.tracks_prefixes = !session.tracking.prefixes.empty();
  activity.redirect_broken = session.tracking.redirect_broken;
  return activity;
}

void Engine::publish_activity(const Session& session) {
  if (session.record != nullptr) const_cast<ClientRecord::Activity&>(session.record->activity) = activity_of(session);
}

void Engine::publish_output(const Session& session) {
  if (session.record == nullptr) return;
  shm::poke(session.record->activity.output_bytes, session.activity.output_bytes);
  shm::poke(session.record->activity.unsent_bytes, session.reply.buffer().size());
}

void Engine::deliver_mail() {
  if (holding_mail_) return;
  peer_.doorbell_rung = 0;
  while (!peer_.mailbox.empty()) {
    transact_patiently([&] {
      incoming_mail_.clear();
      const shm::Arena arena = arena_of(keyspace_, peer_);
      for (size_t taken = 0; taken < kLettersAtOnce && !peer_.mailbox.empty(); ++taken) {
        const std::string_view letter = peer_.mailbox.take(arena);
        incoming_mail_.append(bytes_of(letter.size()));
        incoming_mail_.append(letter);
      }
    });
    refresh();  // a subscriber must not get what was sent after it lost the channel
    for (std::string_view rest = incoming_mail_.view(); !rest.empty();) {
      const std::string_view letter = rest.substr(sizeof(size_t), load<size_t>(rest.data()));
      Effects::open_letter(letter,
                           [&](uint64_t id, Mail kind, std::string_view payload) { deliver(id, kind, payload); });
      rest.remove_prefix(sizeof(size_t) + letter.size());
    }
  }
  if (incoming_mail_.capacity() > kKeptMailBytes) incoming_mail_.release();
  if (tracking_.has_bounces()) try_transact([&] { tracking_.send_bounces(); });
}

void Engine::deliver(uint64_t client_id, Mail kind, std::string_view payload) {
  const auto found = sessions_.find(client_id);
  if (found == sessions_.end() || (found->second->modes & (kKilled | kClosing)) != 0) {
    if (kind == Mail::invalidation) tracking_.deliver_invalidation(nullptr, client_id, payload);
    return;
  }
  Session& session = *found->second;
  const size_t reply_size = session.reply.buffer().size();
  try {
    open_mail(session, tracking_, kind, payload);
  } catch (const std::bad_alloc&) {
    session.reply.buffer().truncate(reply_size);
    session.lacked_memory = true;
    session.modes |= kKilled;
  }
  host_.wake(session);
}

void Engine::end_wait(uint64_t client_id, std::string_view error) {
  resp::Writer reply;
  error.empty() ? reply.ok() : reply_error(reply, error);
  deliver(client_id, Mail::reply, reply.buffer().view());
}

Session* Engine::find_session(uint64_t client_id) const {
  const auto found = sessions_.find(client_id);
  return found != sessions_.end() ? found->second : nullptr;
}

void Engine::do_own_chores() {
  refresh();
  deliver_mail();  // a thread that died may not have rung
  if (!abandoned_watches_.empty() && try_transact([&] { remove_watches(*this, abandoned_watches_); })) {
    abandoned_watches_.clear();
  }
  access_.write_log();
  recorder_.tick();
}

bool Engine::do_housekeeping() {
  do_own_chores();
  record_late_sessions();
  keyspace_.read_clock();
  if (!is_guest()) state_.tended_ms = keyspace_.now_ms();
  if (is_guest() || transaction_.slot_index() == 0) bury_dead();
  if (!has_mourned_) has_mourned_ = try_transact([&] { tracking_.mourn(); });
  bool more = false;
  try {
    more = note_sweeper_.step(keyspace_);
  } catch (const shm::Busy&) {
    more = false;
  }
  if (transaction_.slot_index() == 0 && tracking_.overfull()) more |= try_transact([&] { tracking_.trim(); });
  if (!pause_.in_force()) more |= housekeeper_.work(kHousekeepingSlice);
  send_mail();
  return more;
}

}  // namespace shmdis::compat

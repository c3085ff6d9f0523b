// What an engine does for guests, the threads of applications that attach to the store, and about them.
#include "redis-compat/engine.h"

namespace shmdis::compat {
namespace {

// Asking the kernel about a slot takes a system call.
constexpr int64_t kBurialIntervalMs = 500;

}  // namespace

void Engine::run_one(Session& session, const Command* command, Words words) {
  Request request{command, words, nullptr};
  if (command != nullptr && command->key_shape >= Command::KeyShape::range && words.size() > 2) [[unlikely]] {
    digests_.assign(words.size(), 0);
    for_each_key(*command, words,
                 [&](size_t index, uint16_t) { digests_[index] = keyspace_.key(words[index]).digest; });
    request.digests = digests_.data();
  }
  timing_mask_ = recorder_.timing_mask();
  if (session.modes == 0 && command != nullptr) [[likely]] {
    perform_screened(session, request);
  } else {
    (session.modes & kClientModes) != 0 ? screen_with_client_modes(session, request) : screen(session, request);
  }
  if ((session.modes & kParked) == 0) [[likely]] {
    session.last_command = command;
    session.parked_since_ms = 0;
    ++session.activity.commands;
  }
  if (effects_.has_unannounced_mail()) [[unlikely]] {
    send_mail();
  }
}

// A worker's successor clears up after it, but a guest has none. Nor has a worker while no server runs.
void Engine::bury_dead() {
  if (std::abs(keyspace_.now_ms() - buried_ms_) < kBurialIntervalMs) return;
  buried_ms_ = keyspace_.now_ms();
  const shm::Control& control = transaction_.control();
  for (uint32_t index = is_guest() ? 0 : kFirstGuestSlot; index < shm::peek(control.slots_seen); ++index) {
    if (shm::peek(control.slots[index].pid) != 0) transaction_.recover(index);
    const Peer* peer = find_peer(transaction_, state_, index);
    const auto is_left_over = [&] {
      const uint64_t identity = shm::peek(peer->identity);
      return identity != 0 && !is_current(transaction_, identity);
    };
    if (peer == nullptr || !is_left_over()) continue;
    try_transact([&] {
      transaction_.lock(peer->lock);
      if (is_left_over()) empty_peer(keyspace_, state_, *peer, 0);
    });
  }
  if (const uint64_t deaths = state_.deaths; std::exchange(mourned_deaths_, deaths) != deaths) {
    note_sweeper_ = {};
    has_mourned_ = false;
  }
}

}  // namespace shmdis::compat

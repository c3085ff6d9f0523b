// What an engine does for guests, the threads of applications that attach to the store, and about them.
#include "redis-compat/engine/engine.h"
#include "shm/prefetcher.h"

namespace shmdis::compat {
namespace {

// Asking the kernel about a slot takes a system call.
constexpr int64_t kBurialIntervalMs = 500;

// Another core may have used the partition last. Taking its lock's cache line, in one step rather than to read and then
// to write, overlaps with the misses for the bucket and the entry.
[[gnu::always_inline]] inline void prefetch_key(partition::Keyspace& keyspace, const partition::Database& database,
                                                const partition::Key& key) {
  const partition::Partition& partition = database.route(key);
#if defined(__x86_64__)
  asm("prefetchw %0" : : "m"(partition.lock));
#else
  __builtin_prefetch(&partition.lock, 1);
#endif
  const shm::Transaction::PeekScope peeking(keyspace.transaction());
  if (const shm::Bucket* bucket = partition.data.table.peek_bucket(keyspace.base(), key.digest)) {
    shm::Prefetcher::fetch_match(keyspace.base(), *bucket, key.digest);
  }
}

}  // namespace

void Engine::run_one(Session& session, const Command* command, Words words) {
  // Copying `words` whole would read back two stores as one, which stalls.
  Request request{command, {words.data(), words.size()}, nullptr};
  std::array<uint64_t, 8> few_digests{};
  const auto key_shape = command != nullptr ? command->key_shape : Command::KeyShape::none;
  if (key_shape == Command::KeyShape::one && words.size() <= few_digests.size()) [[likely]] {
    const auto index = static_cast<uint8_t>(command->keys[0].start);
    const partition::Key key = keyspace_.key(words[index]);
    few_digests[index] = key.digest;
    request.digests = few_digests.data();
    prefetch_key(keyspace_, *session.database, key);
  } else if (key_shape >= Command::KeyShape::range) {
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

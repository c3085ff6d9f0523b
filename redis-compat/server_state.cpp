#include "redis-compat/server_state.h"

#include "partition/dictionaries.h"
#include "redis-compat/acl/users.h"
#include "redis-compat/config/settings.h"

namespace shmdis::compat {
namespace {

constexpr std::string_view kSettingsName = "settings";
constexpr uint64_t kFirstPeerRank = partition::kRankEnd;

}  // namespace

const ServerState& open_server_state(partition::Keyspace& keyspace) {
  shm::Transaction& transaction = keyspace.transaction();
  const shm::Offset& offset = keyspace.catalog().server;
  transaction.run([&] {
    const shm::Arena arena = shm::root_arena(transaction);
    if (offset == 0) transaction.set(offset, transaction.offset_of(&arena.create<ServerState>()));
  });
  return transaction.at<ServerState>(offset);
}

const Peer& claim_peer(partition::Keyspace& keyspace, const ServerState& state) {
  shm::Transaction& transaction = keyspace.transaction();
  const uint32_t index = transaction.slot_index();
  const shm::Offset& offset = state.peers[index];
  if ((offset & ServerState::kPublished) == 0) {
    transaction.run([&] {
      const shm::Arena arena = shm::root_arena(transaction);
      if (offset != 0) return;
      Peer& made = arena.create<Peer>();
      made.lock.rank = kFirstPeerRank + index;
      transaction.set(offset, transaction.offset_of(&made));
    });
    shm::poke(offset, offset | ServerState::kPublished);
  }
  const Peer& peer = *find_peer(transaction, state, index);
  peer.scripts.state = 0;
  shm::poke(peer.scripts.script_memory_bytes, 0);
  shm::poke(peer.scripts.function_memory_bytes, 0);
  transaction.run([&] { empty_peer(keyspace, state, peer, transaction.identity()); });
  peer.doorbell_rung = 0;
  return peer;
}

void empty_peer(partition::Keyspace& keyspace, const ServerState& state, const Peer& peer, uint64_t identity) {
  shm::Transaction& transaction = keyspace.transaction();
  arena_of(keyspace, peer).clear();
  if (peer.first_client != 0) ++state.deaths;
  transaction.set(peer.mailbox, {});
  transaction.set(peer.first_client, 0);
  transaction.set(peer.identity, identity);
}

const Peer* find_peer(const shm::Journal& journal, const ServerState& state, uint32_t slot_index) {
  const shm::Offset offset = shm::peek(state.peers[slot_index]);
  return (offset & ServerState::kPublished) == 0 ? nullptr : &journal.at<Peer>(offset - ServerState::kPublished);
}

std::vector<const Peer*> all_peers(const shm::Journal& journal, const ServerState& state) {
  std::vector<const Peer*> peers;
  for (uint32_t index = 0; index < shm::peek(journal.control().slots_seen); ++index) {
    if (const Peer* peer = find_peer(journal, state, index)) peers.push_back(peer);
  }
  return peers;
}

shm::Arena arena_of(partition::Keyspace& keyspace, const Peer& peer) {
  keyspace.transaction().lock(peer.lock);
  return {keyspace.transaction(), {&peer.heap, &keyspace.catalog().system.budget}};
}

partition::Item system_item(partition::Keyspace& keyspace, std::string_view name) {
  return keyspace.find(keyspace.system(), keyspace.key(name));
}

Settings load_settings(partition::Keyspace& keyspace, const ServerState& state) {
  const partition::Item item = system_item(keyspace, kSettingsName);
  Settings settings = item ? Settings::parse(item.value()) : Settings{};
  const bool unlimited = settings.maxmemory_bytes == 0 || (settings.primary && settings.replica_ignore_maxmemory);
  const uint64_t wanted_bytes = unlimited ? UINT64_MAX : settings.maxmemory_bytes;
  const uint64_t named_bytes = shm::peek(keyspace.catalog().named_pages) * shm::kPageBytes;
  const uint64_t room_bytes = state.capacity_bytes - std::min(state.capacity_bytes, named_bytes);
  partition::set_limits(keyspace.catalog().main, {.limit_bytes = std::min(wanted_bytes, room_bytes),
                                                  .policy = settings.maxmemory_policy,
                                                  .samples = static_cast<uint32_t>(settings.maxmemory_samples),
                                                  .lfu_log_factor = static_cast<uint32_t>(settings.lfu_log_factor),
                                                  .lfu_decay_minutes = static_cast<uint32_t>(settings.lfu_decay_time)});
  partition::tune_dictionaries(keyspace);
  return settings;
}

void store_settings(partition::Keyspace& keyspace, const ServerState& state, const Settings& settings) {
  system_item(keyspace, kSettingsName).assign(partition::Type::string, settings.serialize(), partition::kNoDeadline);
  follow_requirepass(keyspace, state, settings.requirepass);
  ++state.version;
}

}  // namespace shmdis::compat

// What Redis keeps server-wide, other than keys. It is in the store, so that every process sees the same.
#pragma once

#include <vector>

#include "partition/keyspace.h"
#include "redis-compat/link_state.h"
#include "redis-compat/monitoring/statistics.h"
#include "redis-compat/save_state.h"
#include "redis-compat/scripting/shared_state.h"
#include "shm/mailbox.h"

namespace shmdis::compat {

struct Settings;

// A worker's slot is its index.
inline constexpr uint32_t kMostWorkers = 64;
inline constexpr uint32_t kSupervisorSlot = kMostWorkers;
inline constexpr uint32_t kAdminSlot = kSupervisorSlot + 1;
inline constexpr uint32_t kLinkSlot = kAdminSlot + 1;
inline constexpr uint32_t kClusterSlot = kLinkSlot + 1;
inline constexpr uint32_t kSaverSlot = kClusterSlot + 1;
inline constexpr uint32_t kFirstGuestSlot = kSaverSlot + 1;

// A guest is a thread of an application that has attached to the store. A slot's index will do as the identity.
constexpr bool is_guest_identity(uint64_t identity) { return identity % shm::kSlots >= kFirstGuestSlot; }

// What belongs to the thread in one slot. The next thread to take the slot frees all of it at once.
struct Peer {
  alignas(shm::kCacheLineBytes) shm::Lock lock;  // after every partition's in order
  uint64_t identity;                             // of the transaction that these belong to
  shm::Mailbox mailbox;
  mutable std::atomic<uint32_t> doorbell_rung;   // a guest sleeps on this word itself
  mutable std::atomic<uint64_t> loaded_version;  // the ServerState::version that its thread has taken up
  shm::Offset first_client;
  shm::Heap heap;  // mail, and the clients' records
  alignas(shm::kCacheLineBytes) scripting::PeerScripts scripts;
  alignas(shm::kCacheLineBytes) Statistics statistics;
};

struct ServerState {
  struct WorkerLoad {
    alignas(shm::kCacheLineBytes) uint64_t received;  // connections, since the server started
    uint64_t open;
    uint64_t migration_sockets;
    uint64_t client_bytes;  // in its connections' buffers
  };
  static constexpr shm::Offset kPublished = 1;

  // Raised, with no journal, by whoever changes something that threads keep a copy of, while it holds that thing's
  // lock. They then load all such things again.
  alignas(shm::kCacheLineBytes) mutable std::atomic<uint64_t> version;
  mutable std::atomic<uint64_t> prefix_version;  // the same, for the prefixes that clients track
  // Set when a server starts.
  uint64_t run_id[3];
  int64_t started_ms;
  uint64_t capacity_bytes;  // the most that keys may take, whatever maxmemory says
  int32_t supervisor_pid;
  uint32_t workers;

  scripting::SharedScripts scripts;
  alignas(shm::kCacheLineBytes) mutable std::atomic<uint64_t> last_client_id;
  mutable std::atomic<int64_t> tended_ms;  // when a server last did housekeeping; 0 until one has finished starting
  mutable std::atomic<uint64_t> deaths;    // of threads that still had clients, and so may have left notes
  SaveState saving;
  alignas(shm::kCacheLineBytes) LinkState link;
  WorkerLoad loads[kMostWorkers];  // each written by its worker, with no journal
  Usage usages[kMostWorkers];
  mutable std::atomic<uint64_t> statistics_epoch;  // raised to set every thread's counters to zero
  mutable std::atomic<uint64_t> peak_bytes;
  shm::Offset peers[shm::kSlots];  // made on first use and never moved; see Catalog::kPublished
};

// Made if need be. Runs its own transaction.
const ServerState& open_server_state(partition::Keyspace& keyspace);
// The peer for this thread's slot, emptied of its last owner's belongings. Runs its own transaction.
const Peer& claim_peer(partition::Keyspace& keyspace, const ServerState& state);
// Frees a peer's mail and clients, and hands it to a new owner, or with 0 to none.
void empty_peer(partition::Keyspace& keyspace, const ServerState& state, const Peer& peer, uint64_t identity);
// Null if the slot has never had one.
const Peer* find_peer(const shm::Journal& journal, const ServerState& state, uint32_t slot_index);
// In order of their locks. Includes those whose thread has gone.
std::vector<const Peer*> all_peers(const shm::Journal& journal, const ServerState& state);
// Takes the peer's lock.
shm::Arena arena_of(partition::Keyspace& keyspace, const Peer& peer);

// Whether the thread that had this identity still has its slot, as far as anyone has found out.
inline bool is_current(const shm::Journal& journal, uint64_t identity) {
  return shm::peek(journal.control().slots[identity % shm::kSlots].identity) == identity;
}

// A value of the system database, by name.
partition::Item system_item(partition::Keyspace& keyspace, std::string_view name);

// Inside a transaction. Loading also applies the memory limits to the store.
Settings load_settings(partition::Keyspace& keyspace, const ServerState& state);
void store_settings(partition::Keyspace& keyspace, const ServerState& state, const Settings& settings);

}  // namespace shmdis::compat

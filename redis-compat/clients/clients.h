// The table of connected clients, which any thread can read. Each peer has a list of its own clients.
#pragma once

#include <array>
#include <string>

#include "redis-compat/server_state.h"

namespace shmdis::compat {

struct ClientRecord {
  // Written by the client's own thread after each batch, with no lock or journal.
  struct Activity {
    int64_t last_active_ms;
    uint64_t input_bytes;
    uint64_t output_bytes;
    uint64_t commands;
    uint64_t unparsed_bytes;
    uint64_t spare_input_bytes;
    uint64_t queued_bytes;
    uint64_t unsent_bytes;
    uint64_t redirect_id;  // the client that gets its invalidations, or 0
    uint32_t modes;        // Session::modes
    uint32_t database;
    uint32_t queued_commands;
    uint32_t watched_keys;
    std::array<uint32_t, 3> subscriptions;  // by Topic
    uint16_t last_command;                  // its id plus one
    bool resp3;
    bool no_evict;
    bool tracks_prefixes;
    bool redirect_broken;
  };

  Activity activity;
  uint64_t id;
  int64_t connected_ms;
  int32_t descriptor;
  uint32_t killed;     // its thread has yet to close it, but for_each_client leaves it out
  shm::Offset labels;  // ClientLabels, each ending in a zero byte
  shm::Offset waiter;  // while it is blocked; see blocking.cpp
  shm::Offset next;
  shm::Offset previous;
};
static_assert(sizeof(ClientRecord) % 8 == 0);

struct ClientLabels {
  std::string address;
  std::string local_address;
  std::string name;
  std::string user = "default";
  std::string library_name;
  std::string library_version;
};

// Where to send mail for a client.
struct Address {
  uint64_t identity;  // of its thread
  uint64_t client_id;
};

// Each takes the locks of the peers that it reads or changes.
const ClientRecord& add_client(partition::Keyspace& keyspace, const Peer& peer, uint64_t id, int descriptor,
                               const ClientLabels& labels);
void remove_client(partition::Keyspace& keyspace, const Peer& peer, const ClientRecord& record);
void set_labels(partition::Keyspace& keyspace, const Peer& peer, const ClientRecord& record,
                const ClientLabels& labels);
void for_each_client(partition::Keyspace& keyspace, const ServerState& state,
                     FunctionRef<void(const Peer&, const ClientRecord&)> visit);

// The peer's lock must be held.
ClientLabels labels_of(const shm::Journal& journal, const ClientRecord& record);

}  // namespace shmdis::compat

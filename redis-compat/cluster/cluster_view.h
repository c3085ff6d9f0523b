// A host's place in its cluster, as its store has it. It changes only under the locks of all the partitions of database
// 0, so it holds still for a transaction that has any of them. cluster/mover.h explains how slots change hands.
#pragma once

#include "redis-compat/cluster/cluster_map.h"
#include "redis-compat/server_state.h"

namespace shmdis::compat {

class Engine;

// What a host knows that the map does not say.
struct Standing {
  std::string cluster_name;  // empty for a lone host
  std::string id;
  std::string store_id;
  bool confirmed = false;  // since its server started, it has made sure that it was not forgotten
  int64_t changed_ms = 0;
  std::string leaving_to;
  SlotSet leaving;                // clients are sent there for the keys of these slots that are not here
  SlotSet arrived;                // all their keys are here, though their hand-over has yet to be recorded
  std::vector<std::string> down;  // the members that do not answer
};

enum class SlotState : uint8_t {
  served,
  sealed,  // served, but about to leave, so it gives out no fencing tokens
  leaving,
  arriving,
  elsewhere,
};

struct ClusterView {
  ClusterView(Standing own_standing, ClusterMap own_map);

  [[nodiscard]] bool is_down(const Member& member) const;
  // Whether it was a member, and no longer is.
  [[nodiscard]] bool is_outcast() const { return self == kNobody && map.epoch != 0; }
  // Why this host serves no slot at all, or nothing.
  [[nodiscard]] std::string_view refusal() const;
  // The error that sends a client to a slot's owner, or to the host that it is leaving for.
  [[nodiscard]] std::string moved(uint32_t slot) const;
  [[nodiscard]] std::string ask(uint32_t slot) const;

  Standing standing;
  ClusterMap map;
  MemberIndex self;
  std::array<SlotState, kSlotCount> states;
};

// All of these run inside a transaction.

ClusterView load_cluster_view(partition::Keyspace& keyspace);
// When a server starts. Throws StoreError if the store belongs to a cluster that the settings do not name.
void begin_cluster_run(partition::Keyspace& keyspace, const Settings& settings);
// Sends away the clients that wait for, watch or cache keys of the slots that the change takes from this host.
void change_cluster_view(Engine& engine, FunctionRef<void(Standing&, ClusterMap&)> edit);
// Sends those clients after the keys of the leaving slots, all of which must have gone.
void release_leaving_slots(Engine& engine);
// Does nothing unless the map is newer than the store's.
void adopt_map(Engine& engine, const ClusterMap& map);

// Those in force on this host, which may have changes that the map does not have yet.
RatePolicies own_rate_policies(partition::Keyspace& keyspace);
// What holds up this host's agent, in words for the operator. Empty if nothing does.
partition::Item cluster_trouble(partition::Keyspace& keyspace);

}  // namespace shmdis::compat

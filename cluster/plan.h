// Changes to where slots should be. Each moves as few as it can, and changes nothing if it is made a second time. They
// throw std::runtime_error if no host is left to take slots.
#pragma once

#include "redis-compat/cluster/cluster_map.h"

namespace shmdis::cluster {

// Evens out the slots of the hosts that are not drained.
void plan_rebalance(compat::ClusterMap& map);
void plan_drain(compat::ClusterMap& map, compat::MemberIndex member);
// Removes a member. Its slots go to the others at once, without their keys.
void forget_member(compat::ClusterMap& map, compat::MemberIndex member);

}  // namespace shmdis::cluster

#include "cluster/plan.h"

#include <algorithm>
#include <stdexcept>

namespace shmdis::cluster {
namespace {

using compat::ClusterMap;
using compat::kNobody;
using compat::MemberIndex;
using compat::SlotPlace;

// Where a slot will be if no further move begins.
MemberIndex holder_of(const SlotPlace& place) { return place.next != kNobody ? place.next : place.owner; }

std::vector<size_t> count_goals(const ClusterMap& map) {
  std::vector<size_t> counts(map.members.size());
  for (const SlotPlace& place : map.slots) {
    if (place.goal != kNobody) ++counts[place.goal];
  }
  return counts;
}

// Those with the most slots come first.
std::vector<MemberIndex> takers_of(const ClusterMap& map) {
  const std::vector<size_t> counts = count_goals(map);
  std::vector<MemberIndex> takers;
  for (MemberIndex index = 0; index < static_cast<MemberIndex>(map.members.size()); ++index) {
    if (!map.members[index].drained) takers.push_back(index);
  }
  if (takers.empty()) throw std::runtime_error("no other host is there to take the slots");
  std::stable_sort(takers.begin(), takers.end(), [&](MemberIndex a, MemberIndex b) { return counts[a] > counts[b]; });
  return takers;
}

// Gives the slots that have no goal to the hosts that have fewest, in runs. One that a host has is left with it.
void share_out(ClusterMap& map) {
  const std::vector<MemberIndex> takers = takers_of(map);
  std::vector<size_t> counts = count_goals(map);
  std::vector<size_t> shares(counts.size());
  for (const SlotPlace& place : map.slots) {
    if (place.goal != kNobody) continue;
    const MemberIndex poorest = *std::min_element(takers.begin(), takers.end(),
                                                  [&](MemberIndex a, MemberIndex b) { return counts[a] < counts[b]; });
    ++counts[poorest];
    ++shares[poorest];
  }
  for (SlotPlace& place : map.slots) {
    if (place.goal == kNobody && shares[holder_of(place)] != 0) --shares[place.goal = holder_of(place)];
  }
  MemberIndex taker = 0;
  for (SlotPlace& place : map.slots) {
    if (place.goal != kNobody) continue;
    while (shares[taker] == 0) ++taker;
    --shares[place.goal = taker];
  }
}

}  // namespace

void plan_rebalance(ClusterMap& map) {
  std::vector<MemberIndex> takers = takers_of(map);
  if (const std::vector<size_t> counts = count_goals(map); counts[takers.front()] - counts[takers.back()] <= 1) return;
  for (SlotPlace& place : map.slots) place.goal = holder_of(place);
  takers = takers_of(map);
  std::vector<size_t> room(map.members.size());
  for (size_t rank = 0; rank < takers.size(); ++rank) {
    room[takers[rank]] = map.slots.size() / takers.size() + (rank < map.slots.size() % takers.size() ? 1 : 0);
  }
  for (SlotPlace& place : map.slots) {
    if (room[place.goal] != 0) {
      --room[place.goal];
    } else {
      place.goal = kNobody;
    }
  }
  share_out(map);
}

void plan_drain(ClusterMap& map, MemberIndex member) {
  map.members[member].drained = true;
  for (SlotPlace& place : map.slots) {
    if (place.goal != member) continue;
    place.goal = map.members[holder_of(place)].drained ? kNobody : holder_of(place);
  }
  share_out(map);
}

void forget_member(ClusterMap& map, MemberIndex member) {
  for (SlotPlace& place : map.slots) {
    if (place.next == member) place.next = kNobody;
    if (place.owner == member && place.next != kNobody) place.owner = std::exchange(place.next, kNobody);
  }
  plan_drain(map, member);
  for (SlotPlace& place : map.slots) {
    if (place.owner == member) place.owner = place.goal;
    for (MemberIndex* index : {&place.owner, &place.next, &place.goal}) {
      if (*index != kNobody && *index > member) --*index;
    }
  }
  map.forgotten.push_back(map.members[member].id);
  map.members.erase(map.members.begin() + member);
}

}  // namespace shmdis::cluster

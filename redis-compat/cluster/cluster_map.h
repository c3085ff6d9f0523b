// What the hosts of a cluster agree on. etcd holds it, as lines of text, and each store has a copy.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "partition/slot_walk.h"
#include "partition/values/rate_value.h"

namespace shmdis::compat {

using partition::kSlotCount;
using partition::SlotSet;

// An index of ClusterMap::members.
using MemberIndex = uint16_t;
inline constexpr MemberIndex kNobody = UINT16_MAX;
inline constexpr size_t kMostMembers = 1000;

struct Member {
  std::string id;
  std::string store_id;  // changes when the host has lost its store
  std::string host;      // empty for a lone host, whose clients know best how to reach it
  int port = 0;
  bool drained = false;  // so it is given no slots

  [[nodiscard]] std::string address() const { return host + ":" + std::to_string(port); }
};

struct SlotPlace {
  MemberIndex owner = 0;
  MemberIndex next = kNobody;  // the host that its keys are moving to. Only forgetting a host calls that off
  MemberIndex goal = 0;        // where the operator wants it

  [[nodiscard]] bool is_settled() const { return next == kNobody && goal == owner; }
  bool operator==(const SlotPlace&) const = default;
};

struct SlotRange {
  uint32_t first;
  uint32_t last;
  MemberIndex owner;
};

using RatePolicies = std::map<std::string, partition::RatePolicy>;

struct ClusterMap {
  uint64_t epoch = 0;  // rises with each change; 0 for a host that has yet to join
  std::string secret;  // by which the hosts know each other
  std::vector<Member> members;
  std::vector<SlotPlace> slots;  // all of them, or none if there are no members
  std::vector<std::string> forgotten;
  RatePolicies policies;

  [[nodiscard]] MemberIndex index_of(std::string_view id) const;
  [[nodiscard]] bool has_forgotten(std::string_view id) const;
  [[nodiscard]] std::vector<SlotRange> ranges() const;
  [[nodiscard]] SlotSet slots_where(FunctionRef<bool(const SlotPlace&)> test) const;
  // Those that it may have keys of.
  [[nodiscard]] SlotSet slots_on(MemberIndex member) const {
    return slots_where([&](const SlotPlace& place) { return place.owner == member || place.next == member; });
  }

  [[nodiscard]] std::string serialize() const;
  // Throws CommandError unless the text is a whole and consistent map.
  static ClusterMap parse(std::string_view text);
};

// Visits each name whose policy differs, with the new one, or null if it has gone.
void for_each_difference(const RatePolicies& before, const RatePolicies& after,
                         FunctionRef<void(const std::string&, const partition::RatePolicy*)> visit);

// Forty random hexadecimal digits.
std::string random_id();
bool is_id(std::string_view text);

}  // namespace shmdis::compat

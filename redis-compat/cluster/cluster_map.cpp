#include "redis-compat/cluster/cluster_map.h"

#include "redis-compat/call.h"
#include "redis-compat/config/text_file.h"
#include "redis-compat/limits/rate_policies.h"
#include "resp/words.h"

namespace shmdis::compat {
namespace {

constexpr std::string_view kMalformed = "ERR the cluster's map is malformed";

void read_line(ClusterMap& map, const std::vector<std::string>& words) {
  const auto is = [&](std::string_view kind, size_t fields) { return words.size() == fields + 1 && words[0] == kind; };
  const auto number = [&](size_t index, int64_t least, int64_t most = INT64_MAX) {
    return to_integer_in(words[index], least, most, kMalformed);
  };
  const auto member = [&](size_t index) {
    return static_cast<MemberIndex>(number(index, 0, static_cast<int64_t>(map.members.size()) - 1));
  };
  if (is("cluster", 2)) {
    map.epoch = static_cast<uint64_t>(number(1, 0, INT64_MAX / 2));
    map.secret = words[2];
  } else if (is("host", 5) && is_id(words[1]) && map.index_of(words[1]) == kNobody &&
             map.members.size() < kMostMembers) {
    map.members.push_back({words[1], words[2], words[3], static_cast<int>(number(4, 0, 65535)), number(5, 0, 1) != 0});
  } else if (is("slots", 5) && number(1, 0) == static_cast<int64_t>(map.slots.size()) && words[3] != words[4]) {
    const int64_t last = number(2, number(1, 0), kSlotCount - 1);
    map.slots.resize(static_cast<size_t>(last) + 1, {member(3), words[4] == "-" ? kNobody : member(4), member(5)});
  } else if (is("forgotten", 1)) {
    map.forgotten.push_back(words[1]);
  } else if (is("policy", 5)) {
    map.policies[words[1]] = make_rate_policy(words[2], number(3, 0), number(4, 0), number(5, 0));
  } else {
    fail(kMalformed);
  }
}

}  // namespace

MemberIndex ClusterMap::index_of(std::string_view id) const {
  const auto found = std::find_if(members.begin(), members.end(), [&](const Member& each) { return each.id == id; });
  return found == members.end() ? kNobody : static_cast<MemberIndex>(found - members.begin());
}

bool ClusterMap::has_forgotten(std::string_view id) const {
  return std::find(forgotten.begin(), forgotten.end(), id) != forgotten.end();
}

std::vector<SlotRange> ClusterMap::ranges() const {
  std::vector<SlotRange> ranges;
  for (uint32_t slot = 0; slot < slots.size(); ++slot) {
    if (ranges.empty() || ranges.back().owner != slots[slot].owner) ranges.push_back({slot, slot, slots[slot].owner});
    ranges.back().last = slot;
  }
  return ranges;
}

SlotSet ClusterMap::slots_where(FunctionRef<bool(const SlotPlace&)> test) const {
  SlotSet found;
  for (size_t slot = 0; slot < slots.size(); ++slot) found[slot] = test(slots[slot]);
  return found;
}

std::string ClusterMap::serialize() const {
  using resp::quote_word;
  std::string text = fmt::format("cluster {} {}\n", epoch, quote_word(secret));
  for (const Member& member : members) {
    text += fmt::format("host {} {} {} {} {:d}\n", member.id, quote_word(member.store_id), quote_word(member.host),
                        member.port, member.drained);
  }
  for (size_t first = 0, last = 0; first < slots.size(); first = ++last) {
    const SlotPlace& place = slots[first];
    while (last + 1 < slots.size() && slots[last + 1] == place) ++last;
    text += fmt::format("slots {} {} {} {} {}\n", first, last, place.owner,
                        place.next == kNobody ? "-" : std::to_string(place.next), place.goal);
  }
  for (const std::string& id : forgotten) text += fmt::format("forgotten {}\n", quote_word(id));
  for (const auto& [name, policy] : policies) {
    text += fmt::format("policy {} {} {} {} {}\n", quote_word(name), algorithm_name(policy), policy.limit,
                        policy.period_ms, policy.burst);
  }
  return text;
}

ClusterMap ClusterMap::parse(std::string_view text) {
  ClusterMap map;
  while (!text.empty()) read_line(map, resp::split_words(take_line(text)).value_or(std::vector<std::string>()));
  if (map.slots.size() != (map.members.empty() && map.epoch == 0 ? 0 : kSlotCount)) fail(kMalformed);
  return map;
}

void for_each_difference(const RatePolicies& before, const RatePolicies& after,
                         FunctionRef<void(const std::string&, const RatePolicy*)> visit) {
  const auto fields = [](const RatePolicy& of) { return std::tie(of.algorithm, of.limit, of.period_ms, of.burst); };
  for (const auto& [name, policy] : before) {
    if (!after.contains(name)) visit(name, nullptr);
  }
  for (const auto& [name, policy] : after) {
    const auto old = before.find(name);
    if (old == before.end() || fields(old->second) != fields(policy)) visit(name, &policy);
  }
}

std::string random_id() {
  return fmt::format("{:016x}{:016x}{:08x}", shm::random_seed(), shm::random_seed(), shm::random_seed() >> 32);
}

bool is_id(std::string_view text) {
  return text.size() == 40 && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

}  // namespace shmdis::compat

#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace shmdis::partition {

// Which keys give way when memory is full: any key or only those with a deadline ("volatile"), chosen as the least
// recently used, least frequently used, least recently modified, soonest to expire, or at random.
enum class Policy : uint8_t {
  noeviction,
  allkeys_lru,
  allkeys_lfu,
  allkeys_random,
  allkeys_lrm,
  volatile_lru,
  volatile_lfu,
  volatile_random,
  volatile_ttl,
  volatile_lrm,
};

inline constexpr std::array<std::string_view, 10> kPolicyNames = {
    "noeviction",   "allkeys-lru",  "allkeys-lfu",     "allkeys-random", "allkeys-lrm",
    "volatile-lru", "volatile-lfu", "volatile-random", "volatile-ttl",   "volatile-lrm",
};

constexpr std::string_view policy_name(Policy policy) { return kPolicyNames[static_cast<size_t>(policy)]; }

// `name` is in lower case.
constexpr std::optional<Policy> parse_policy(std::string_view name) {
  for (size_t i = 0; i < kPolicyNames.size(); ++i) {
    if (kPolicyNames[i] == name) return static_cast<Policy>(i);
  }
  return std::nullopt;
}

}  // namespace shmdis::partition

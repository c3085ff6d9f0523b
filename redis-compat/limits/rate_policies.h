// Named rate limits. They are one hash of the system database, so nothing evicts or flushes them.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "partition/values/rate_value.h"
#include "redis-compat/server_state.h"

namespace shmdis::compat {

using partition::RatePolicy;

// In lower case.
std::string_view algorithm_name(const RatePolicy& policy);
// The algorithm may be in any letter case, and a burst of 0 is the default. Fails, naming what is wrong.
RatePolicy make_rate_policy(std::string_view algorithm, int64_t limit, int64_t period_ms, int64_t burst);

// These run inside a transaction.
std::optional<RatePolicy> find_rate_policy(partition::Keyspace& keyspace, std::string_view name);
// In order of their names.
std::vector<std::pair<std::string, RatePolicy>> all_rate_policies(partition::Keyspace& keyspace);
// Fails if the name is unfit, or there are too many.
void store_rate_policy(partition::Keyspace& keyspace, std::string_view name, const RatePolicy& policy);
bool remove_rate_policy(partition::Keyspace& keyspace, std::string_view name);
void remove_all_rate_policies(partition::Keyspace& keyspace);

// One thread's copies of the policies that it has used.
class RatePolicyCache {
 public:
  // Takes a lock only on a name's first use since ServerState::version rose. Null if there is no such policy.
  const RatePolicy* find(partition::Keyspace& keyspace, const ServerState& state, std::string_view name);
  // For a thread whose own change was undone.
  void forget() { policies_.clear(); }

 private:
  struct Hash : std::hash<std::string_view> {
    using is_transparent = void;  // NOLINT(readability-identifier-naming): the standard's name
  };

  std::unordered_map<std::string, RatePolicy, Hash, std::equal_to<>> policies_;
  uint64_t version_ = 0;
};

}  // namespace shmdis::compat

#include "redis-compat/limits/rate_policies.h"

#include "partition/values/hash_value.h"
#include "redis-compat/limits/range.h"
#include "redis-compat/table/command.h"

namespace shmdis::compat {
namespace {

using partition::HashValue;
using partition::Item;

constexpr std::string_view kItemName = "rate-policies";
constexpr std::array<std::string_view, 4> kAlgorithmNames = {"fixed", "sliding", "token", "leaky"};
// A snapshot copies them all while it holds every lock.
constexpr size_t kMostPolicies = 10'000;

void announce_change(partition::Keyspace& keyspace) {
  ++keyspace.transaction().at<ServerState>(keyspace.catalog().server).version;
  ++keyspace.catalog().unkeyed_changes;
}

}  // namespace

std::string_view algorithm_name(const RatePolicy& policy) {
  return kAlgorithmNames[static_cast<size_t>(policy.algorithm)];
}

RatePolicy make_rate_policy(std::string_view algorithm, int64_t limit, int64_t period_ms, int64_t burst) {
  const auto* found =
      std::ranges::find_if(kAlgorithmNames, [&](std::string_view name) { return is_word(algorithm, name); });
  if (found == kAlgorithmNames.end()) fail("ERR algorithm must be FIXED, SLIDING, TOKEN or LEAKY");
  RatePolicy policy{static_cast<partition::RateAlgorithm>(found - kAlgorithmNames.begin()),
                    in_range("limit", limit, 1, RatePolicy::kMostAmount),
                    in_range("period_ms", period_ms, 1, RatePolicy::kMostPeriodMs),
                    in_range("burst", burst, 0, RatePolicy::kMostAmount)};
  if (!policy.is_bucket() && burst != 0) fail("ERR burst applies only to TOKEN and LEAKY");
  if (policy.is_bucket() && burst == 0) policy.burst = limit;
  return policy;
}

std::optional<RatePolicy> find_rate_policy(partition::Keyspace& keyspace, std::string_view name) {
  Item item = system_item(keyspace, kItemName);
  const HashValue policies(item);
  const auto found = policies.find(name);
  return found ? std::optional(load<RatePolicy>(found->value.data())) : std::nullopt;
}

std::vector<std::pair<std::string, RatePolicy>> all_rate_policies(partition::Keyspace& keyspace) {
  Item item = system_item(keyspace, kItemName);
  std::vector<std::pair<std::string, RatePolicy>> policies;
  HashValue(item).for_each([&](const partition::Element& field) {
    policies.emplace_back(field.name, load<RatePolicy>(field.value.data()));
  });
  std::sort(policies.begin(), policies.end(), [](const auto& a, const auto& b) { return a.first < b.first; });
  return policies;
}

void store_rate_policy(partition::Keyspace& keyspace, std::string_view name, const RatePolicy& policy) {
  if (name.empty() || name.size() > partition::kMostNameBytes) {
    fail("ERR a policy's name must have between 1 and {} bytes", partition::kMostNameBytes);
  }
  Item item = system_item(keyspace, kItemName);
  HashValue policies(item);
  policies.set({name, bytes_of(policy)});
  if (policies.size() > kMostPolicies) fail("ERR there may be at most {} rate policies", kMostPolicies);
  announce_change(keyspace);
}

bool remove_rate_policy(partition::Keyspace& keyspace, std::string_view name) {
  Item item = system_item(keyspace, kItemName);
  if (!HashValue(item).erase(name)) return false;
  announce_change(keyspace);
  return true;
}

void remove_all_rate_policies(partition::Keyspace& keyspace) {
  system_item(keyspace, kItemName).remove();
  announce_change(keyspace);
}

const RatePolicy* RatePolicyCache::find(partition::Keyspace& keyspace, const ServerState& state,
                                        std::string_view name) {
  if (const uint64_t version = state.version.load(std::memory_order_acquire); version != version_) {
    forget();
    version_ = version;
  }
  if (const auto copy = policies_.find(name); copy != policies_.end()) return &copy->second;
  const std::optional<RatePolicy> policy = find_rate_policy(keyspace, name);
  return policy ? &policies_.emplace(name, *policy).first->second : nullptr;
}

}  // namespace shmdis::compat

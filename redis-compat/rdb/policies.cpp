#include "redis-compat/rdb/policies.h"

#include "redis-compat/error.h"
#include "redis-compat/limits/rate_policies.h"

namespace shmdis::rdb {

void save_rate_policies(partition::Keyspace& keyspace, Writer& writer) {
  for (const auto& [name, policy] : compat::all_rate_policies(keyspace)) {
    writer.string(name);
    writer.string(compat::algorithm_name(policy));
    for (const int64_t number : {policy.limit, policy.period_ms, policy.burst}) writer.length(number);
  }
}

void load_rate_policies(partition::Keyspace& keyspace, Reader& reader) {
  while (!reader.at_end()) {
    const std::string name = reader.string();
    const std::string algorithm = reader.string();
    const auto limit = static_cast<int64_t>(reader.length());
    const auto period_ms = static_cast<int64_t>(reader.length());
    const auto burst = static_cast<int64_t>(reader.length());
    try {
      compat::store_rate_policy(keyspace, name, compat::make_rate_policy(algorithm, limit, period_ms, burst));
    } catch (const compat::CommandError&) {
      damaged("a rate policy is malformed");
    }
  }
}

}  // namespace shmdis::rdb

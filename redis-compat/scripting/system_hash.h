#pragma once

#include "partition/values/hash_value.h"
#include "redis-compat/server_state.h"

namespace shmdis::compat::scripting {

// A hash of the system database, locked for the rest of the transaction.
class SystemHash : public partition::HashValue {
 public:
  SystemHash(partition::Keyspace& keyspace, std::string_view name)
      : HashValue(item_), item_(system_item(keyspace, name)) {}
  SystemHash(const SystemHash&) = delete;
  SystemHash& operator=(const SystemHash&) = delete;

  void clear() {
    if (item_) item_.remove();
  }
  // Changes a counter that this hash's lock guards.
  void adjust(const uint64_t& counter, int64_t change) const {
    item_.keyspace().transaction().set(counter, counter + static_cast<uint64_t>(change));
  }

 private:
  partition::Item item_;
};

}  // namespace shmdis::compat::scripting

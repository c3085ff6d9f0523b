#pragma once

#include <string>

#include "redis-compat/clients/notes.h"

namespace shmdis::compat {

// Names that clients have signed up for, such as channels. Each registry is the notes of one partition of the system
// database, so it can be listed, and a change to it is part of a transaction.
class Registry {
 public:
  enum class Kind : uint8_t { channels, patterns, shard_channels, trackers, monitors };

  Registry(partition::Keyspace& keyspace, Kind kind);

  // Needs no lock.
  [[nodiscard]] bool empty() const { return shm::peek(partition_.has_notes) == 0; }
  [[nodiscard]] size_t size() const { return partition_.notes.table.size(); }
  // A word of the store that is zero exactly while it is empty.
  [[nodiscard]] const uint32_t& occupied() const { return partition_.has_notes; }

  void add(std::string_view name, const Address& client);
  void remove(std::string_view name, const Address& client);
  // Replaces `clients` with those that signed up for the name, leaving out any whose thread has gone.
  void find(std::string_view name, std::vector<Address>& clients);
  // The visitor may call `find`, but not change the registry.
  void for_each_name(FunctionRef<void(std::string_view)> visit);

 private:
  Notes notes(std::string_view name);

  partition::Keyspace& keyspace_;
  const partition::Partition& partition_;
  std::string key_;  // the hash tag that leads to the partition, then a name
};

}  // namespace shmdis::compat

// Keys on their way from one host to another, which arrive exactly once; see cluster/mover.h. Each function runs inside
// a transaction.
#pragma once

#include <span>
#include <string>

#include "partition/keyspace.h"

namespace shmdis::compat {

class Engine;

// So that a shipment keeps a partition for under a millisecond at each end.
inline constexpr size_t kMostShippedKeys = 1024;

// The source's record of its one shipment at a time. It holds the system database's lock, and lasts for one command.
class PendingShipment {
 public:
  explicit PendingShipment(partition::Keyspace& keyspace);

  // False once it has been settled.
  explicit operator bool() const { return head_.key_count != 0; }
  [[nodiscard]] uint64_t number() const { return head_.number; }
  [[nodiscard]] int64_t packed_ms() const { return head_.packed_ms; }
  [[nodiscard]] bool may_have(const partition::Key& key) const;
  [[nodiscard]] std::vector<std::string> names() const;

  // Makes the record that of the next shipment.
  void replace(std::span<const partition::Key> keys);

 private:
  // The keys' digests follow, sorted, and then their names.
  struct Head {
    uint64_t number;
    int64_t packed_ms;
    uint64_t key_count;
  };

  partition::Item item_;
  Head head_{};
};

struct Shipment {
  uint64_t number;
  size_t names_taken;  // from the back of those offered
  size_t key_count;    // which leaves out those that have gone. If 0, there is nothing to send or settle
  std::string payload;
};

// At the source. The keys stay, but cannot change until the shipment is settled.
Shipment pack_shipment(Engine& engine, std::span<const std::string> names);
// Removes the keys if they have landed. Does nothing if the shipment is no longer the pending one.
void settle_shipment(Engine& engine, uint64_t number, bool landed);
void abandon_shipment(partition::Keyspace& keyspace);

// At the target. The first word of a shipment decides whether it lands, which it does not if that comes with no
// payload. Returns that decision. Fails if the payload is damaged, or has a key that `expects` refuses.
bool receive_shipment(Engine& engine, std::string_view source_store_id, uint64_t number, std::string_view payload,
                      FunctionRef<bool(uint32_t slot)> expects);

}  // namespace shmdis::compat

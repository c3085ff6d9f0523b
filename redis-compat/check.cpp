#include "redis-compat/check.h"

#include "partition/audit.h"
#include "redis-compat/clients/clients.h"

namespace shmdis::compat {
namespace {

void audit_peer(shm::Audit& audit, partition::Keyspace& keyspace, const Peer& peer) {
  const shm::Transaction& transaction = keyspace.transaction();
  audit.add_heap(peer.heap, keyspace.catalog().system.budget);
  const auto claim = [&](shm::Offset block) { audit.claim(peer.heap, block); };
  peer.mailbox.for_each_block(transaction, claim);
  for (shm::Offset offset = peer.first_client, previous = 0; offset != 0;) {
    claim(offset);
    const auto& record = transaction.at<ClientRecord>(offset);
    shm::Audit::require(record.previous == previous, "a list of clients is broken");
    claim(record.labels);
    if (record.waiter != 0) claim(record.waiter);
    previous = std::exchange(offset, record.next);
  }
}

}  // namespace

CheckReport check_store(const shm::Segment& segment) {
  const auto transaction = shm::Transaction::claim_any(segment, kFirstGuestSlot);
  transaction->set_patience(std::chrono::seconds(30));
  const shm::Control& control = segment.control();
  for (uint32_t index = 0; index < std::min(control.slots_seen, shm::kSlots); ++index) transaction->recover(index);

  const partition::Catalog* catalog = partition::find_catalog(*transaction);
  transaction->commit();
  if (catalog == nullptr) {
    transaction->lock(control.pool.lock);
    shm::Audit(*transaction).finish();
    return {};
  }
  partition::Keyspace keyspace(*transaction, *catalog);
  partition::lock_everything(keyspace);
  const ServerState* state = catalog->server == 0 ? nullptr : &transaction->at<ServerState>(catalog->server);
  std::vector<const Peer*> peers;
  for (const shm::Offset offset : state == nullptr ? std::span<const shm::Offset>() : state->peers) {
    if (offset != 0) peers.push_back(&transaction->at<Peer>(offset & ~ServerState::kPublished));
  }
  for (const Peer* peer : peers) transaction->lock(peer->lock);
  transaction->lock(control.pool.lock);

  shm::Audit audit(*transaction);
  const uint64_t keys = partition::audit_keyspace(audit, keyspace);
  if (state != nullptr) audit.claim(control.root_heap, catalog->server);
  for (const Peer* peer : peers) {
    audit.claim(control.root_heap, transaction->offset_of(peer));
    audit_peer(audit, keyspace, *peer);
  }
  audit.finish();
  return {keys, audit.blocks()};
}

}  // namespace shmdis::compat

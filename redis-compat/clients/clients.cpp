#include "redis-compat/clients/clients.h"

#include "redis-compat/error.h"

namespace shmdis::compat {
namespace {

constexpr std::array kLabelFields = {&ClientLabels::address,      &ClientLabels::local_address,
                                     &ClientLabels::name,         &ClientLabels::user,
                                     &ClientLabels::library_name, &ClientLabels::library_version};

}  // namespace

const ClientRecord& add_client(partition::Keyspace& keyspace, const Peer& peer, uint64_t id, int descriptor,
                               const ClientLabels& labels) {
  shm::Transaction& transaction = keyspace.transaction();
  auto& record = arena_of(keyspace, peer).create<ClientRecord>();
  record.activity.last_active_ms = record.connected_ms = keyspace.now_ms();
  record.id = id;
  record.descriptor = descriptor;
  record.next = peer.first_client;
  const shm::Offset offset = transaction.offset_of(&record);
  if (record.next != 0) transaction.set(transaction.at<ClientRecord>(record.next).previous, offset);
  transaction.set(peer.first_client, offset);
  set_labels(keyspace, peer, record, labels);
  return record;
}

void remove_client(partition::Keyspace& keyspace, const Peer& peer, const ClientRecord& record) {
  shm::Transaction& transaction = keyspace.transaction();
  const shm::Arena arena = arena_of(keyspace, peer);
  transaction.set(record.previous != 0 ? transaction.at<ClientRecord>(record.previous).next : peer.first_client,
                  record.next);
  if (record.next != 0) transaction.set(transaction.at<ClientRecord>(record.next).previous, record.previous);
  arena.free(record.labels);
  arena.free(transaction.offset_of(&record));
}

void set_labels(partition::Keyspace& keyspace, const Peer& peer, const ClientRecord& record,
                const ClientLabels& labels) {
  std::string text;
  for (const auto field : kLabelFields) text.append(excerpt(labels.*field)).push_back('\0');
  shm::Transaction& transaction = keyspace.transaction();
  const shm::Arena arena = arena_of(keyspace, peer);
  if (record.labels != 0) arena.free(record.labels);
  transaction.set(record.labels, arena.allocate(text.size()));
  copy_bytes(transaction.fresh<char>(record.labels), text);
}

void for_each_client(partition::Keyspace& keyspace, const ServerState& state,
                     FunctionRef<void(const Peer&, const ClientRecord&)> visit) {
  shm::Transaction& transaction = keyspace.transaction();
  for (const Peer* peer : all_peers(transaction, state)) {
    transaction.lock(peer->lock);
    if (!is_current(transaction, peer->identity)) continue;
    for (shm::Offset offset = peer->first_client; offset != 0; offset = transaction.at<ClientRecord>(offset).next) {
      if (const auto& record = transaction.at<ClientRecord>(offset); record.killed == 0) visit(*peer, record);
    }
  }
}

ClientLabels labels_of(const shm::Journal& journal, const ClientRecord& record) {
  ClientLabels labels;
  const char* text = &journal.at<char>(record.labels);
  for (const auto field : kLabelFields) text += (labels.*field = text).size() + 1;
  return labels;
}

}  // namespace shmdis::compat

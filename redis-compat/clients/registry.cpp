#include "redis-compat/clients/registry.h"

namespace shmdis::compat {
namespace {

constexpr size_t kTagBytes = 3;

std::string tag_for(const partition::Database& system, Registry::Kind kind) {
  static const std::string letters = [&] {
    std::string found(system.partition_count, '\0');
    for (char letter = 'A'; letter <= 'z'; ++letter) found[partition::slot_of({&letter, 1}) % found.size()] = letter;
    return found;
  }();
  return {'{', letters[static_cast<size_t>(kind)], '}'};
}

Note note_for(const Address& client) { return {client.identity, client.client_id, Note::Kind::subscriber}; }

}  // namespace

Registry::Registry(partition::Keyspace& keyspace, Kind kind)
    : keyspace_(keyspace),
      partition_(keyspace.system().partitions[static_cast<size_t>(kind)]),
      key_(tag_for(keyspace.system(), kind)) {}

Notes Registry::notes(std::string_view name) {
  key_.resize(kTagBytes);
  key_ += name;
  return {keyspace_, keyspace_.system(), keyspace_.key(key_)};
}

void Registry::add(std::string_view name, const Address& client) { notes(name).add(note_for(client)); }

void Registry::remove(std::string_view name, const Address& client) { notes(name).remove(note_for(client)); }

void Registry::find(std::string_view name, std::vector<Address>& clients) {
  clients.clear();
  if (empty()) return;
  const Notes found = notes(name);
  for (size_t index = 0, count = found.size(); index < count; ++index) {
    const Note note = found[index];
    if (is_current(keyspace_.transaction(), note.identity)) clients.push_back({note.identity, note.who});
  }
}

void Registry::for_each_name(FunctionRef<void(std::string_view)> visit) {
  if (empty()) return;
  keyspace_.lock(partition_);
  partition_.notes.table.for_each(keyspace_.base(),
                                  [&](shm::Offset entry) { visit(keyspace_.entry_at(entry).key().substr(kTagBytes)); });
}

}  // namespace shmdis::compat

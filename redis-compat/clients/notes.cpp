#include "redis-compat/clients/notes.h"

namespace shmdis::compat {

using partition::kNoDeadline;
using partition::Type;

void Notes::look() {
  bytes_ = item_.value();
  if (size() != 0 && (*this)[0].kind == Note::Kind::gap) bytes_.remove_prefix((*this)[0].who * sizeof(Note));
}

size_t Notes::index_of(const Note& note) const {
  const size_t count = size();
  size_t index = 0;
  while (index < count && (*this)[index] != note) ++index;
  return index;
}

bool Notes::has_tracker() const {
  size_t index = size();
  while (index > 0 && (*this)[index - 1].kind != Note::Kind::tracker) --index;
  return index > 0;
}

// Call it before adding, or after removing.
void Notes::count_trackers(int64_t notes) const {
  shm::Transaction& transaction = item_.keyspace().transaction();
  transaction.edit(item_.partition().tracking_notes) += notes;
  if (!has_tracker()) transaction.edit(item_.partition().tracked_keys) += notes > 0 ? 1 : -1;
}

void Notes::hand_over_counts(const partition::Partition& partition) const {
  uint64_t trackers = 0;
  for (size_t index = 0; index < size(); ++index) trackers += (*this)[index].kind == Note::Kind::tracker ? 1 : 0;
  if (trackers == 0) return;
  shm::Transaction& transaction = item_.keyspace().transaction();
  transaction.edit(item_.partition().tracking_notes) -= trackers;
  --transaction.edit(item_.partition().tracked_keys);
  transaction.edit(partition.tracking_notes) += trackers;
  ++transaction.edit(partition.tracked_keys);
}

void Notes::add(const Note& note) {
  if (note.kind == Note::Kind::tracker) count_trackers(1);
  item_ ? store(item_.splice(item_.value().size(), 0, sizeof note), note)
        : item_.assign(Type::string, bytes_of(note), kNoDeadline);
  look();
}

bool Notes::remove(const Note& note) {
  const size_t index = index_of(note);
  if (index == size()) return false;
  const size_t gap_bytes = item_.value().size() - bytes_.size();
  if (size() == 1) {
    item_.remove();
  } else if (index >= size() / 2) {
    item_.splice(gap_bytes + index * sizeof note, sizeof note, 0);
  } else {
    char* front = item_.overwrite(gap_bytes, (index + 1) * sizeof note);
    std::memmove(front + sizeof note, front, index * sizeof note);
    if (gap_bytes + 2 * sizeof note >= bytes_.size()) {
      item_.splice(0, gap_bytes + sizeof note, 0);
    } else {
      store(item_.overwrite(0, sizeof note), Note{0, gap_bytes / sizeof note + 1, Note::Kind::gap});
    }
  }
  look();
  return true;
}

void Notes::remove_if(FunctionRef<bool(const Note&)> unwanted) {
  const size_t count = size();
  size_t first = 0;
  while (first < count && !unwanted((*this)[first])) ++first;
  if (first == count) return;
  std::string kept(bytes_.substr(0, first * sizeof(Note)));
  int64_t trackers = 0;
  for (size_t index = first; index < count; ++index) {
    if (const Note note = (*this)[index]; index > first && !unwanted(note)) {
      kept += bytes_of(note);
    } else if (note.kind == Note::Kind::tracker) {
      ++trackers;
    }
  }
  kept.empty() ? item_.remove() : item_.assign(Type::string, kept, kNoDeadline);
  look();
  if (trackers > 0) count_trackers(-trackers);
}

bool NoteSweeper::step(partition::Keyspace& keyspace) {
  constexpr size_t kKeysAtOnce = 64;
  std::vector<const partition::Database*> databases = keyspace.databases();
  databases.insert(databases.begin(), &keyspace.system());
  size_t index = 0;
  for (const partition::Database* database : databases) {
    for (const partition::Partition& partition : *database) {
      if (index++ < partitions_done_ || shm::peek(partition.has_notes) == 0) continue;
      uint64_t next = 0;
      keyspace.transaction().run([&] {
        keyspace.lock(partition);
        std::vector<shm::Offset> entries;
        next = partition.notes.table.scan(keyspace.base(), index - 1 == partitions_done_ ? position_ : 0, kKeysAtOnce,
                                          keyspace.hasher(), [&](shm::Offset entry) { entries.push_back(entry); });
        for (const shm::Offset entry : entries) {
          Notes(keyspace.item_at(*database, partition, partition.notes, entry)).remove_if([&](const Note& note) {
            return !is_current(keyspace.transaction(), note.identity);
          });
        }
      });
      position_ = next % shm::Table::kEnd;
      partitions_done_ = position_ == 0 ? index : index - 1;
      return true;
    }
  }
  partitions_done_ = SIZE_MAX;
  return false;
}

}  // namespace shmdis::compat

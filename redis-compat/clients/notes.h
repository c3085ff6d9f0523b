// Notes say who is interested in a key or a channel. They live in its partition, under its lock, so whoever changes the
// key sees exactly those who were interested at that instant, whichever process serves them.
#pragma once

#include "redis-compat/clients/clients.h"

namespace shmdis::compat {

struct Note {
  enum class Kind : uint8_t { watcher, waiter, subscriber, tracker, migration, gap };

  uint64_t identity;  // of the thread that wrote it; see is_current
  uint64_t who : 48;  // a WatchedKey's token, the offset of a waiter's ClientRecord, or a client's id
  Kind kind : 8;
  uint8_t detail;  // for a waiter, what it waits for

  bool operator==(const Note&) const = default;
};
static_assert(sizeof(Note) == 16);

// The notes on one key, oldest first. Takes the partition's lock, and borrows the key's name.
//
// Waiters leave from the front of what may be a long queue, so removal there moves nothing but leaves a gap. The first
// place of a gap holds a note of that kind, whose `who` is the number of places.
class Notes {
 public:
  Notes(partition::Keyspace& keyspace, const partition::Database& database, const partition::Key& key)
      : Notes(keyspace.notes(database, key)) {}
  explicit Notes(const partition::Item& item) : item_(item) { look(); }

  [[nodiscard]] size_t size() const { return bytes_.size() / sizeof(Note); }
  [[nodiscard]] Note operator[](size_t index) const { return load<Note>(bytes_.data() + index * sizeof(Note)); }
  [[nodiscard]] bool contains(const Note& note) const { return index_of(note) < size(); }

  void add(const Note& note);
  // Whether it was there. Not for a tracker's.
  bool remove(const Note& note);
  void remove_if(FunctionRef<bool(const Note&)> unwanted);
  // Call it before they move to another partition.
  void hand_over_counts(const partition::Partition& partition) const;

 private:
  // Call it after each change.
  void look();
  [[nodiscard]] size_t index_of(const Note& note) const;
  [[nodiscard]] bool has_tracker() const;
  void count_trackers(int64_t notes) const;

  partition::Item item_;
  std::string_view bytes_;  // after any gap
};

// Removes, a little at a time, the notes of threads that have gone.
class NoteSweeper {
 public:
  // One step, as a transaction of its own. False once every partition has been swept.
  bool step(partition::Keyspace& keyspace);

 private:
  size_t partitions_done_ = 0;
  uint64_t position_ = 0;
};

}  // namespace shmdis::compat

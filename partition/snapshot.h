// A snapshot gives every key as it was at one instant, while others go on writing. Shared memory cannot be forked, so
// the copy on write is made by hand, a key at a time.
//
// Under all the locks, the walker gives each partition a cursor into its table. It then moves each cursor on in short
// steps, copying out the keys that it passes. Behind a cursor, writers are free. Ahead of it, a writer that is about to
// change a key first copies it into the partition's `preserved` space, in the same transaction. It also marks the
// entry, as it does any that it creates there, so that the walker passes over it; passing clears the mark.
//
// The walker empties the preserved spaces as it goes. If one is full, or the value is large, the writer gets
// shm::Busy instead, and the walker takes that key next. So a large value cannot change until it has been taken, and
// the walker reads it with no lock. Flushing or swapping a database waits until the walker has finished with it.
//
// If the walker dies, writers find out and stop preserving. Its marks stay until the next snapshot clears them.
#pragma once

#include "partition/keyspace.h"

namespace shmdis::partition {

// One at a time in a store. Runs its own transactions.
class Snapshot {
 public:
  // Thrown if somebody has called cancel_snapshot.
  struct Cancelled {};
  // Runs with no lock held. It may read the item's entry and value, and nothing else of the store.
  using Visitor = FunctionRef<void(const Item&)>;

  // Fixes the instant, at which `while_locked` runs. Throws shm::Busy if one lock is kept for longer than `patience`.
  Snapshot(Keyspace& keyspace, std::chrono::milliseconds patience, FunctionRef<void()> while_locked);
  Snapshot(const Snapshot&) = delete;
  Snapshot& operator=(const Snapshot&) = delete;
  // Releases the writers, if the walk did not finish.
  ~Snapshot();

  [[nodiscard]] int64_t time_ms() const { return state_.time_ms; }
  // Visits a few more keys, mostly a database at a time. False once each that had not expired has been visited once.
  bool step(Visitor visit);

 private:
  struct Place {
    const Database* database;
    const Partition* partition;
  };

  void begin(FunctionRef<void()> while_locked);
  void transact(FunctionRef<void()> work);
  void advance(const Place& place, Visitor visit);
  void take(const Place& place, uint64_t digest, Visitor visit);
  void drain(const Place& place, Visitor visit);
  void copy_out(const Entry& entry);
  void for_each_copy(FunctionRef<void(const Entry&)> visit) const;
  void visit_copies(const Place& place, Visitor visit);
  void release(const Partition& partition);

  Keyspace& keyspace_;
  shm::Transaction& transaction_;
  const SnapshotState& state_;
  std::chrono::milliseconds patience_;
  std::vector<Place> unfinished_;
  size_t turn_ = 0;
  uint64_t calls_answered_ = 0;
  std::vector<char> copies_;  // of entries
  std::vector<const Entry*> marked_;
  std::vector<uint64_t> large_;
};

// Before a key changes, and after its entry is written. They do nothing in a partition that is in no snapshot.
void preserve_for_snapshot(const Item& item);
void mark_for_snapshot(const Item& item);
// Throws shm::Busy while a snapshot needs this locked partition.
void wait_for_snapshot(shm::Transaction& transaction, const Partition& partition);
// Asks a snapshot that is under way to give up.
void cancel_snapshot(const Catalog& catalog);

}  // namespace shmdis::partition

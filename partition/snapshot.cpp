// The walker's side of a snapshot.
#include "partition/snapshot.h"

#include <thread>

#include "partition/audit.h"
#include "partition/repartition.h"

namespace shmdis::partition {
namespace {

using namespace std::chrono_literals;

constexpr uint64_t kMostPreservedBytes = 32 * 1024 * 1024;
constexpr uint64_t kLeastPreservedBytesEach = 16 * 1024;
// Whoever wants a lock that the walker holds should not also have to wait for one that the walker wants.
constexpr auto kLockPatience = 20ms;

size_t padded(size_t size) { return (size + alignof(Entry) - 1) & ~(alignof(Entry) - 1); }

}  // namespace

Snapshot::Snapshot(Keyspace& keyspace, std::chrono::milliseconds patience, FunctionRef<void()> while_locked)
    : keyspace_(keyspace),
      transaction_(keyspace.transaction()),
      state_(keyspace.catalog().snapshot),
      patience_(patience) {
  transaction_.set_patience(kLockPatience);
  // Only a walk clears the marks that an unfinished one has left.
  if (shm::peek(state_.has_marks) != 0) {
    begin([] {});
    while (step([](const Item&) {})) continue;
  }
  begin(while_locked);
}

Snapshot::~Snapshot() {
  hold_repartitioning(keyspace_, false);
  try {
    for (const Place& place : unfinished_) transaction_.run([&] { release(*place.partition); });
  } catch (...) {
    return;  // writers will find out for themselves once this slot is vacated
  }
}

void Snapshot::transact(FunctionRef<void()> work) {
  for (std::chrono::milliseconds waited{};; waited += 2 * kLockPatience) {
    try {
      return transaction_.run(work);
    } catch (const shm::Busy&) {
      if (waited >= patience_) throw;
    }
    std::this_thread::sleep_for(kLockPatience);
  }
}

void Snapshot::release(const Partition& partition) {
  keyspace_.lock(partition);
  const Partition::Saving& saving = partition.saving;
  keyspace_.clear(saving.preserved, keyspace_.catalog().system.budget);
  for (const uint64_t* word : {&saving.unsaved_positions, &saving.preserved_bytes, &saving.read_digest}) {
    if (*word != 0) transaction_.set(*word, 0);
  }
  if (partition.in_snapshot != 0) transaction_.set(partition.in_snapshot, 0);
}

void Snapshot::begin(FunctionRef<void()> while_locked) {
  std::vector<Place> places;
  transact([&] {
    lock_everything(keyspace_);
    keyspace_.read_clock();
    places.clear();
    for (const Database* database : keyspace_.databases()) {
      for (const Partition& partition : database->array()) {
        release(partition);
        if (partition.data.table.size() == 0) continue;
        transaction_.set(partition.in_snapshot, 1);
        transaction_.set(partition.saving.unsaved_positions, shm::Table::kEnd);
        places.push_back({database, &partition});
      }
    }
    transaction_.set(state_.walker, transaction_.identity());
    transaction_.set(state_.time_ms, keyspace_.now_ms());
    transaction_.set(state_.most_preserved_bytes,
                     std::max(kMostPreservedBytes / (places.size() + 1), kLeastPreservedBytesEach));
    shm::poke(state_.has_marks, 1);
    shm::poke(state_.cancelled, 0);
    while_locked();
  });
  unfinished_ = std::move(places);
  hold_repartitioning(keyspace_, true);  // or every key that moves would have to be preserved
}

bool Snapshot::step(Visitor visit) {
  if (unfinished_.empty()) {
    shm::poke(state_.has_marks, 0);
    return false;
  }
  if (shm::peek(state_.cancelled) != 0) throw Cancelled{};
  if (const uint64_t calls = state_.calls; calls != std::exchange(calls_answered_, calls)) {
    for (const Place& place : unfinished_) {
      const Partition::Saving& saving = place.partition->saving;
      const uint64_t wanted = std::atomic_ref(const_cast<uint64_t&>(saving.wanted_digest)).exchange(0);
      if (wanted != 0) take(place, wanted, visit);
      if (wanted != 0 || saving.is_crowded(state_)) drain(place, visit);
    }
  }
  // Taking a database's partitions in turn leaves each of them free nearly all the time.
  if (++turn_ >= unfinished_.size() || unfinished_[turn_].database != unfinished_.front().database) turn_ = 0;
  const Place place = unfinished_[turn_];
  advance(place, visit);
  if (shm::peek(place.partition->saving.unsaved_positions) == 0) {
    drain(place, visit);
    transact([&] { release(*place.partition); });
    unfinished_.erase(unfinished_.begin() + static_cast<ptrdiff_t>(turn_));
  }
  return true;
}

// Passes one segment of the table. If that has values outside their entries, takes those instead, and comes back.
void Snapshot::advance(const Place& place, Visitor visit) {
  const Partition& partition = *place.partition;
  transact([&] {
    keyspace_.lock(partition);
    copies_.clear();
    marked_.clear();
    large_.clear();
    const auto sort_out = [&](shm::Offset offset) {
      const Entry& entry = keyspace_.entry_at(offset);
      if (entry.saved != 0) return marked_.push_back(&entry);
      entry.form == Form::inside ? copy_out(entry) : large_.push_back(keyspace_.key(entry.key()).digest);
    };
    const uint64_t next = partition.data.table.scan_segment(
        keyspace_.base(), shm::Table::kEnd - partition.saving.unsaved_positions, keyspace_.hasher(), sort_out);
    if (!large_.empty()) return;
    for (const Entry* entry : marked_) transaction_.edit(*entry).saved = 0;
    transaction_.set(partition.saving.unsaved_positions, shm::Table::kEnd - next);
  });
  if (large_.empty()) return visit_copies(place, visit);
  for (const uint64_t digest : large_) take(place, digest, visit);
}

// Visits one key ahead of the cursor, unless a writer has preserved it already.
void Snapshot::take(const Place& place, uint64_t digest, Visitor visit) {
  const Partition& partition = *place.partition;
  const auto find = [&] {
    keyspace_.lock(partition);
    return partition.data.table.find(keyspace_.base(), digest, [&](shm::Offset offset) {
      const Entry& entry = keyspace_.entry_at(offset);
      return entry.saved == 0 && keyspace_.key(entry.key()).digest == digest;
    });
  };
  transact([&] {
    copies_.clear();
    const shm::Offset offset = find();
    if (offset == 0 || !partition.saving.is_ahead(digest)) return;
    copy_out(keyspace_.entry_at(offset));
    transaction_.set(partition.saving.read_digest, digest | 1);
  });
  if (copies_.empty()) return;
  visit_copies(place, visit);
  transact([&] {
    transaction_.edit(keyspace_.entry_at(find())).saved = 1;
    transaction_.set(partition.saving.read_digest, 0);
  });
}

// Nobody else changes a preserved value, so it too is read with no lock.
void Snapshot::drain(const Place& place, Visitor visit) {
  const Partition& partition = *place.partition;
  const Partition::Saving& saving = partition.saving;
  if (saving.preserved.table.size() == 0) return;
  uint64_t copied_bytes = 0;
  size_t copied_keys = 0;
  transact([&] {
    keyspace_.lock(partition);
    copies_.clear();
    copied_bytes = saving.preserved_bytes;
    copied_keys = saving.preserved.table.size();
    saving.preserved.table.for_each(keyspace_.base(),
                                    [&](shm::Offset offset) { copy_out(keyspace_.entry_at(offset)); });
  });
  visit_copies(place, visit);
  transact([&] {
    keyspace_.lock(partition);
    transaction_.edit(saving.preserved_bytes) -= copied_bytes;
    if (saving.preserved.table.size() == copied_keys) {
      return keyspace_.clear(saving.preserved, keyspace_.catalog().system.budget);
    }
    for_each_copy([&](const Entry& entry) {
      const Key key = keyspace_.key(entry.key());
      Item(keyspace_, *place.database, partition, saving.preserved, key, keyspace_.search(saving.preserved, key))
          .remove();
    });
  });
}

void Snapshot::copy_out(const Entry& entry) {
  copies_.insert(copies_.end(), entry.bytes(), entry.bytes() + padded(entry.size()));  // its block is padded too
}

void Snapshot::for_each_copy(FunctionRef<void(const Entry&)> visit) const {
  for (size_t offset = 0; offset < copies_.size();) {
    const auto& entry = *reinterpret_cast<const Entry*>(copies_.data() + offset);
    visit(entry);
    offset += padded(entry.size());
  }
}

void Snapshot::visit_copies(const Place& place, Visitor visit) {
  for_each_copy([&](const Entry& entry) {
    if (entry.deadline_ms() < state_.time_ms && keyspace_.deadlines() != Deadlines::ignored) return;
    visit(Item(keyspace_, *place.database, *place.partition, place.partition->data, {entry.key(), 0}, &entry));
  });
}

}  // namespace shmdis::partition

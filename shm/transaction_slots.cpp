// Claiming slots, waiting for locks and recovering after a death.
#include <fmt/core.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "shm/transaction.h"

namespace shmdis::shm {
namespace {

// Most locks are held for tens of nanoseconds.
constexpr int kSpins = 200;
constexpr int kYields = 8;

void pause_briefly() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

}  // namespace

Transaction::Transaction(const Segment& segment, uint32_t slot_index, const Descriptor* lock_file)
    : Journal(segment.base(), slot_index),
      identity_(std::max<uint64_t>(slot().identity, kSlots + slot_index)),
      held_(16),
      page_infos_(segment.page_infos()),
      segment_(segment),
      lock_file_(lock_file) {
  held_end_ = held_.data();
}

Transaction::~Transaction() {
  if (own_lock_file_) vacate();
}

std::unique_ptr<Transaction> Transaction::occupy(const Segment& segment, uint32_t slot_index, Descriptor& lock_file) {
  if (!try_lock_slots(lock_file, slot_index)) return nullptr;
  const Control& control = segment.control();
  segment.seal(0);
  if (control.slots[slot_index].pid != 0) Transaction(segment, slot_index, &lock_file).vacate();

  std::unique_ptr<Transaction> self(new Transaction(segment, slot_index, nullptr));
  if (!segment.back(self->start().top, kJournalBytes)) {
    throw StoreError(fmt::format("cannot attach to the store at {}: its file system is full", segment.directory()));
  }
  std::atomic_ref slots_seen(const_cast<uint32_t&>(control.slots_seen));
  for (uint32_t seen = slots_seen; seen <= slot_index;) slots_seen.compare_exchange_strong(seen, slot_index + 1);
  self->truncate(self->start());
  poke(self->slot().identity, self->identity_);
  poke(self->slot().pid, getpid());
  self->own_lock_file_ = std::move(lock_file);
  self->lock_file_ = &self->own_lock_file_;
  return self;
}

std::unique_ptr<Transaction> Transaction::claim(const Segment& segment, uint32_t slot_index) {
  Descriptor lock_file = segment.reopen_control();
  return occupy(segment, slot_index, lock_file);
}

std::unique_ptr<Transaction> Transaction::claim_any(const Segment& segment, uint32_t first_index) {
  Descriptor lock_file = segment.reopen_control();
  for (const bool vacant_only : {true, false}) {
    for (uint32_t index = first_index; index < kSlots; ++index) {
      if (vacant_only && peek(segment.control().slots[index].pid) != 0) continue;
      if (auto transaction = occupy(segment, index, lock_file)) return transaction;
    }
  }
  throw StoreError(fmt::format("cannot attach to the store at {}: all {} slots are in use", segment.directory(),
                               kSlots - first_index));
}

// The locks of a dead owner are not listed anywhere. Raising the generation frees them all at once.
void Transaction::vacate() {
  used_pool_ = true;
  abort();
  poke(slot().peeks, 0);
  poke(slot().identity, identity_ + kSlots);
  step();
  poke(slot().pid, 0);
}

bool Transaction::recover(uint32_t slot_index) {
  if (slot_index == this->slot_index() || !try_lock_slots(*lock_file_, slot_index)) return false;
  if (control().slots[slot_index].pid != 0) {
    Transaction dead(segment_, slot_index, lock_file_);
    dead.set_step_hook(step_hook());
    dead.vacate();
  }
  unlock_slot(*lock_file_, slot_index);
  return true;
}

void Transaction::grow_held() {
  const size_t count = held_.size();
  held_.resize(2 * count);
  held_end_ = held_.data() + count;
}

void Transaction::contend(const Lock& lock) {
  wait_for(lock, std::all_of(held_.data(), held_end_, [&](const Lock* held) { return held->rank < lock.rank; }),
           patience_);
}

// Unlocking is a plain store that wakes nobody, which keeps the uncontended path cheap. So waiters poll.
void Transaction::wait_for(const Lock& lock, bool in_order, std::chrono::microseconds patience) {
  using std::chrono::microseconds;
  const auto seize = [&](uint64_t owner) {
    return lock.owner.compare_exchange_strong(owner, identity_, std::memory_order_acquire);
  };
  std::chrono::steady_clock::time_point began;
  for (int round = 0;; ++round) {
    uint64_t owner = 0;
    for (int spin = 0; spin < kSpins || owner == 0; ++spin) {
      owner = lock.owner.load(std::memory_order_relaxed);
      if (owner == 0 && seize(0)) return;
      pause_briefly();
    }
    const uint32_t owner_slot = owner % kSlots;
    if (peek(control().slots[owner_slot].identity) != owner) {
      if (seize(owner)) return;
      continue;
    }
    if (!in_order) throw Conflict{&lock};
    if (round < kYields) {
      sched_yield();
      continue;
    }
    if (recover(owner_slot)) continue;
    const auto now = std::chrono::steady_clock::now();
    if (began == decltype(began){}) began = now;
    const auto waited = std::chrono::duration_cast<microseconds>(now - began);
    if (waited >= patience) throw Busy{owner_slot};
    std::this_thread::sleep_for(std::clamp(waited / 4, microseconds(20), microseconds(1000)));
  }
}

void Transaction::lock_all(std::span<const Lock*> locks) {
  std::sort(locks.begin(), locks.end(), [](const Lock* a, const Lock* b) { return a->rank < b->rank; });
  for (const Lock* each : locks) lock(*each);
}

void Transaction::restart(const Conflict& conflict) {
  std::vector<const Lock*> wanted(held_.data(), held_end_);
  wanted.push_back(conflict.lock);
  abort();
  lock_all(wanted);
}

void Transaction::run(FunctionRef<void()> work) {
  try {
    while (true) {
      try {
        work();
        return commit();
      } catch (const Conflict& conflict) {
        restart(conflict);
      }
    }
  } catch (...) {
    abort();
    throw;
  }
}

}  // namespace shmdis::shm

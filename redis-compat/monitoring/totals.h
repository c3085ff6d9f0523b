// Figures summed over every thread and database. They are read without locks, so they need not be of one instant.
#pragma once

#include <array>

#include "partition/scan.h"
#include "redis-compat/server_state.h"

namespace shmdis::compat {

class Engine;

struct CommandTotals {
  Statistics::OfCommand counters;
  std::array<uint64_t, Durations::kBuckets> durations;  // of the timed calls

  // The calls that were not timed are taken to be like those that were, leaving out the slow ones.
  [[nodiscard]] double estimated_ns() const;
  [[nodiscard]] uint64_t durations_count() const;
  [[nodiscard]] double percentile_ns(double percent) const;
};

struct MemoryTotals {
  uint64_t used_bytes;  // of keys, in every account
  uint64_t peak_bytes;
  uint64_t system_bytes;  // of the server's own structures in the store
  uint64_t store_bytes;   // all that the store's files hold
  uint64_t private_bytes;
  uint64_t client_bytes;

  [[nodiscard]] uint64_t resident_bytes() const { return store_bytes + private_bytes; }
};

class Totals {
 public:
  Totals(partition::Keyspace& keyspace, const ServerState& state);
  explicit Totals(Engine& engine);

  // Those of the threads that have counted since the last reset.
  [[nodiscard]] const std::vector<const Statistics*>& threads() const { return threads_; }
  [[nodiscard]] uint64_t operator()(uint64_t Statistics::*counter) const;
  [[nodiscard]] uint64_t operator()(uint64_t Usage::*gauge) const;
  [[nodiscard]] uint64_t operator()(uint64_t partition::Census::*figure) const;
  [[nodiscard]] CommandTotals of_command(uint16_t id) const;
  // Takes the peers' locks.
  [[nodiscard]] MemoryTotals memory() const;

 private:
  partition::Keyspace& keyspace_;
  const ServerState& state_;
  std::vector<const Statistics*> threads_;
};

// Returns the memory that keys use, having raised the peak to it if need be.
uint64_t note_used_memory(partition::Keyspace& keyspace, const ServerState& state);

// Inside a transaction. Each thread zeroes its own counters when it next reloads, and is not counted until then.
void reset_statistics(partition::Keyspace& keyspace, const ServerState& state);

}  // namespace shmdis::compat

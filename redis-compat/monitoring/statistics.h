#pragma once

#include <cstdint>
#include <string_view>

#include "redis-compat/monitoring/durations.h"
#include "shm/layout.h"

namespace shmdis::compat {

inline constexpr size_t kMostCommands = 512;

// One thread's counters. Only that thread writes them, with no lock or journal; INFO adds up everyone's.
struct Statistics {
  struct OfCommand {
    uint64_t calls;
    uint64_t timed_calls;  // reading the clock costs as much as a quick command, so those are only sampled
    uint64_t timed_ns;
    uint64_t rejected_calls;
    uint64_t failed_calls;
    uint64_t slow_calls;  // those that the slow log took
    uint64_t slow_ns;
    uint64_t slowest_ns;
  };
  struct OfError {
    char code[24];
    uint64_t count;
  };

  uint64_t epoch;  // the ServerState::statistics_epoch in which these were counted
  uint64_t connections_received;
  uint64_t connections_rejected;
  uint64_t input_bytes;
  uint64_t output_bytes;
  uint64_t reads;
  uint64_t writes;
  uint64_t error_replies;
  uint64_t evicted_scripts;
  uint64_t evicted_clients;
  uint64_t query_limit_disconnections;
  uint64_t output_limit_disconnections;
  uint64_t command_denials;
  uint64_t key_denials;
  uint64_t channel_denials;
  uint64_t failed_logins;
  OfCommand commands[kMostCommands];
  OfError errors[128];  // further codes are counted only in `error_replies`
  Durations durations[kMostCommands];

  void count_error(std::string_view text) const;
  [[nodiscard]] uint64_t total_calls() const;
  void reset(uint64_t new_epoch) const;
};

// What a worker measures of itself, which CONFIG RESETSTAT leaves alone. Only that worker writes it.
struct Usage {
  uint64_t user_us;
  uint64_t system_us;
  uint64_t private_bytes;
  uint64_t commands_per_second;
  uint64_t input_bytes_per_second;
  uint64_t output_bytes_per_second;
};

inline void count(const uint64_t& counter, uint64_t amount = 1) { shm::poke(counter, counter + amount); }

}  // namespace shmdis::compat

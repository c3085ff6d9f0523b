#pragma once

#include <array>
#include <atomic>
#include <cstdint>

namespace shmdis::test {

inline constexpr int kSocketActors = 4;
inline constexpr int kActors = kSocketActors + 2;  // The others attach to the store.

// What the clients have sent and been told. It is in memory that their processes share, so it outlives each of them.
// A write that was sent and never acknowledged may or may not have happened.
struct History {
  using Number = std::atomic<int64_t>;
  static constexpr size_t kMostNumbers = 1 << 27;

  struct OfActor {
    Number steps;
    Number ledger_sent;
    Number ledger_acknowledged;
    Number lease_end_ms;  // 0 unless it holds the lock
  };
  enum class Phase : uint8_t { resting, working, over };

  std::atomic<Phase> phase;
  Number began_ms;
  std::array<OfActor, kActors> actors;
  Number tickets_sent;
  Number highest_ticket;
  Number highest_job;
  Number highest_token;
  Number allowed_hits;
  std::array<std::atomic<bool>, kMostNumbers> tickets_given;
  std::array<std::atomic<int8_t>, kMostNumbers> job_takers;  // an actor's index plus one, negated once it is done
};

inline void raise_to(History::Number& highest, int64_t number) {
  for (int64_t old = highest; old < number && !highest.compare_exchange_weak(old, number);) continue;
}

}  // namespace shmdis::test

// What the threads of a store know of each other's scripts.
#pragma once

#include <array>
#include <atomic>

#include "shm/layout.h"

namespace shmdis::compat::scripting {

// A script's SHA-1, in lower-case hexadecimal.
using Digest = std::array<char, 40>;

// As in Redis, only this many of the scripts that came by EVAL are kept.
inline constexpr size_t kMostEvalScripts = 500;

// Part of ServerState. The generations are raised, with no journal, under the lock of what they stand for.
struct SharedScripts {
  struct EvalSlot {
    Digest digest;    // all zeros while the slot is free
    int64_t used_ms;  // not journalled
  };

  // Raised after a script becomes busy or stops being so.
  alignas(shm::kCacheLineBytes) mutable std::atomic<uint64_t> busy_generation;
  mutable std::atomic<uint64_t> flush_generation;
  mutable std::atomic<uint64_t> library_generation;

  alignas(shm::kCacheLineBytes) uint64_t script_count;
  uint64_t script_bytes;
  uint64_t library_count;
  uint64_t library_bytes;
  uint64_t function_count;
  EvalSlot eval_slots[kMostEvalScripts];
};

// Part of a Peer. Its thread writes it with no lock or journal.
struct PeerScripts {
  // The bits of `state`, which is 0 unless a script has been running for a while.
  static constexpr uint32_t kScript = 1;
  static constexpr uint32_t kFunction = 2;
  static constexpr uint32_t kBusy = 4;  // past busy-reply-threshold
  static constexpr uint32_t kHasWritten = 8;
  static constexpr uint32_t kKillWanted = 16;  // set by any thread

  mutable std::atomic<uint32_t> state;
  uint32_t request_bytes;
  int64_t started_ms;
  char request[2048];  // the first words of a function's call, each as a 16-bit size and its bytes

  uint64_t script_memory_bytes;
  uint64_t function_memory_bytes;
};

}  // namespace shmdis::compat::scripting

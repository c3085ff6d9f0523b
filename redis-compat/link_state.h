#pragma once

#include <atomic>
#include <cstdint>

namespace shmdis::compat {

// How a replica's link to its primary is doing. As in SaveState, each word is valid alone, with no lock or journal.
struct LinkState {
  enum class Phase : uint8_t { waiting, connecting, handshake, transfer, loading, up };
  template <class T>
  using Word = std::atomic<T>;

  mutable Word<bool> wanted;      // tells the supervisor to run a link
  mutable Word<uint64_t> orders;  // rises with each REPLICAOF

  // The link's.
  mutable Word<uint64_t> obeyed_order;  // the phase says nothing of a later one
  mutable Word<Phase> phase;
  mutable Word<bool> incomplete;  // the keys were dropped for a full sync, which has not succeeded
  mutable Word<int64_t> heard_ms;
  mutable Word<int64_t> down_since_ms;  // 0 if it has never been up
  mutable Word<int64_t> read_offset;
  mutable Word<int64_t> transfer_bytes;  // -1 if the primary did not say
  mutable Word<int64_t> transferred_bytes;
};

}  // namespace shmdis::compat

#pragma once

#include "redis-compat/engine/engine.h"

namespace shmdis::compat {

// The private memory that one command needs besides its reply. A short request can ask for any amount of it, and the
// kernel would answer by killing the worker, so it is held to what the server can spare.
class WorkingSpace {
 public:
  // For an element's places in a list of results and in an index of them.
  static constexpr size_t kBytesPerElement = 64;

  explicit WorkingSpace(const Engine& engine) : left_bytes_(engine.host().spare_bytes()) {}

  // To copy and index a collection of this many elements. The key may be missing.
  static size_t bytes_to_copy(const Item& item, size_t elements) {
    return item ? item.memory_bytes() + elements * kBytesPerElement : 0;
  }

  // Call it before allocating. Fails if that much is not left.
  void take(uint64_t size_bytes) {
    if (size_bytes > left_bytes_) fail("OOM command needs more working space than the server can spare");
    left_bytes_ -= size_bytes;
  }

 private:
  uint64_t left_bytes_;
};

}  // namespace shmdis::compat

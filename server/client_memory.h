#pragma once

#include "redis-compat/engine/engine.h"

namespace shmdis::server {

// One worker's account of the memory that clients' buffers take, against a limit that all the workers share. Without
// one, a single client could make the kernel kill a worker, and with it every connection that the worker has.
class ClientMemory {
 public:
  explicit ClientMemory(const compat::Engine& engine);

  // Works out the limits again, from the settings and the store's size.
  void review();
  // Half of what the store leaves, or of `ulimit -d`. Buffers have slack, and the processes need some themselves.
  [[nodiscard]] uint64_t spare_bytes() const { return spare_bytes_; }
  // `maxmemory-clients`, or if that is not set, what is spare.
  [[nodiscard]] uint64_t limit_bytes() const { return limit_bytes_; }

  void change(uint64_t old_bytes, uint64_t new_bytes) const { compat::count(own_bytes_, new_bytes - old_bytes); }
  // Whether the workers together are over the limit, and this one over its even share.
  [[nodiscard]] bool is_exceeded() const;

 private:
  const compat::Engine& engine_;
  const uint64_t& own_bytes_;
  const uint64_t memory_bytes_;
  uint64_t spare_bytes_ = 0;
  uint64_t limit_bytes_ = 0;
};

}  // namespace shmdis::server

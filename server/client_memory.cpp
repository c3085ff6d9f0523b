#include "server/client_memory.h"

#include <sys/resource.h>

#include "server/capacity.h"

namespace shmdis::server {

ClientMemory::ClientMemory(const compat::Engine& engine)
    : engine_(engine),
      own_bytes_(engine.state().loads[engine.transaction().slot_index()].client_bytes),
      memory_bytes_(measure_memory_bytes()) {
  shm::poke(own_bytes_, 0);
  review();
}

void ClientMemory::review() {
  constexpr uint64_t kLeastSpareBytes = uint64_t{8} << 20;
  // So that there is always room to raise the limit again.
  constexpr uint64_t kLeastLimitBytes = uint64_t{128} << 10;
  const uint64_t store_bytes = shm::peek(engine_.transaction().control().pool.backed_pages) * shm::kPageBytes;
  rlimit own_limit{};
  getrlimit(RLIMIT_DATA, &own_limit);  // it does not count the store
  const uint64_t left_bytes =
      std::min<uint64_t>(memory_bytes_ - std::min(memory_bytes_, store_bytes), own_limit.rlim_cur);
  spare_bytes_ = std::max(left_bytes / 2, kLeastSpareBytes);
  const compat::Settings& settings = engine_.settings();
  const uint64_t set_bytes =
      settings.maxmemory_clients * (settings.maxmemory_clients_is_percent ? settings.maxmemory_bytes / 100 : 1);
  limit_bytes_ = set_bytes == 0 ? spare_bytes_ : std::max(set_bytes, kLeastLimitBytes);
}

bool ClientMemory::is_exceeded() const {
  const auto loads = std::span(engine_.state().loads).first(engine_.state().workers);
  if (own_bytes_ * loads.size() <= limit_bytes_) return false;
  uint64_t total_bytes = 0;
  for (const compat::ServerState::WorkerLoad& load : loads) total_bytes += shm::peek(load.client_bytes);
  return total_bytes > limit_bytes_;
}

}  // namespace shmdis::server

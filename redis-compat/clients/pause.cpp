#include "redis-compat/clients/pause.h"

#include <thread>

#include "redis-compat/engine/engine.h"

namespace shmdis::compat {
namespace {

constexpr std::string_view kPauseName = "pause";
// A worker that takes longer is inside one long command, and this one must stay free to serve SCRIPT KILL.
constexpr std::chrono::seconds kLongestWait(1);

struct StoredPause {
  uint64_t run_id;  // a pause ends with its server
  Pause pause;
};

}  // namespace

void await_workers(Engine& engine, uint64_t version) {
  const auto deadline = std::chrono::steady_clock::now() + kLongestWait;
  for (uint32_t index = 0; index < engine.state().workers; ++index) engine.host().ring(index);
  for (uint32_t index = 0; index < engine.state().workers; ++index) {
    const Peer* peer = find_peer(engine.transaction(), engine.state(), index);
    while (peer != nullptr && std::chrono::steady_clock::now() < deadline) {
      engine.refresh();  // that worker may be waiting for this one
      if (peer->loaded_version >= version) break;
      std::this_thread::sleep_for(std::chrono::microseconds(50));
    }
  }
}

bool Pause::in_force() const { return end_ms != 0 && partition::Keyspace::system_time_ms() <= end_ms; }

Pause load_pause(Engine& engine) {
  const Item item = system_item(engine.keyspace(), kPauseName);
  if (!item) return {};
  const auto stored = load<StoredPause>(item.value().data());
  return stored.run_id == engine.state().run_id[0] && stored.pause.in_force() ? stored.pause : Pause{};
}

void store_pause(const Call& call, const Pause& pause) {
  Engine& engine = call.engine;
  const StoredPause stored{engine.state().run_id[0], pause};
  system_item(call.keyspace, kPauseName).assign(Type::string, bytes_of(stored), kNoDeadline);
  engine.effects().after_commit([&engine, version = ++engine.state().version] { await_workers(engine, version); });
}

}  // namespace shmdis::compat

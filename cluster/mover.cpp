#include "cluster/mover.h"

#include <thread>

#include "redis-compat/cluster/shipment.h"

namespace shmdis::cluster {
namespace {

using namespace std::chrono_literals;
using compat::Engine;

// The target may have a very large key to take in.
constexpr auto kShipmentTimeout = 30s;
constexpr auto kIdleTime = 50ms;
// A group's slots are those of whole partitions. More groups mean more changes to the map, but each slot is then split
// between two hosts for a shorter time, which should be well within what a request will wait. The unit is the work of
// shipping one tiny key.
constexpr uint64_t kWorkPerGroup = 200'000;
constexpr uint64_t kWorkPerPage = 16;
constexpr uint64_t kKeysWalkedPerWork = 16;
constexpr size_t kKeysWalkedAtOnce = 4096;

}  // namespace

void Mover::step() {
  const auto view = local_.view();
  const ClusterMap& map = view->map;
  if (!view->refusal().empty() || map.epoch == idle_epoch_) return std::this_thread::sleep_for(kIdleTime);
  if (view->standing.leaving.any()) return finish_leaving(*view);
  for (const SlotPlace& place : map.slots) {
    if (place.owner == view->self && place.next != kNobody) return begin_leaving(map.members[place.next].id);
  }
  for (const SlotPlace& first : map.slots) {
    if (first.owner != view->self || first.is_settled()) continue;
    const SlotSet alike = map.slots_where([&](const SlotPlace& place) { return place == first; });
    return announce(choose_group(alike, map.slots_on(view->self)), map.members[first.goal].id);
  }
  idle_epoch_ = map.epoch;
  link_.reset();
}

HostLink& Mover::link_to(const std::string& id) {
  if (!link_ || link_->id() != id) link_.emplace(local_, id, kShipmentTimeout);
  return *link_;
}

SlotSet Mover::choose_group(const SlotSet& slots, const SlotSet& own) {
  SlotSet group;
  local_.transact([&](Engine& engine) {
    const partition::Database& database = engine.keyspace().database(0);
    engine.keyspace().refresh(database);
    group = database.plain ? SlotSet() : slots;
    uint64_t work = 0;
    for (const uint32_t index : partitions_holding(database, slots)) {
      if (work >= kWorkPerGroup) break;
      uint64_t moving = 0;
      uint64_t held = 0;
      for (uint32_t slot = index; slot < compat::kSlotCount; slot += database.partition_count) {
        group[slot] = slots[slot];
        moving += slots[slot] ? 1 : 0;
        held += own[slot] ? 1 : 0;
      }
      const partition::Space& data = database.partitions[index].data;
      const uint64_t keys = data.table.size();
      work += (keys + kWorkPerPage * data.pages()) * moving / std::max<uint64_t>(held, 1) + keys / kKeysWalkedPerWork;
    }
  });
  return group;
}

void Mover::announce(const SlotSet& slots, const std::string& target) {
  link_to(target).sync();  // nothing is begun with a host that is down
  const std::string id = local_.view()->standing.id;
  coordinator_.change([&](ClusterMap& map) {
    const SlotPlace waiting{map.index_of(id), kNobody, map.index_of(target)};
    const auto is_moving = [&](const SlotPlace& place) {
      return place.owner == waiting.owner && place.next != kNobody;
    };
    if (map.slots_where(is_moving).any()) return;  // by an earlier attempt that seemed to fail
    for (uint32_t slot = 0; slot < compat::kSlotCount; ++slot) {
      if (slots[slot] && map.slots[slot] == waiting) map.slots[slot].next = waiting.goal;
    }
  });
}

void Mover::begin_leaving(const std::string& target) {
  link_to(target).sync();
  local_.change([&](Standing& standing, ClusterMap& map) {
    const MemberIndex self = map.index_of(standing.id);
    standing.leaving_to = target;
    standing.leaving =
        map.slots_where([&](const SlotPlace& place) { return place.owner == self && place.next != kNobody; });
  });
}

void Mover::finish_leaving(const ClusterView& view) {
  const Standing& standing = view.standing;
  HostLink& link = link_to(standing.leaving_to);
  const SlotSet own = standing.leaving & view.map.slots_on(view.self);
  if (own.any()) {
    recall(link, standing.store_id);
    link.sync();  // the target may have lost its store
    const uint64_t keys = ship(link, standing.store_id, own);
    hand_over(link, standing.id, own);
    local_.notice(fmt::format("Handed {} slots over to {}, after shipping {} keys", own.count(), link.id(), keys));
  }
  link.sync();
  local_.change([](Standing& current, ClusterMap&) { current.leaving.reset(); });
}

void Mover::hand_over(HostLink& link, const std::string& id, const SlotSet& slots) {
  try {
    coordinator_.change([&](ClusterMap& map) {
      const MemberIndex self = map.index_of(id);
      const MemberIndex target = map.index_of(link.id());
      for (uint32_t slot = 0; slot < compat::kSlotCount && target != kNobody; ++slot) {
        SlotPlace& place = map.slots[slot];
        if (slots[slot] && place.owner == self && place.next == target) place = {target, kNobody, place.goal};
      }
    });
  } catch (const std::runtime_error&) {
    link.call("SHIPPED", {bytes_of(slots)});
    local_.transact([](Engine& engine) { compat::release_leaving_slots(engine); });
    throw;
  }
}

void Mover::recall(HostLink& link, const std::string& store_id) {
  std::optional<uint64_t> number;
  local_.transact([&](Engine& engine) {
    const compat::PendingShipment pending(engine.keyspace());
    number = pending ? std::optional(pending.number()) : std::nullopt;
  });
  if (!number) return;
  const bool landed = link.call("RECALL", {store_id, std::to_string(*number)})[0] == "1";
  local_.transact([&](Engine& engine) { compat::settle_shipment(engine, *number, landed); });
}

uint64_t Mover::ship(HostLink& link, const std::string& store_id, const SlotSet& slots) {
  uint64_t shipped = 0;
  partition::SlotWalk walk(slots);
  std::vector<std::string> names;
  for (bool more = true; more || !names.empty();) {
    if (more && names.size() < compat::kMostShippedKeys) {
      const partition::SlotWalk start = walk;
      const size_t count = names.size();
      local_.transact([&](Engine& engine) {
        walk = start;
        names.resize(count);
        more = walk.step(engine.keyspace(), engine.keyspace().database(0), kKeysWalkedAtOnce,
                         [&](const partition::Entry& entry) { names.emplace_back(entry.key()); });
      });
      continue;
    }
    compat::Shipment shipment;
    local_.transact([&](Engine& engine) { shipment = compat::pack_shipment(engine, names); });
    names.resize(names.size() - shipment.names_taken);
    if (shipment.key_count == 0) continue;
    try {
      if (link.call("IMPORT", {store_id, std::to_string(shipment.number), shipment.payload})[0] != "1") {
        throw Refusal("ERR the shipment had been recalled");
      }
    } catch (const Refusal& refusal) {
      recall(link, store_id);  // at once, since the keys cannot change until then
      throw std::runtime_error(fmt::format("the host {} refuses keys: {}", link.id(), refusal.what()));
    }
    local_.transact([&](Engine& engine) { compat::settle_shipment(engine, shipment.number, true); });
    shipped += shipment.key_count;
  }
  return shipped;
}

}  // namespace shmdis::cluster

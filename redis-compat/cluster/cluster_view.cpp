#include "redis-compat/cluster/cluster_view.h"

#include <set>

#include "redis-compat/clients/blocking.h"
#include "redis-compat/cluster/shipment.h"
#include "redis-compat/engine/engine.h"
#include "redis-compat/rdb/reader.h"
#include "redis-compat/rdb/writer.h"

namespace shmdis::compat {
namespace {

using partition::Keyspace;

constexpr std::string_view kViewName = "cluster";

void store_view(Keyspace& keyspace, const Standing& standing, const ClusterMap& map) {
  rdb::Writer writer(false);
  for (const std::string& text : {standing.cluster_name, standing.id, standing.store_id}) writer.string(text);
  writer.fixed(standing.confirmed);
  writer.fixed(keyspace.now_ms());
  writer.string(standing.leaving_to);
  writer.fixed(standing.leaving);
  writer.fixed(standing.arrived);
  writer.string(map.serialize());
  for (const std::string& id : standing.down) writer.string(id);
  system_item(keyspace, kViewName).assign(Type::string, writer.buffer().view(), kNoDeadline);
  ++keyspace.transaction().at<ServerState>(keyspace.catalog().server).version;
}

MemberIndex index_of_self(const Standing& standing, const ClusterMap& map) {
  const MemberIndex index = map.index_of(standing.id);
  return index != kNobody && map.members[index].store_id == standing.store_id ? index : kNobody;
}

// A slot that has been handed over stays leaving until its new owner is known to have heard, as it has if it is
// passing the slot on.
void drop_ended_moves(Keyspace& keyspace, Standing& standing, const ClusterMap& map) {
  const MemberIndex self = index_of_self(standing, map);
  standing.arrived &= map.slots_where([&](const SlotPlace& place) { return place.next == self; });
  if (standing.leaving.none()) return;
  const MemberIndex target = map.index_of(standing.leaving_to);
  standing.leaving &= map.slots_where([&](const SlotPlace& place) {
    if (self == kNobody || target == kNobody) return false;
    return place.owner == self ? place.next == target : place.owner == target && place.next == kNobody;
  });
  if (standing.leaving.none()) abandon_shipment(keyspace);
}

void send_away(Engine& engine, const partition::Database& database, const partition::Key& key, std::string_view error) {
  shm::Transaction& transaction = engine.transaction();
  std::vector<Note> waiters;
  const Notes notes(engine.keyspace(), database, key);
  for (size_t index = 0; index < notes.size(); ++index) {
    if (notes[index].kind == Note::Kind::waiter) waiters.push_back(notes[index]);
  }
  resp::Writer reply;
  reply.error(error);
  for (const Note& note : waiters) {
    const Peer& peer = engine.peer_of(note.identity);
    transaction.lock(peer.lock);
    if (!is_current(transaction, note.identity)) continue;
    const auto& record = transaction.at<ClientRecord>(note.who);
    if (stop_waiting(engine, peer, record, WaitEnd::silence)) {
      engine.effects().send({note.identity, record.id}, Mail::reply, reply.buffer().view());
    }
  }
  engine.keyspace().find(database, key).changed();  // it may now change where this host cannot see
}

void release_slots(Engine& engine, const ClusterView& view, const SlotSet& gone) {
  Keyspace& keyspace = engine.keyspace();
  const partition::Database& database = keyspace.database(0);
  std::vector<std::string> names;
  for (const uint32_t index : partitions_holding(database, gone)) {
    database.partitions[index].notes.table.for_each(keyspace.base(), [&](shm::Offset offset) {
      const std::string_view name = keyspace.entry_at(offset).key();
      if (gone[partition::slot_of(name)]) names.emplace_back(name);
    });
  }
  for (const std::string& name : names) {
    const partition::Key key = keyspace.key(name);
    send_away(engine, database, key,
              view.states[key.slot()] == SlotState::leaving ? view.ask(key.slot()) : view.moved(key.slot()));
  }
}

// A change that was made on this host, and has yet to reach etcd, is left in force.
void follow_policies(Keyspace& keyspace, const ClusterMap& before, const ClusterMap& after) {
  const RatePolicies own = own_rate_policies(keyspace);
  const RatePolicies& base = before.epoch == 0 ? own : before.policies;
  std::set<std::string> changed_here;
  for_each_difference(base, own, [&](const std::string& name, const RatePolicy*) { changed_here.insert(name); });
  for_each_difference(base, after.policies, [&](const std::string& name, const RatePolicy* policy) {
    if (changed_here.contains(name)) return;
    policy != nullptr ? store_rate_policy(keyspace, name, *policy) : void(remove_rate_policy(keyspace, name));
  });
}

std::string redirection(const ClusterView& view, std::string_view code, uint32_t slot, const Member& member) {
  if (!view.is_down(member)) return fmt::format("{} {} {}", code, slot, member.address());
  return fmt::format("CLUSTERDOWN Hash slot not served: slot {} is on {}, which is down", slot, member.address());
}

}  // namespace

ClusterView::ClusterView(Standing own_standing, ClusterMap own_map)
    : standing(std::move(own_standing)), map(std::move(own_map)), self(index_of_self(standing, map)) {
  states.fill(SlotState::elsewhere);
  if (!refusal().empty()) return;
  for (uint32_t slot = 0; slot < kSlotCount; ++slot) {
    const SlotPlace& place = map.slots[slot];
    if (place.owner == self) states[slot] = place.next == kNobody ? SlotState::served : SlotState::sealed;
    if (place.next == self) states[slot] = SlotState::arriving;
    if (standing.leaving[slot]) states[slot] = SlotState::leaving;
  }
}

bool ClusterView::is_down(const Member& member) const {
  return std::find(standing.down.begin(), standing.down.end(), member.id) != standing.down.end();
}

std::string_view ClusterView::refusal() const {
  if (is_outcast()) return "CLUSTERDOWN This host has been forgotten by its cluster, and serves nothing";
  if (self != kNobody && standing.confirmed) return {};
  return "CLUSTERDOWN This host has not yet joined its cluster since it started. Its log says why";
}

std::string ClusterView::moved(uint32_t slot) const {
  if (!refusal().empty()) return std::string(refusal());
  return redirection(*this, "MOVED", slot, map.members[map.slots[slot].owner]);
}

std::string ClusterView::ask(uint32_t slot) const {
  return redirection(*this, "ASK", slot, map.members[map.index_of(standing.leaving_to)]);
}

ClusterView load_cluster_view(Keyspace& keyspace) {
  const Item item = system_item(keyspace, kViewName);
  if (!item) return {{}, {}};
  rdb::Reader reader(item.value());
  Standing standing{reader.string(),         reader.string(), reader.string(),         reader.fixed<bool>(),
                    reader.fixed<int64_t>(), reader.string(), reader.fixed<SlotSet>(), reader.fixed<SlotSet>()};
  ClusterMap map = ClusterMap::parse(reader.string());
  while (!reader.at_end()) standing.down.push_back(reader.string());
  return {std::move(standing), std::move(map)};
}

void begin_cluster_run(Keyspace& keyspace, const Settings& settings) {
  ClusterView view = load_cluster_view(keyspace);
  Standing& standing = view.standing;
  const std::string name = settings.cluster_etcd.empty() ? "" : settings.cluster_name;
  if (view.map.epoch != 0 && standing.cluster_name != name) {
    throw shm::StoreError(fmt::format(
        "the store at {0} belongs to the cluster '{1}'. Start with `cluster-etcd` and `cluster-name {1}`, or discard "
        "its data with `shmdis destroy {0}`",
        settings.shm_dir, standing.cluster_name));
  }
  if (!settings.cluster_enabled) return;
  keyspace.lock(keyspace.database(0));
  if (standing.id.empty()) standing = {.id = random_id(), .store_id = random_id()};
  standing.cluster_name = name;
  standing.confirmed = name.empty();
  standing.down.clear();
  if (name.empty()) {
    view.map.members = {{standing.id, standing.store_id, settings.cluster_announce_ip, settings.announced_port()}};
    view.map.slots.assign(kSlotCount, {});
  } else if (view.map.epoch == 0) {
    view.map = {};
  }
  cluster_trouble(keyspace).remove();
  store_view(keyspace, standing, view.map);
}

void change_cluster_view(Engine& engine, FunctionRef<void(Standing&, ClusterMap&)> edit) {
  Keyspace& keyspace = engine.keyspace();
  keyspace.lock(keyspace.database(0));
  const ClusterView before = load_cluster_view(keyspace);
  Standing standing = before.standing;
  ClusterMap map = before.map;
  edit(standing, map);
  drop_ended_moves(keyspace, standing, map);
  store_view(keyspace, standing, map);
  engine.effects().on_undo([&engine] { ++engine.state().version; });  // this thread may have copied what is undone
  const ClusterView after(std::move(standing), std::move(map));
  SlotSet gone;
  for (uint32_t slot = 0; slot < kSlotCount; ++slot) {
    gone[slot] = before.states[slot] != SlotState::elsewhere && after.states[slot] == SlotState::elsewhere;
  }
  release_slots(engine, after, gone);
}

void release_leaving_slots(Engine& engine) {
  engine.keyspace().lock(engine.keyspace().database(0));
  const ClusterView view = load_cluster_view(engine.keyspace());
  release_slots(engine, view, view.standing.leaving);
}

void adopt_map(Engine& engine, const ClusterMap& map) {
  change_cluster_view(engine, [&](Standing& standing, ClusterMap& own) {
    if (map.epoch <= own.epoch) return;
    follow_policies(engine.keyspace(), own, map);
    if (own.epoch == 0) {
      // If this host has lost its store in the middle of a move, the target may have been serving some of the keys.
      const MemberIndex self = index_of_self(standing, map);
      standing.leaving = map.slots_where([&](const SlotPlace& place) {
        if (place.owner != self || place.next == kNobody) return false;
        standing.leaving_to = map.members[place.next].id;
        return true;
      });
    }
    own = map;
  });
}

RatePolicies own_rate_policies(Keyspace& keyspace) {
  const auto policies = all_rate_policies(keyspace);
  return {policies.begin(), policies.end()};
}

Item cluster_trouble(Keyspace& keyspace) { return system_item(keyspace, "cluster-trouble"); }

}  // namespace shmdis::compat

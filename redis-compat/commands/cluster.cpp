// What cluster clients ask.
#include "redis-compat/cluster/gate.h"
#include "redis-compat/engine/engine.h"

namespace shmdis::compat {
namespace {

const ClusterView& view_of(const Call& call) { return require_cluster(call).settled_view(); }

// Redis's hosts have no configuration epoch in common, and neither do these.
uint64_t epoch_of(MemberIndex index) { return index == kNobody ? 0 : index + 1U; }

std::string host_of(const Call& call, const Member& member) {
  if (!member.host.empty()) return member.host;
  const std::string& local = call.session.labels.local_address;
  if (call.session.attached || local.ends_with(":0")) return "127.0.0.1";  // it has not come over TCP
  const std::string host = local.substr(0, local.rfind(':'));
  return host.starts_with('[') ? host.substr(1, host.size() - 2) : host;
}

std::vector<std::vector<SlotRange>> ranges_by_member(const ClusterMap& map) {
  std::vector<std::vector<SlotRange>> ranges(map.members.size());
  for (const SlotRange& range : map.ranges()) ranges[range.owner].push_back(range);
  return ranges;
}

void cluster_info(Call& call) {
  const ClusterView& view = view_of(call);
  const ClusterMap& map = view.map;
  size_t failed = 0;
  for (const SlotRange& range : map.ranges()) {
    if (view.is_down(map.members[range.owner])) failed += range.last - range.first + 1;
  }
  const auto ranges = ranges_by_member(map);
  call.reply.verbatim(
      fmt::format("cluster_state:{}\r\ncluster_slots_assigned:{}\r\ncluster_slots_ok:{}\r\ncluster_slots_pfail:0\r\n"
                  "cluster_slots_fail:{}\r\ncluster_known_nodes:{}\r\ncluster_size:{}\r\ncluster_current_epoch:{}\r\n"
                  "cluster_my_epoch:{}\r\n",
                  view.refusal().empty() ? "ok" : "fail", map.slots.size(), map.slots.size() - failed, failed,
                  std::max<size_t>(map.members.size(), 1),
                  std::count_if(ranges.begin(), ranges.end(), [](const auto& own) { return !own.empty(); }),
                  std::max<uint64_t>(map.epoch, map.members.size()), epoch_of(view.self)));
}

void myid(Call& call) { call.reply.bulk(view_of(call).standing.id); }

void list_slots(Call& call) {
  const ClusterMap& map = view_of(call).map;
  const std::vector<SlotRange> ranges = map.ranges();
  call.reply.array(ranges.size());
  for (const SlotRange& range : ranges) {
    const Member& member = map.members[range.owner];
    call.reply.array(3);
    call.reply.integer(range.first);
    call.reply.integer(range.last);
    call.reply.array(4);
    call.reply.bulk(host_of(call, member));
    call.reply.integer(member.port);
    call.reply.bulk(member.id);
    call.reply.map(0);
  }
}

void list_shards(Call& call) {
  const ClusterView& view = view_of(call);
  resp::Writer& reply = call.reply;
  const auto ranges = ranges_by_member(view.map);
  reply.array(ranges.size());
  for (size_t index = 0; index < ranges.size(); ++index) {
    const Member& member = view.map.members[index];
    reply.map(2);
    reply.bulk("slots");
    reply.array(2 * ranges[index].size());
    for (const SlotRange& range : ranges[index]) {
      reply.integer(range.first);
      reply.integer(range.last);
    }
    reply.bulk("nodes");
    reply.array(1);
    reply.map(7);
    reply.field("id", member.id);
    reply.field("port", member.port);
    const std::string host = host_of(call, member);
    reply.field("ip", host);
    reply.field("endpoint", host);
    reply.field("role", "master");
    reply.field("replication-offset", int64_t{0});
    reply.field("health", view.is_down(member) ? "fail" : "online");
  }
}

std::string describe_moves(const ClusterView& view) {
  std::string text;
  for (uint32_t slot = 0; slot < view.map.slots.size(); ++slot) {
    const SlotPlace& place = view.map.slots[slot];
    if (place.next == view.self) text += fmt::format(" [{}-<-{}]", slot, view.map.members[place.owner].id);
    if (place.owner == view.self && place.next != kNobody) {
      text += fmt::format(" [{}->-{}]", slot, view.map.members[place.next].id);
    }
  }
  return text;
}

// Hosts reach each other on the clients' port, so that is also given as the port of the bus.
void list_nodes(Call& call) {
  const ClusterView& view = view_of(call);
  const auto ranges = ranges_by_member(view.map);
  std::string text;
  const auto begin_line = [&](const Member& member, MemberIndex index) {
    const bool down = view.is_down(member);
    text += fmt::format("{0} {1}:{2}@{2} {3}master{4} - 0 0 {5} {6}connected", member.id, host_of(call, member),
                        member.port, index == view.self ? "myself," : "", down ? ",fail" : "", epoch_of(index),
                        down ? "dis" : "");
  };
  if (view.self == kNobody) {
    begin_line({.id = view.standing.id, .port = call.settings().announced_port()}, kNobody);
    return call.reply.verbatim(text + "\n");
  }
  for (MemberIndex index = 0; index < static_cast<MemberIndex>(ranges.size()); ++index) {
    begin_line(view.map.members[index], index);
    for (const auto& [first, last, owner] : ranges[index]) {
      text += first == last ? fmt::format(" {}", first) : fmt::format(" {}-{}", first, last);
    }
    text += (index == view.self ? describe_moves(view) : "") + "\n";
  }
  call.reply.verbatim(text);
}

const Member& member_named(const Call& call, const ClusterView& view) {
  const MemberIndex index = view.map.index_of(call[2]);
  if (index == kNobody) fail("ERR Unknown node {}", excerpt(call[2]));
  return view.map.members[index];
}

void replicas(Call& call) {
  member_named(call, view_of(call));
  call.reply.array(0);
}

void count_failure_reports(Call& call) {
  const ClusterView& view = view_of(call);
  call.reply.integer(view.is_down(member_named(call, view)) ? 1 : 0);
}

void keyslot(Call& call) {
  require_cluster(call);
  call.reply.integer(partition::slot_of(call[2]));
}

// Returns how many it visited.
int64_t visit_slot(const Call& call, int64_t slot, int64_t most, partition::EntryVisitor visit) {
  constexpr size_t kKeysAtOnce = 4096;
  SlotSet wanted;
  wanted.set(static_cast<size_t>(slot));
  int64_t count = 0;
  const auto visit_if_room = [&](const partition::Entry& entry) {
    if (count++ < most) visit(entry);
  };
  partition::SlotWalk walk(wanted);
  while (count < most && walk.step(call.keyspace, call.database, kKeysAtOnce, visit_if_room)) continue;
  return std::min(count, most);
}

void countkeysinslot(Call& call) {
  require_cluster(call);
  const int64_t slot = to_integer(call[2]);
  if (slot < 0 || slot >= kSlotCount) fail("ERR Invalid slot");
  call.reply.integer(visit_slot(call, slot, INT64_MAX, [](const partition::Entry&) {}));
}

void getkeysinslot(Call& call) {
  require_cluster(call);
  const int64_t slot = to_integer(call[2]);
  const int64_t most = to_integer(call[3]);
  if (slot < 0 || slot >= kSlotCount || most < 0) fail("ERR Invalid slot or number of keys");
  const auto start = call.reply.defer();
  const int64_t count =
      visit_slot(call, slot, most, [&](const partition::Entry& entry) { call.reply.bulk(entry.key()); });
  call.reply.finish_array(start, static_cast<size_t>(count));
}

void asking(Call& call) {
  require_cluster(call);
  call.engine.effects().set(call.session.modes, call.session.modes | kAsking);
  call.reply.ok();
}

// Every host is a primary, which serves the same either way.
void choose_reads(Call& call) {
  require_cluster(call);
  call.reply.ok();
}

constexpr uint32_t kClusterFlags = kLoading | kStale;

// clang-format off
constexpr CommandRow kClusterRows[] = {
    {"cluster|info", cluster_info, 2, kClusterFlags, {},
     "", "Describes the state of the cluster."},
    {"cluster|myid", myid, 2, kClusterFlags, {},
     "", "Gives this host's node id."},
    {"cluster|myshardid", myid, 2, kClusterFlags, {},
     "", "Gives the id of this host's shard, which is its node id."},
    {"cluster|slots", list_slots, 2, kClusterFlags, {},
     "", "Lists the ranges of slots, each with its host."},
    {"cluster|shards", list_shards, 2, kClusterFlags, {},
     "", "Lists the hosts, each with its ranges of slots."},
    {"cluster|nodes", list_nodes, 2, kClusterFlags, {},
     "", "Describes each host in a line of text."},
    {"cluster|replicas", replicas, 3, kAdmin | kClusterFlags, {},
     "node-id", "Lists a host's replicas. There are none."},
    {"cluster|slaves", replicas, 3, kAdmin | kClusterFlags, {},
     "node-id", "The same as CLUSTER REPLICAS."},
    {"cluster|count-failure-reports", count_failure_reports, 3, kAdmin | kClusterFlags, {},
     "node-id", "Gives 1 if this host gets no answer from that one."},
    {"cluster|keyslot", keyslot, 3, kClusterFlags, {},
     "key", "Gives a key's slot."},
    {"cluster|countkeysinslot", countkeysinslot, 3, kStale, {},
     "slot", "Counts this host's keys in a slot."},
    {"cluster|getkeysinslot", getkeysinslot, 4, kStale, {},
     "slot count", "Lists some of this host's keys in a slot."},
    {"asking", asking, 1, kFast, {},
     "", "Lets the next command use a slot that is moving to this host."},
    {"readonly", choose_reads, 1, kClusterFlags | kFast, {},
     "", "Allows reads from a cluster's replicas. There are none."},
    {"readwrite", choose_reads, 1, kClusterFlags | kFast, {},
     "", "Undoes READONLY."},
};
// clang-format on

}  // namespace

Family cluster_commands() { return {Group::cluster, kClusterRows}; }

}  // namespace shmdis::compat

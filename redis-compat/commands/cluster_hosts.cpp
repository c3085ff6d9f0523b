// What `shmdis cluster` asks of a host, and hosts ask of each other.
#include <openssl/crypto.h>

#include "partition/values/lock_value.h"
#include "redis-compat/clients/subscriptions.h"
#include "redis-compat/cluster/agent_mail.h"
#include "redis-compat/cluster/gate.h"
#include "redis-compat/cluster/shipment.h"
#include "redis-compat/engine/engine.h"

namespace shmdis::compat {
namespace {

void manage(Call& call) {
  using enum AgentOrder::Kind;
  require_cluster(call);
  Options options = call.options(2);
  const auto take = [&](std::string_view action, size_t operands) {
    return options.left() == operands + 1 && options.take(action);
  };
  AgentOrder::Kind kind = status;
  if (take("rebalance", 0)) {
    kind = rebalance;
  } else if (take("drain", 1)) {
    kind = drain;
  } else if (take("forget", 1) || (is_word(call.words.back(), "stopped") && take("forget", 2))) {
    kind = forget;
  } else if (!take("status", 0)) {
    fail(kSyntaxError);
  }
  if (!has_agent(call)) fail("ERR this host is alone, and owns every slot. Several hosts need `cluster-etcd`");
  if (!ask_agent(call, kind, options.rest())) fail("ERR CLUSTER MANAGE needs a connection to the server");
}

// A host gives the cluster's secret, and the id of the host that it means to reach.
const ClusterView& admit_host(const Call& call) {
  const ClusterView& view = require_cluster(call).view();
  const std::string& secret = view.map.secret;
  if (secret.empty() || call[2].size() != secret.size() ||
      CRYPTO_memcmp(call[2].data(), secret.data(), secret.size()) != 0) {
    fail("WRONGHOST this host is not in the cluster that has that secret");
  }
  if (call[3] != view.standing.id) fail("WRONGHOST this host has another id, {}", view.standing.id);
  return view;
}

void syncmap(Call& call) {
  admit_host(call);
  const auto epoch = static_cast<uint64_t>(to_count(call[4]));
  partition::raise_token_floor(call.keyspace.catalog(), static_cast<uint64_t>(to_count(call[5])));
  if (!call[6].empty() && epoch > admit_host(call).map.epoch) adopt_map(call.engine, ClusterMap::parse(call[6]));
  const ClusterView& view = admit_host(call);
  call.reply.array(5);
  call.reply.bulk_integer(static_cast<int64_t>(view.map.epoch));
  call.reply.bulk(view.map.epoch > epoch ? view.map.serialize() : "");
  call.reply.bulk_integer(static_cast<int64_t>(take_census(call.database).keys));
  call.reply.bulk_integer(static_cast<int64_t>(view.standing.leaving.count()));
  call.reply.bulk(cluster_trouble(call.keyspace).value());
}

void receive(const Call& call, std::string_view payload) {
  admit_host(call);
  const ClusterView* view = nullptr;
  const auto expects = [&](uint32_t slot) {
    if (view == nullptr) view = &admit_host(call);  // now that a partition is held
    return view->states[slot] == SlotState::arriving &&
           view->map.members[view->map.slots[slot].owner].store_id == call[4];
  };
  const bool landed =
      receive_shipment(call.engine, call[4], static_cast<uint64_t>(to_count(call[5])), payload, expects);
  call.reply.integer(landed ? 1 : 0);
}

void import_keys(Call& call) { receive(call, call[6]); }

void recall(Call& call) { receive(call, {}); }

void shipped(Call& call) {
  const SlotSet known = admit_host(call).standing.arrived;
  if (call[4].size() != sizeof(SlotSet)) fail(kSyntaxError);
  if (const auto slots = load<SlotSet>(call[4].data()); (slots & ~known).any()) {
    change_cluster_view(call.engine, [&](Standing& standing, ClusterMap&) { standing.arrived |= slots; });
  }
  call.reply.ok();
}

void relay(Call& call) {
  admit_host(call);
  if (call.size() % 2 != 0) call.fail_arity();
  for (size_t index = 4; index < call.size(); index += 2) {
    publish(call.engine, Topic::channel, call[index], call[index + 1]);
  }
  call.reply.ok();
}

// The slow log and monitors would show the secret.
constexpr uint32_t kBetweenHosts = kAdmin | kNoScript | kNoMulti | kSkipSlowlog | kSkipMonitor | kStale;

// clang-format off
constexpr CommandRow kClusterHostRows[] = {
    {"cluster|manage", manage, -3, kAdmin | kNoScript | kNoMulti | kStale, {},
     "<STATUS | REBALANCE | DRAIN node-id | FORGET node-id> [STOPPED]", "Does the work of `shmdis cluster`."},
    {"cluster|syncmap", syncmap, 7, kBetweenHosts, {},
     "secret node-id epoch token map", "Between hosts: compares maps, and takes the newer."},
    {"cluster|import", import_keys, 7, kBetweenHosts | kWrite | kDenyOom, {},
     "secret node-id store-id number payload", "Between hosts: takes a shipment of keys."},
    {"cluster|recall", recall, 6, kBetweenHosts, {},
     "secret node-id store-id number", "Between hosts: says whether a shipment has landed. If not, it never will."},
    {"cluster|shipped", shipped, 5, kBetweenHosts, {},
     "secret node-id slots", "Between hosts: says that no key of these slots is left at their source."},
    {"cluster|relay", relay, -6, kBetweenHosts, {},
     "secret node-id channel message [channel message ...]", "Between hosts: publishes messages on this one alone."},
};
// clang-format on

}  // namespace

Family cluster_host_commands() { return {Group::cluster, kClusterHostRows}; }

}  // namespace shmdis::compat

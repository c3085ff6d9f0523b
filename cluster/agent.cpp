#include "cluster/agent.h"

#include <unistd.h>

#include <thread>

#include "cluster/plan.h"

namespace shmdis::cluster {
namespace {

using namespace std::chrono_literals;
using compat::AgentOrder;
using compat::Engine;

MemberIndex member_called(const ClusterMap& map, const std::string& id) {
  const MemberIndex index = map.index_of(id);
  if (index == kNobody) throw std::runtime_error(fmt::format("no host has the id '{}'", compat::excerpt(id, 64)));
  return index;
}

bool is_silent(const Neighbours::AllNews& news, const Member& member) {
  const auto found = news.find(member.id);
  return found != news.end() && found->second.is_silent;
}

}  // namespace

Agent::Agent(shm::Transaction& transaction, const partition::Catalog& catalog, compat::Host& host)
    : local_(transaction, catalog, host) {}

void Agent::run() {
  coordinator_.start();
  keep_running(local_, "move slots", [this] { mover_.step(); });
  keep_running(local_, "answer a client", [this] { serve_order(); });
  // They can be changed where no reply can wait for etcd, as in a script.
  keep_running(local_, "share rate policies", [this, shared_version = uint64_t{0}]() mutable {
    uint64_t version = 0;
    local_.transact([&](Engine& engine) { version = engine.state().version; });
    if (version != shared_version && local_.view()->refusal().empty()) share_policies();
    shared_version = version;
    std::this_thread::sleep_for(100ms);
  });
  keep_running(local_, "read its mail", [this] { sort_orders(); });
  while (true) pause();
}

void Agent::sort_orders() {
  std::vector<AgentOrder> orders = local_.take_orders();
  neighbours_.follow_map();
  for (AgentOrder& order : orders) {
    if (order.kind == AgentOrder::Kind::publish) {
      neighbours_.relay(order.words[0], order.words[1]);
      continue;
    }
    const std::lock_guard guard(mutex_);
    orders_.push_back(std::move(order));
    has_orders_.notify_one();
  }
}

void Agent::serve_order() {
  std::unique_lock lock(mutex_);
  has_orders_.wait(lock, [&] { return !orders_.empty(); });
  const AgentOrder order = std::move(orders_.front());
  orders_.pop_front();
  lock.unlock();
  resp::Writer reply;
  try {
    carry_out(order, reply);
  } catch (const Refusal& refusal) {
    reply.error(refusal.what());
  } catch (const std::runtime_error& error) {
    const bool is_policy = order.kind == AgentOrder::Kind::share_policies;
    reply.error(fmt::format("ERR {}{}", is_policy ? "changed on this host alone so far: " : "", error.what()));
  }
  local_.answer(order, reply.buffer().view());
}

void Agent::carry_out(const AgentOrder& order, resp::Writer& reply) {
  switch (order.kind) {
    case AgentOrder::Kind::status:
      return write_status(reply);
    case AgentOrder::Kind::share_policies:
      share_policies();
      neighbours_.sync();
      return reply.raw(order.words[0]);
    case AgentOrder::Kind::drain:
      plan([&](ClusterMap& map) { plan_drain(map, member_called(map, order.words[0])); });
      break;
    case AgentOrder::Kind::forget:
      forget(order.words[0], order.words.size() > 1);
      break;
    default:
      plan([](ClusterMap& map) { plan_rebalance(map); });
  }
  reply.ok();
}

// What differs from this host's map was changed here.
void Agent::share_policies() {
  const std::lock_guard guard(policies_mutex_);
  std::map<std::string, std::optional<compat::RatePolicy>> changes;
  local_.transact([&](Engine& engine) {
    changes.clear();
    compat::for_each_difference(compat::load_cluster_view(engine.keyspace()).map.policies,
                                compat::own_rate_policies(engine.keyspace()),
                                [&](const std::string& name, const compat::RatePolicy* policy) {
                                  changes[name] = policy != nullptr ? std::optional(*policy) : std::nullopt;
                                });
  });
  if (changes.empty()) return;
  coordinator_.change([&](ClusterMap& map) {
    for (const auto& [name, policy] : changes) {
      map.policies.erase(name);
      if (policy) map.policies.emplace(name, *policy);
    }
  });
}

// The number of slots that have yet to move, and for each host its id, address, state, slots, the slots that it is to
// have, its keys if they are known, and its trouble.
void Agent::write_status(resp::Writer& reply) {
  const auto view = local_.view();  // first, so that every host that answers has this map or a later one
  const ClusterMap& map = view->map;
  Neighbours::AllNews news = neighbours_.sync();
  local_.transact([&](Engine& engine) {
    news[view->standing.id].report = {take_census(engine.keyspace().database(0)).keys, view->standing.leaving.count(),
                                      std::string(compat::cluster_trouble(engine.keyspace()).value())};
  });
  if (view->self == kNobody) {
    const std::string& trouble = news[view->standing.id].report.value().trouble;
    throw Refusal(fmt::format("{}{}{}", view->refusal(), trouble.empty() ? "" : ": ", trouble));
  }
  uint64_t unheard_slots = 0;
  for (const auto& [id, each] : news) unheard_slots += each.report && !each.is_silent ? each.report->leaving_slots : 0;
  const uint64_t unsettled_slots = map.slots_where([](const SlotPlace& place) { return !place.is_settled(); }).count();

  reply.array(1 + 7 * map.members.size());
  reply.integer(static_cast<int64_t>(unsettled_slots != 0 ? unsettled_slots : unheard_slots));
  for (size_t index = 0; index < map.members.size(); ++index) {
    const Member& member = map.members[index];
    const Neighbours::News& its = news[member.id];
    reply.bulk(member.id);
    reply.bulk(member.address());
    reply.bulk(its.is_silent ? "down" : member.drained ? "drained" : "up");
    for (const auto role : {&SlotPlace::owner, &SlotPlace::goal}) {
      reply.integer(
          static_cast<int64_t>(map.slots_where([&](const SlotPlace& place) { return place.*role == index; }).count()));
    }
    reply.bulk(its.report ? std::to_string(its.report->keys) : "?");
    reply.bulk(its.failure.empty() && its.report ? its.report->trouble : its.failure);
  }
}

void Agent::plan(FunctionRef<void(ClusterMap&)> edit) {
  const Neighbours::AllNews news = neighbours_.sync();
  coordinator_.change([&](ClusterMap& map) {
    const std::vector<SlotPlace> before = map.slots;
    edit(map);
    for (size_t slot = 0; slot < before.size(); ++slot) {
      const SlotPlace& place = map.slots[slot];
      if (place == before[slot] || place.is_settled()) continue;
      for (const Member* member : {&map.members[place.owner], &map.members[place.goal]}) {
        if (!is_silent(news, *member)) continue;
        throw std::runtime_error(
            fmt::format("the host {} at {} is down. Start it or forget it first", member->id, member->address()));
      }
    }
  });
}

void Agent::forget(const std::string& id, bool is_stopped) {
  Neighbours::AllNews news = neighbours_.sync();
  bool has_stopped = false;
  const auto edit = [&](ClusterMap& map) {
    if (map.has_forgotten(id)) return;
    const MemberIndex index = member_called(map, id);
    const Member& member = map.members[index];
    if (const size_t slots = map.slots_on(index).count(); slots != 0) {
      if (!is_silent(news, member) || (is_stopped && !has_stopped)) {
        throw std::runtime_error(fmt::format("the host at {} is running, and has {} slots. Drain it, or stop it first",
                                             member.address(), slots));
      }
      const std::optional<HostReport>& report = news[id].report;
      if (!is_stopped) {
        throw Refusal(fmt::format(
            "CONFIRM Forgetting the host at {} loses every key that it has in {} slots{}. If it, or an application "
            "attached to its store, is still running, those slots will have two owners.",
            member.address(), slots, report ? fmt::format(" ({} keys when it last answered)", report->keys) : ""));
      }
    }
    forget_member(map, index);
  };
  // A host that was stopped just now still has its lease for a moment, or longer if etcd elects a leader meanwhile.
  const auto deadline = std::chrono::steady_clock::now() + 4 * Coordinator::kLeaseTime;
  while (is_stopped && news[id].is_silent && std::chrono::steady_clock::now() < deadline) {
    has_stopped = !coordinator_.has_lease(id);
    if (has_stopped) break;
    std::this_thread::sleep_for(100ms);
  }
  coordinator_.change(edit);
  neighbours_.sync();
}

}  // namespace shmdis::cluster

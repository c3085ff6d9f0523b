#include "redis-compat/cluster/agent_mail.h"

#include "redis-compat/cluster/gate.h"
#include "redis-compat/engine/engine.h"
#include "redis-compat/rdb/reader.h"
#include "redis-compat/rdb/writer.h"

namespace shmdis::compat {
namespace {

// 0 if it is not running.
uint64_t agent_identity(const Engine& engine) {
  const Peer* peer = find_peer(engine.transaction(), engine.state(), kClusterSlot);
  const uint64_t identity = peer != nullptr ? shm::peek(peer->identity) : 0;
  return identity != 0 && is_current(engine.transaction(), identity) ? identity : 0;
}

void post(const Call& call, uint64_t agent, AgentOrder::Kind kind, Words words) {
  rdb::Writer writer(false);
  writer.fixed(kind);
  writer.fixed(call.engine.address_of(call.session));
  for (const std::string_view word : words) writer.string(word);
  call.engine.effects().send({agent, 0}, Mail::lines, writer.buffer().view());
}

}  // namespace

AgentOrder AgentOrder::parse(std::string_view payload) {
  rdb::Reader reader(payload);
  AgentOrder order{reader.fixed<Kind>(), reader.fixed<Address>()};
  while (!reader.at_end()) order.words.push_back(reader.string());
  return order;
}

bool has_agent(const Call& call) { return !call.settings().cluster_etcd.empty(); }

void tell_agent(const Call& call, AgentOrder::Kind kind, Words words) {
  if (!has_agent(call)) return;
  if (const uint64_t agent = agent_identity(call.engine)) post(call, agent, kind, words);
}

bool ask_agent(const Call& call, AgentOrder::Kind kind, Words words) {
  if (!has_agent(call) || call.caller != Call::Caller::client || call.session.attached) return false;
  Engine& engine = call.engine;
  require_cluster(call).settled_view();
  const uint64_t agent = agent_identity(engine);
  if (agent == 0) throw shm::Busy{kClusterSlot};
  post(call, agent, kind, words);
  engine.begin_wait(call.session);
  engine.effects().after_commit([&engine, agent, client_id = call.session.id] {
    engine.host().repeat([&engine, agent, client_id] {
      const bool has_died = agent_identity(engine) != agent;
      if (has_died) engine.deliver_mail();  // it may have answered first
      const Session* session = engine.find_session(client_id);
      if (session == nullptr || (session->modes & kAwaiting) == 0) return true;
      if (has_died) engine.end_wait(client_id, "TRYAGAIN The cluster agent was replaced before it had answered");
      return has_died;
    });
  });
  return true;
}

}  // namespace shmdis::compat

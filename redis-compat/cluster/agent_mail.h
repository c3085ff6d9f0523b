// How commands reach the host's cluster agent, the one process that talks to etcd and to other hosts.
#pragma once

#include "redis-compat/call.h"
#include "redis-compat/clients/clients.h"

namespace shmdis::compat {

struct AgentOrder {
  enum class Kind : uint8_t {
    publish,         // channel, message
    share_policies,  // the reply to give once every host has them
    status,
    rebalance,
    drain,   // id
    forget,  // id, and a second word if the operator has confirmed that the host is stopped
  };

  Kind kind;
  Address client;  // that waits for the answer
  std::vector<std::string> words;

  static AgentOrder parse(std::string_view payload);
};

// Whether there are other hosts to tell. If there are not, the functions below do nothing.
bool has_agent(const Call& call);
// The order is lost if the agent is being replaced.
void tell_agent(const Call& call, AgentOrder::Kind kind, Words words);
// Has the client wait for the agent's reply. False if it cannot, as inside MULTI.
bool ask_agent(const Call& call, AgentOrder::Kind kind, Words words);

}  // namespace shmdis::compat

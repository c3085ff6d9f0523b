// Becoming a replica, and what a server with no replicas of its own answers.
#include "redis-compat/config/directives.h"
#include "redis-compat/engine/engine.h"
#include "redis-compat/replica.h"

namespace shmdis::compat {
namespace {

void role(Call& call) {
  const Primary& primary = call.settings().primary;
  resp::Writer& reply = call.reply;
  if (!primary) {
    reply.array(3);
    reply.field("master", 0);
    return reply.array(0);
  }
  constexpr std::array kPhaseNames = {"connect", "connecting", "handshake", "sync", "sync", "connected"};
  const LinkState::Phase phase = link_phase(call.engine);
  const std::optional<Position> position = load_position(call.keyspace);
  reply.array(5);
  reply.field("slave", primary.host);
  reply.integer(primary.port);
  reply.bulk(kPhaseNames[static_cast<size_t>(phase)]);
  reply.integer(phase == LinkState::Phase::up && position ? position->offset : -1);
}

void replicaof(Call& call) {
  if (call.settings().cluster_enabled) fail("ERR REPLICAOF not allowed in cluster mode.");
  Engine& engine = call.engine;
  const LinkState& link = engine.state().link;
  Settings settings = load_settings(call.keyspace, engine.state());
  if (link.incomplete && link.phase == LinkState::Phase::loading) fail(kLoadingError);
  const Primary old = settings.primary;
  if (const Refusal refusal = find_directive("replicaof")->assign(settings, fmt::format("{} {}", call[1], call[2]))) {
    fail("ERR {}", *refusal);
  }
  if (settings.primary == old) return call.reply.simple(old ? "OK Already connected to specified master" : "OK");

  if (!settings.primary) store_position(call.keyspace, std::nullopt);
  store_link_error(call.keyspace, "");
  store_settings(call.keyspace, engine.state(), settings);
  engine.effects().after_commit([&engine, &link, primary = settings.primary] {
    ++link.orders;
    if (!primary) link.incomplete = false;
    engine.refresh();
    engine.host().log(LogLevel::notice, primary ? fmt::format("REPLICAOF has made this server a replica of {}:{}",
                                                              primary.host, primary.port)
                                                : "REPLICAOF NO ONE has made this server a primary");
    engine.host().call_supervisor();
  });
  call.reply.ok();
}

// No replica will ever answer, so a client that wants one waits until its timeout, the last word.
bool waits_for_replicas(const Call& call, int64_t replicas) {
  if (call.caller == Call::Caller::waker) return false;
  const int64_t deadline_ms = call.deadline_in_ms(call.words.back());
  return replicas > 0 && call.block({.deadline_ms = kNoDeadline, .retry_ms = deadline_ms});
}

void wait(Call& call) {
  if (call.settings().primary) {
    fail(
        "ERR WAIT cannot be used with replica instances. Please also note that since Redis 4.0 if a replica is "
        "configured to be writable (which is not the default) writes to replicas are just local and are not "
        "propagated.");
  }
  if (!waits_for_replicas(call, to_integer(call[1]))) call.reply.integer(0);
}

void waitaof(Call& call) {
  const int64_t local = to_integer_in(call[1], 0, 1);
  const int64_t replicas = to_count(call[2]);
  if (call.settings().primary) {
    fail(
        "ERR WAITAOF cannot be used with replica instances. Please also note that writes to replicas are just local "
        "and are not propagated.");
  }
  if (local != 0) fail("ERR WAITAOF cannot be used when numlocal is set but appendonly is disabled.");
  if (waits_for_replicas(call, replicas)) return;
  call.reply.array(2);
  call.reply.integer(0);
  call.reply.integer(0);
}

// clang-format off
constexpr CommandRow kReplicationRows[] = {
    {"role", role, 1, kAnyTime | kFast, {},
     "", "Says whether this server is a primary or a replica, and how far a replica has got."},
    {"replicaof", replicaof, 3, kAdmin | kNoScript | kStale, {},
     "<host port | NO ONE>", "Follows a Redis or Valkey primary, replacing all keys with its own, or stops following."},
    {"slaveof", replicaof, 3, kAdmin | kNoScript | kStale, {},
     "<host port | NO ONE>", "Is an older name for REPLICAOF."},
    {"wait", wait, 3, kBlocking, {},
     "numreplicas timeout", "Waits for replicas to acknowledge writes. There are none, so it returns 0."},
    {"waitaof", waitaof, 4, kBlocking, {},
     "numlocal numreplicas timeout", "Waits for append-only files to be synced. There are none, so it returns zeros."},
};
// clang-format on

}  // namespace

Family replication_commands() { return {Group::server, kReplicationRows}; }

}  // namespace shmdis::compat

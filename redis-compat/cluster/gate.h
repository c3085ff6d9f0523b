#pragma once

#include <memory>

#include "redis-compat/call.h"
#include "redis-compat/cluster/cluster_view.h"

namespace shmdis::compat {

struct Command;

// Decides, for one thread in cluster mode, whether a request's keys are this host's to serve. It does so inside the
// request's transaction and under its keys' lock, so the answer holds until the commit.
class ClusterGate {
 public:
  explicit ClusterGate(Engine& engine);

  // Inside a transaction. It lasts until the next call.
  const ClusterView& view() {
    if (version_ != state_.version.load(std::memory_order_acquire)) [[unlikely]] {
      reload();
    }
    return *view_;
  }
  // The same, but just after a start it throws shm::Busy until the host has found its cluster.
  const ClusterView& settled_view();

  // Each returns the error that the request must get, or nothing, and throws shm::Busy if it should wait a moment.
  // `digests` may be null.
  std::string objection(const Session& session, const Command& command, Words words, const uint64_t* digests);
  std::string nested_objection(const Session& session, const Command& command, Words words, Call::Caller caller);

  // Whether the script that is about to run must keep to one slot.
  void begin_script(bool confined);
  // Inside a transaction: ends the session's subscriptions to shard channels whose slots have gone.
  void review(Session& session);

 private:
  void reload();
  void gather(const Command& command, Words words, const uint64_t* digests);
  void gather_queue(const Session& session);
  [[nodiscard]] bool crosses_slots() const;
  std::string judge_keyless(const Command& command);
  std::string judge(const Session& session, const Command& command, Call::Caller caller);
  std::string judge_leaving(const Session& session, const Command& command, bool vouched_for);
  [[nodiscard]] size_t count_missing(const Session& session) const;
  // Both throw shm::Busy for a while after `start_ms`. After that, the second gives the error.
  void hold_from(int64_t start_ms) const;
  [[nodiscard]] std::string wait_from(int64_t start_ms) const;

  Engine& engine_;
  partition::Keyspace& keyspace_;
  const ServerState& state_;
  uint64_t version_ = UINT64_MAX;
  std::unique_ptr<const ClusterView> view_;
  const Command* token_command_;

  // Of the command that is being judged.
  std::vector<partition::Key> keys_;
  size_t channel_count_ = 0;  // of those
  bool writes_ = false;
  // Of the request that it is part of.
  std::vector<std::string_view> admitted_;  // its keys, if their slot is moving
  std::optional<uint32_t> request_slot_;
  std::optional<uint32_t> script_slot_;
  bool confined_ = false;
};

// Fails unless cluster mode is on.
ClusterGate& require_cluster(const Call& call);

}  // namespace shmdis::compat

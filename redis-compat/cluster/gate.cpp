#include "redis-compat/cluster/gate.h"

#include "redis-compat/clients/multi.h"
#include "redis-compat/clients/subscriptions.h"
#include "redis-compat/cluster/shipment.h"
#include "redis-compat/engine/engine.h"

namespace shmdis::compat {
namespace {

using partition::Key;

// What normally takes a millisecond or two is waited for, for this long.
constexpr int64_t kLongestWaitMs = 1000;
constexpr int64_t kLongestJoinMs = 2000;
constexpr std::string_view kFlushingCommands[] = {"flushall", "flushdb", "partition.flush", "dict.drop"};
constexpr std::string_view kSplitKeys = "TRYAGAIN Multiple keys request during rehashing of slot";

Key key_among(partition::Keyspace& keyspace, Words words, const uint64_t* digests, size_t index) {
  return digests != nullptr && digests[index] != 0 ? Key{words[index], digests[index]} : keyspace.key(words[index]);
}

}  // namespace

ClusterGate::ClusterGate(Engine& engine)
    : engine_(engine),
      keyspace_(engine.keyspace()),
      state_(engine.state()),
      token_command_(engine.commands().find("lock.acquire")) {}

void ClusterGate::reload() {
  const uint64_t version = state_.version.load();
  view_ = std::make_unique<const ClusterView>(load_cluster_view(keyspace_));
  version_ = version;
}

const ClusterView& ClusterGate::settled_view() {
  const ClusterView& now = view();
  if (!now.standing.confirmed && std::abs(keyspace_.now_ms() - state_.started_ms) < kLongestJoinMs) {
    throw shm::Busy{kClusterSlot};
  }
  return now;
}

std::string ClusterGate::objection(const Session& session, const Command& command, Words words,
                                   const uint64_t* digests) {
  if (command.key_shape == Command::KeyShape::one) [[likely]] {
    const Key key = key_among(keyspace_, words, digests, static_cast<size_t>(command.keys[0].start));
    keyspace_.locate(*session.database, key);
    if (view().states[key.slot()] == SlotState::served) return {};
  }
  keys_.clear();
  admitted_.clear();
  channel_count_ = 0;
  writes_ = false;
  request_slot_.reset();
  (command.flags & kNotQueued) != 0 && command.name == "exec" ? gather_queue(session) : gather(command, words, digests);
  if (keys_.empty()) return judge_keyless(command);
  if (crosses_slots()) return "CROSSSLOT Keys in request don't hash to the same slot";
  request_slot_ = keys_[0].slot();
  return judge(session, command, Call::Caller::client);
}

std::string ClusterGate::nested_objection(const Session& session, const Command& command, Words words,
                                          Call::Caller caller) {
  keys_.clear();
  channel_count_ = 0;
  writes_ = false;
  gather(command, words, nullptr);
  if (keys_.empty()) return judge_keyless(command);
  if (caller != Call::Caller::script) return judge(session, command, caller);

  if (crosses_slots()) {
    return fmt::format("ERR Command '{}' in script attempted to access keys that don't hash to the same slot",
                       command.name);
  }
  std::string error = judge(session, command, caller);
  // An error would leave the script half done, whereas waiting undoes it, and the slot is soon whole again.
  if (!error.empty() && view_->states[keys_[0].slot()] != SlotState::elsewhere) hold_from(view_->standing.changed_ms);
  if (error.starts_with("MOVED") || error.starts_with("ASK")) {
    return "ERR Script attempted to access a non local key in a cluster node";
  }
  if (!script_slot_) script_slot_ = keys_[0].slot();
  if (confined_ && script_slot_ != keys_[0].slot()) {
    return "ERR Script attempted to access keys that do not hash to the same slot";
  }
  return error;
}

void ClusterGate::begin_script(bool confined) {
  confined_ = confined;
  script_slot_ = request_slot_;
}

void ClusterGate::gather(const Command& command, Words words, const uint64_t* digests) {
  const auto add = [&](size_t index, uint16_t /*flags*/ = 0) {
    keys_.push_back(key_among(keyspace_, words, digests, index));
  };
  const KeySpec& first = command.keys[0];
  if (command.key_shape == Command::KeyShape::one) [[likely]] {
    add(static_cast<size_t>(first.start));
  } else if (command.key_shape != Command::KeyShape::none) {
    for_each_key(command, words, add);
  } else if ((first.flags & kNotKey) != 0) {
    for (size_t index = 1; index < (first.last < 0 ? words.size() : 2); ++index, ++channel_count_) add(index);
  }
  writes_ |= (command.flags & (kWrite | kReadOnly)) != kReadOnly && (command.flags & kNotQueued) == 0;
}

void ClusterGate::gather_queue(const Session& session) {
  if ((session.modes & kMultiFailed) != 0) return;
  const std::vector<std::string_view> all_words = words_of(session.queue);
  Words words = all_words;
  for (const auto& [command, word_count] : session.queue.commands) {
    gather(*command, words.first(word_count), nullptr);
    words = words.subspan(word_count);
  }
}

bool ClusterGate::crosses_slots() const {
  return std::any_of(keys_.begin() + 1, keys_.end(), [&](const Key& key) { return key.slot() != keys_[0].slot(); });
}

std::string ClusterGate::judge_keyless(const Command& command) {
  if (command.name == "ping") settled_view();  // so that a host that answers has joined, if it can
  if ((command.flags & kPubSub) != 0 && view().is_outcast()) return std::string(view_->refusal());
  if ((command.flags & (kReadOnly | kWrite)) == 0) return {};
  if (std::ranges::count(kFlushingCommands, command.name) == 0) return std::string(settled_view().refusal());
  // Keys that were flushed here must not land elsewhere afterwards.
  const PendingShipment pending(keyspace_);
  return pending ? wait_from(pending.packed_ms()) : "";
}

std::string ClusterGate::judge(const Session& session, const Command& command, Call::Caller caller) {
  const uint32_t slot = keys_[0].slot();
  keyspace_.locate(*session.database, keys_[0]);
  const SlotState state = view().states[slot];
  if (state == SlotState::served) [[likely]] {
    return {};
  }
  if (state == SlotState::elsewhere) return settled_view().moved(slot);
  if (state == SlotState::sealed) return &command == token_command_ ? wait_from(view_->standing.changed_ms) : "";

  // The request as a whole was judged first, so its keys may come and go while it runs.
  const auto is_admitted = [&](const Key& key) {
    return std::find(admitted_.begin(), admitted_.end(), key.name) != admitted_.end();
  };
  const bool vouched_for = caller == Call::Caller::transaction ||
                           (caller == Call::Caller::script && std::all_of(keys_.begin(), keys_.end(), is_admitted));
  std::string error;
  if (state == SlotState::leaving) {
    error = judge_leaving(session, command, vouched_for);
  } else if (!vouched_for && caller != Call::Caller::waker) {
    if ((session.modes & kAsking) == 0) return view_->moved(slot);
    // A client is sent here for one key only if the source lacks it. Nothing says so of a key that a script makes up.
    const auto is_another = [&](const Key& key) { return key.name != keys_[0].name; };
    const bool in_doubt = caller == Call::Caller::script || std::any_of(keys_.begin(), keys_.end(), is_another);
    if (in_doubt && !view_->standing.arrived[slot] && count_missing(session) != 0) error = kSplitKeys;
  }
  if (error.empty() && caller == Call::Caller::client) {
    for (const Key& key : keys_) admitted_.push_back(key.name);
  }
  return error;
}

std::string ClusterGate::judge_leaving(const Session& session, const Command& command, bool vouched_for) {
  const size_t missing = vouched_for ? 0 : count_missing(session);
  const PendingShipment pending(keyspace_);
  const auto is_on_its_way = [&](const Key& key) { return pending.may_have(key); };
  if ((writes_ || missing != 0) && std::any_of(keys_.begin(), keys_.end(), is_on_its_way)) {
    return wait_from(pending.packed_ms());
  }
  if (missing != 0) return missing == keys_.size() ? view_->ask(keys_[0].slot()) : std::string(kSplitKeys);
  if (&command == token_command_) return wait_from(std::max(pending.packed_ms(), view_->standing.changed_ms));
  return {};
}

// Shard channels are on a slot's owner to the last.
size_t ClusterGate::count_missing(const Session& session) const {
  if (channel_count_ == keys_.size()) return 0;
  const auto is_missing = [&](const Key& key) { return !keyspace_.find(*session.database, key); };
  return static_cast<size_t>(std::count_if(keys_.begin(), keys_.end(), is_missing));
}

void ClusterGate::hold_from(int64_t start_ms) const {
  if (std::abs(keyspace_.now_ms() - start_ms) < kLongestWaitMs) throw shm::Busy{kClusterSlot};
}

std::string ClusterGate::wait_from(int64_t start_ms) const {
  hold_from(start_ms);
  return "TRYAGAIN Keys are on their way to a host that has not answered yet";
}

void ClusterGate::review(Session& session) {
  const auto& channels = session.subscriptions[static_cast<size_t>(Topic::shard_channel)];
  for (const std::string& name : std::vector(channels.begin(), channels.end())) {
    if (view().states[partition::slot_of(name)] != SlotState::elsewhere) continue;
    unsubscribe(engine_, session, Topic::shard_channel, name);
    resp::Writer push;
    push.array(3);
    push.bulk("sunsubscribe");
    push.bulk(name);
    push.integer(static_cast<int64_t>(channels.size()));
    engine_.effects().send(engine_.address_of(session), Mail::push, push.buffer().view());
  }
}

ClusterGate& require_cluster(const Call& call) {
  if (call.engine.cluster() == nullptr) fail("ERR This instance has cluster support disabled");
  return *call.engine.cluster();
}

}  // namespace shmdis::compat

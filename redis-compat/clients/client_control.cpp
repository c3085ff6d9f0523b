#include "redis-compat/clients/client_control.h"

#include <algorithm>

#include "redis-compat/clients/blocking.h"
#include "redis-compat/engine/engine.h"

namespace shmdis::compat {
namespace {

std::string flags_of(const ClientRecord& record, const ClientLabels& labels) {
  const ClientRecord::Activity& activity = record.activity;
  const auto has = [&](uint32_t mode) { return (activity.modes & mode) != 0; };
  const std::pair<bool, char> letters[] = {
      {has(kMonitoring), 'O'},
      {has(kSubscribed), 'P'},
      {has(kInMulti), 'x'},
      {record.waiter != 0 || has(kPaused), 'b'},
      {has(kTracking), 't'},
      {activity.redirect_broken, 'R'},
      {activity.tracks_prefixes, 'B'},
      {has(kClosing), 'c'},
      {labels.address.ends_with(":0"), 'U'},  // only a Unix socket has no port
      {activity.no_evict, 'e'},
      {has(kNoTouch), 'T'},
  };
  std::string flags;
  for (const auto& [shown, letter] : letters) {
    if (shown) flags += letter;
  }
  return flags.empty() ? "N" : flags;
}

std::string describe(Engine& engine, uint64_t identity, const ClientRecord& record, const ClientLabels& labels) {
  const ClientRecord::Activity& activity = record.activity;
  const auto seconds_since = [&](int64_t ms) { return std::max<int64_t>(engine.keyspace().now_ms() - ms, 0) / 1000; };
  return fmt::format(
      "id={} addr={} laddr={} fd={} name={} age={} idle={} flags={} db={} sub={} psub={} ssub={} multi={} watch={} "
      "qbuf={} qbuf-free={} argv-mem=0 multi-mem={} obl={} oll=0 omem={} tot-mem={} events={} cmd={} user={} redir={} "
      "resp={} lib-name={} lib-ver={} io-thread={} tot-net-in={} tot-net-out={} tot-cmds={}",
      record.id, labels.address, labels.local_address, record.descriptor, labels.name,
      seconds_since(record.connected_ms), seconds_since(activity.last_active_ms), flags_of(record, labels),
      activity.database, activity.subscriptions[0], activity.subscriptions[1], activity.subscriptions[2],
      (activity.modes & kInMulti) != 0 ? int64_t{activity.queued_commands} : -1, activity.watched_keys,
      activity.unparsed_bytes, activity.spare_input_bytes, activity.queued_bytes, activity.unsent_bytes,
      activity.unsent_bytes,
      sizeof(Session) + activity.unparsed_bytes + activity.spare_input_bytes + activity.queued_bytes +
          activity.unsent_bytes,
      activity.unsent_bytes != 0 ? "rw" : "r",
      activity.last_command != 0 ? engine.commands().all()[activity.last_command - 1].name : "NULL", labels.user,
      (activity.modes & kTracking) != 0 ? static_cast<int64_t>(activity.redirect_id) : -1, activity.resp3 ? 3 : 2,
      labels.library_name, labels.library_version, identity % shm::kSlots, activity.input_bytes, activity.output_bytes,
      activity.commands);
}

}  // namespace

std::string describe_client(Engine& engine, const Peer& peer, const ClientRecord& record) {
  return describe(engine, peer.identity, ClientRecord(record), labels_of(engine.transaction(), record));
}

std::string describe_client(Engine& engine, const Session& session, const CommandRow* command) {
  const int64_t now_ms = engine.keyspace().now_ms();
  ClientRecord record{
      .activity = Engine::activity_of(session), .id = session.id, .connected_ms = now_ms, .descriptor = -1};
  if (session.record != nullptr) {
    record.connected_ms = session.record->connected_ms;
    record.descriptor = session.record->descriptor;
  }
  record.activity.last_active_ms = now_ms;
  if (command != nullptr) record.activity.last_command = static_cast<const Command*>(command)->id + 1;
  return describe(engine, engine.peer().identity, record, session.labels);
}

void kill_client(const Call& call, const Peer& peer, const ClientRecord& record) {
  Effects& effects = call.engine.effects();
  call.engine.transaction().set(record.killed, 1);
  if (record.id == call.session.id)
    return effects.after_commit([&session = call.session] { session.modes |= kClosing; });
  stop_waiting(call.engine, peer, record, WaitEnd::silence);  // or it could yet be handed an element
  effects.send({peer.identity, record.id}, Mail::kill, {});
}

}  // namespace shmdis::compat

#include "redis-compat/clients/blocking.h"

#include <bitset>
#include <map>

#include "redis-compat/engine/engine.h"

namespace shmdis::compat {
namespace {

constexpr uint8_t kOnAnyChange = 0x80;
constexpr uint8_t kInLine = 0x40;

// Each word follows, as a 64-bit size and its bytes.
struct Waiter {
  uint64_t word_count;
  uint64_t first_key;
  uint64_t key_count;
  int64_t deadline_ms;
  int64_t retry_ms;  // as its thread knows it, if it is in line
  uint32_t database;
  uint8_t detail;  // the type that it waits for, kOnAnyChange and kInLine
  bool resp3;

  [[nodiscard]] std::vector<std::string_view> words() const {
    std::vector<std::string_view> words(word_count);
    const char* next = reinterpret_cast<const char*>(this + 1);
    for (std::string_view& word : words) {
      word = {next + sizeof(uint64_t), load<uint64_t>(next)};
      next = word.end();
    }
    return words;
  }
};

Note note_for(const shm::Journal& journal, const Peer& peer, const ClientRecord& record, const Waiter& waiter) {
  return {peer.identity, journal.offset_of(&record), Note::Kind::waiter, waiter.detail};
}

void end_wait(Engine& engine, const Peer& peer, const ClientRecord& record, std::string_view reply) {
  partition::Keyspace& keyspace = engine.keyspace();
  shm::Transaction& transaction = engine.transaction();
  const auto& waiter = transaction.at<Waiter>(record.waiter);
  const std::vector<std::string_view> words = waiter.words();
  for (const std::string_view name : Words(words).subspan(waiter.first_key, waiter.key_count)) {
    Notes(keyspace, keyspace.database(waiter.database), keyspace.key(name))
        .remove(note_for(transaction, peer, record, waiter));
  }
  arena_of(keyspace, peer).free(record.waiter);
  transaction.set(record.waiter, 0);
  if (!reply.empty()) engine.effects().send({peer.identity, record.id}, Mail::reply, reply);
}

// If the waiter goes on waiting, returns its Wait::retry_ms.
std::optional<int64_t> serve(Engine& engine, const partition::Database& database, const Note& note) {
  shm::Transaction& transaction = engine.transaction();
  const Peer& peer = engine.peer_of(note.identity);
  // What is handed to the dead is lost, and nobody watches over a guest, or over workers when their server is gone.
  if (engine.is_guest() || is_guest_identity(note.identity)) transaction.recover(note.identity % shm::kSlots);
  transaction.lock(peer.lock);
  if (!is_current(transaction, note.identity)) return kNoDeadline;
  const auto& record = transaction.at<ClientRecord>(note.who);
  const auto& waiter = transaction.at<Waiter>(record.waiter);
  const std::vector<std::string_view> words = waiter.words();

  Session stand_in;
  stand_in.id = record.id;
  stand_in.attached = is_guest_identity(note.identity);
  stand_in.database = &database;
  stand_in.labels = labels_of(transaction, record);
  // Its rights may have changed while it waited. If its user is gone, it is about to be closed.
  if (!engine.access().impersonate(stand_in, stand_in.labels.user)) return kNoDeadline;
  stand_in.reply.set_resp3(waiter.resp3);
  engine.run_nested(stand_in, stand_in.reply, *engine.commands().resolve(words), words, Call::Caller::waker);
  if (stand_in.reply.buffer().empty()) return stand_in.blocked_until_ms;
  end_wait(engine, peer, record, stand_in.reply.buffer().view());
  return std::nullopt;
}

bool is_in_line(const shm::Journal& journal, const Note& note) {
  return note.kind == Note::Kind::waiter && (note.detail & kInLine) != 0 && is_current(journal, note.identity);
}

// Any waiter's timer serves the whole line. The first of each thread's is set, so that one thread's death loses none.
void set_alarms(Engine& engine, const Notes& notes, int64_t retry_ms) {
  shm::Transaction& transaction = engine.transaction();
  std::bitset<shm::kSlots> done;
  for (size_t index = 0; index < notes.size(); ++index) {
    const Note note = notes[index];
    if (done[note.identity % shm::kSlots] || !is_in_line(transaction, note)) continue;
    transaction.lock(engine.peer_of(note.identity).lock);
    if (!is_current(transaction, note.identity)) continue;
    done[note.identity % shm::kSlots] = true;
    const auto& record = transaction.at<ClientRecord>(note.who);
    const auto& waiter = transaction.at<Waiter>(record.waiter);
    if (waiter.retry_ms <= retry_ms) continue;
    transaction.set(waiter.retry_ms, retry_ms);
    engine.effects().send({note.identity, record.id}, Mail::alarm, bytes_of(retry_ms));
  }
}

void move_line_on(Engine& engine, const Waiter& waiter) {
  engine.effects().mark_ready(engine.keyspace().database(waiter.database), waiter.words()[waiter.first_key]);
}

}  // namespace

void start_waiting(const Call& call, const Wait& wait) {
  Session& session = call.session;
  if (session.record == nullptr) fail(kOutOfMemory);
  shm::Transaction& transaction = call.engine.transaction();
  const Peer& peer = call.engine.peer();
  const Words words = wait.words.empty() ? call.words : wait.words;
  size_t size = sizeof(Waiter);
  for (const std::string_view word : words) size += sizeof(uint64_t) + word.size();
  const shm::Offset block = arena_of(call.keyspace, peer).allocate((size + 7) & ~size_t{7});
  transaction.set(session.record->waiter, block);

  const auto detail = static_cast<uint8_t>(static_cast<uint8_t>(wait.type) | (wait.on_any_change ? kOnAnyChange : 0) |
                                           (wait.in_line ? kInLine : 0));
  const Waiter& waiter =
      *transaction.fresh<Waiter>(block) = {words.size(),  wait.first_key,      wait.key_count, wait.deadline_ms,
                                           wait.retry_ms, call.database.index, detail,         call.reply.resp3()};
  char* next = transaction.fresh<char>(block + sizeof(Waiter));
  for (const std::string_view word : words) next = copy_bytes(copy_bytes(next, bytes_of(uint64_t{word.size()})), word);

  const Note note = note_for(transaction, peer, *session.record, waiter);
  for (const std::string_view name : words.subspan(wait.first_key, wait.key_count)) {
    Notes notes(call.keyspace, call.database, call.keyspace.key(name));
    if (notes.size() == 0 || notes[notes.size() - 1] != note) notes.add(note);
  }
  call.engine.effects().set(session.modes, session.modes | kBlocked);
  session.blocked_until_ms = std::min(wait.deadline_ms, wait.retry_ms);
}

void serve_waiters(Engine& engine, const partition::Database& database, std::string_view key_name) {
  partition::Keyspace& keyspace = engine.keyspace();
  const partition::Key key = keyspace.key(key_name);
  // Those passed over stay in front, and serving one removes its note.
  for (size_t index = 0;;) {
    const Item item = keyspace.find(database, key);
    const int type = item ? static_cast<int>(item.type()) : -1;
    const Notes notes(keyspace, database, key);
    const auto wants_it = [&](const Note& note) {
      return note.kind == Note::Kind::waiter && (note.detail == type || (note.detail & kOnAnyChange) != 0);
    };
    const size_t count = notes.size();
    while (index < count && !wants_it(notes[index])) ++index;
    if (index >= count) return;
    const Note note = notes[index];
    const std::optional<int64_t> retry_ms = serve(engine, database, note);
    if (!retry_ms) continue;
    if ((note.detail & kInLine) != 0 && *retry_ms != kNoDeadline) {
      return set_alarms(engine, Notes(keyspace, database, key), *retry_ms);
    }
    ++index;
  }
}

bool has_queue(partition::Keyspace& keyspace, const partition::Database& database, const partition::Key& key) {
  const Notes notes(keyspace, database, key);
  for (size_t index = 0; index < notes.size(); ++index) {
    if (is_in_line(keyspace.transaction(), notes[index])) return true;
  }
  return false;
}

AwaitedKeys count_awaited_keys(Engine& engine) {
  std::map<std::pair<uint32_t, std::string_view>, bool> keys;
  for_each_client(engine.keyspace(), engine.state(), [&](const Peer&, const ClientRecord& record) {
    if (record.waiter == 0) return;
    const auto& waiter = engine.transaction().at<Waiter>(record.waiter);
    const std::vector<std::string_view> words = waiter.words();
    for (const std::string_view name : Words(words).subspan(waiter.first_key, waiter.key_count)) {
      keys[{waiter.database, name}] |= (waiter.detail & kOnAnyChange) != 0;
    }
  });
  return {keys.size(), static_cast<size_t>(std::ranges::count_if(keys, [](const auto& key) { return key.second; }))};
}

bool stop_waiting(Engine& engine, const Peer& peer, const ClientRecord& record, WaitEnd end) {
  engine.transaction().lock(peer.lock);
  if (record.waiter == 0) return false;
  resp::Writer reply;
  const auto& waiter = engine.transaction().at<Waiter>(record.waiter);
  if ((waiter.detail & kInLine) != 0) move_line_on(engine, waiter);
  reply.set_resp3(waiter.resp3);
  if (end == WaitEnd::timeout) reply.null_array();
  if (end == WaitEnd::error) engine.reply_error(reply, "UNBLOCKED client unblocked via CLIENT UNBLOCK");
  end_wait(engine, peer, record, reply.buffer().view());
  return true;
}

void withdraw_wait(Engine& engine, const ClientRecord& record, resp::Writer& request) {
  engine.transaction().lock(engine.peer().lock);
  if (record.waiter == 0) return;
  const std::vector<std::string_view> words = engine.transaction().at<Waiter>(record.waiter).words();
  request.array(words.size());
  for (const std::string_view word : words) request.bulk(word);
  stop_waiting(engine, engine.peer(), record, WaitEnd::silence);
}

void retry_or_time_out(Engine& engine, Session& session) {
  shm::Transaction& transaction = engine.transaction();
  const Peer& peer = engine.peer();
  const ClientRecord& record = *session.record;
  transaction.lock(peer.lock);
  if (record.waiter == 0) return;
  const auto& waiter = transaction.at<Waiter>(record.waiter);
  if (session.blocked_until_ms >= waiter.deadline_ms) {
    stop_waiting(engine, peer, record, WaitEnd::timeout);
    return;
  }
  engine.keyspace().read_clock();
  if ((waiter.detail & kInLine) != 0) {
    transaction.set(waiter.retry_ms, kNoDeadline);
    engine.effects().set(session.blocked_until_ms, waiter.deadline_ms);
    move_line_on(engine, waiter);
  } else if (const auto retry_ms = serve(engine, *session.database, note_for(transaction, peer, record, waiter))) {
    engine.effects().set(session.blocked_until_ms, std::min(waiter.deadline_ms, *retry_ms));
  }
}

}  // namespace shmdis::compat

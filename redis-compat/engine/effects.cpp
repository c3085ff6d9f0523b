#include "redis-compat/engine/effects.h"

#include <algorithm>

#include "redis-compat/clients/blocking.h"
#include "redis-compat/clients/notifications.h"
#include "redis-compat/engine/engine.h"
#include "redis-compat/migration.h"
#include "shm/futex.h"

namespace shmdis::compat {
namespace {

constexpr size_t kKeptLetterBytes = 256 * 1024;

// The ids of its readers follow, then the payload.
struct LetterHead {
  uint32_t readers;
  Mail kind;
};

}  // namespace

void Effects::send(std::span<const Address> readers, Mail kind, std::string_view payload) {
  pending_ = true;
  const size_t first_letter = letters_.size();
  for (size_t index = 0; index < readers.size(); ++index) {
    const uint64_t identity = readers[index].identity;
    const auto is_for_it = [&](const Letter& letter) { return letter.identity == identity; };
    if (std::any_of(letters_.begin() + static_cast<ptrdiff_t>(first_letter), letters_.end(), is_for_it)) continue;

    const size_t start = letter_bytes_.size();
    LetterHead head{0, kind};
    letter_bytes_.append(bytes_of(head));
    for (const Address& reader : readers.subspan(index)) {
      if (reader.identity != identity) continue;
      letter_bytes_.append(bytes_of(reader.client_id));
      ++head.readers;
    }
    letter_bytes_.append(payload);
    store(letter_bytes_.data() + start, head);
    letters_.push_back({identity, start, letter_bytes_.size() - start});
  }
}

void Effects::open_letter(std::string_view letter, FunctionRef<void(uint64_t, Mail, std::string_view)> deliver) {
  const auto head = load<LetterHead>(letter.data());
  const std::string_view payload = letter.substr(sizeof head + head.readers * sizeof(uint64_t));
  for (const char* id = letter.data() + sizeof head; id != payload.data(); id += sizeof(uint64_t)) {
    deliver(load<uint64_t>(id), head.kind, payload);
  }
}

void Effects::after_commit(std::function<void()> action) {
  pending_ = true;
  commit_actions_.push_back(std::move(action));
}

void Effects::on_undo(std::function<void()> action) {
  pending_ = true;
  undo_actions_.push_back(std::move(action));
}

void Effects::roll_back(const Mark& mark) {
  for (; undo_actions_.size() > mark.undo_actions; undo_actions_.pop_back()) undo_actions_.back()();
  letters_.resize(mark.letters);
  ready_keys_.resize(mark.ready_keys);
  commit_actions_.resize(mark.commit_actions);
}

void Effects::conclude(const Mark& mark) {
  undo_actions_.resize(mark.undo_actions);
  for (size_t index = mark.commit_actions; index < commit_actions_.size(); ++index) commit_actions_[index]();
  commit_actions_.resize(mark.commit_actions);
}

void Effects::committing() {
  partition::Keyspace& keyspace = engine_.keyspace();
  // Serving one key may make others ready.
  for (size_t index = 0; index < ready_keys_.size(); ++index) {  // NOLINT(modernize-loop-convert)
    const ReadyKey ready = std::move(ready_keys_[index]);
    ready_keys_[index].database = nullptr;
    serve_waiters(engine_, *ready.database, ready.name);
  }
  engine_.tracking().post();
  // In order of the mailboxes' locks, and within each in the order sent.
  std::sort(letters_.begin(), letters_.end(), [](const Letter& a, const Letter& b) {
    return std::pair(a.identity % shm::kSlots, a.start) < std::pair(b.identity % shm::kSlots, b.start);
  });
  for (const Letter& letter : letters_) {
    const Peer& peer = engine_.peer_of(letter.identity);
    const shm::Arena arena = arena_of(keyspace, peer);
    if (peer.identity == letter.identity)
      peer.mailbox.post(arena, letter_bytes_.view().substr(letter.start, letter.size));
  }
}

void Effects::committed() {
  for (const Letter& letter : letters_) {
    const uint32_t slot = letter.identity % shm::kSlots;
    if (slot == engine_.transaction().slot_index()) {
      sent_to_self_ = true;
    } else if (std::find(unrung_slots_.begin(), unrung_slots_.end(), slot) == unrung_slots_.end()) {
      unrung_slots_.push_back(slot);
    }
  }
  // An action may run a transaction of its own.
  std::vector<std::function<void()>> actions;
  actions.swap(commit_actions_);
  clear();
  for (const auto& action : actions) action();
  actions.clear();
  if (commit_actions_.empty()) commit_actions_.swap(actions);
}

void Effects::aborted() {
  roll_back({});
  clear();
}

void Effects::clear() {
  pending_ = false;
  letters_.clear();
  letter_bytes_.capacity() > kKeptLetterBytes ? letter_bytes_.release() : letter_bytes_.clear();
  ready_keys_.clear();
  undo_actions_.clear();
}

void Effects::ring_doorbells() {
  for (const uint32_t slot : unrung_slots_) {
    std::atomic<uint32_t>& rung = engine_.peer_of(slot).doorbell_rung;
    if (rung.exchange(1) == 0) is_guest_identity(slot) ? shm::wake_sleeper(rung) : engine_.host().ring(slot);
  }
  unrung_slots_.clear();
}

void Effects::changed(const partition::Item& item) {
  if (item.database().index == partition::kSystemDatabase) return;
  engine_.tracking().changed(item);
  if (item.partition().has_notes != 0) touch(item.database(), item.key());
}

void Effects::amended(const partition::Item& item) {
  const Notes notes(engine_.keyspace(), item.database(), item.key());
  for (size_t index = 0; index < notes.size(); ++index) wait_if_migrating(engine_.transaction(), notes[index]);
}

void Effects::replacing_database() { engine_.tracking().invalidate_all(); }

void Effects::touch(const partition::Database& database, const partition::Key& key) {
  // One command changes a key many times over, so looking at the last few keeps the list short and the notes unread.
  const auto is_it = [&](const ReadyKey& ready) {
    return ready.touched && ready.database == &database && ready.name == key.name;
  };
  const auto recent = static_cast<ptrdiff_t>(std::min<size_t>(ready_keys_.size(), 4));
  if (std::any_of(ready_keys_.end() - recent, ready_keys_.end(), is_it)) return;
  bool awaited = false;
  Notes(engine_.keyspace(), database, key).remove_if([&](const Note& note) {
    wait_if_migrating(engine_.transaction(), note);
    awaited |= note.kind == Note::Kind::waiter;
    return note.kind == Note::Kind::watcher;
  });
  if (!awaited) return;
  mark_ready(database, key.name);
  ready_keys_.back().touched = true;
}

void Effects::mark_ready(const partition::Database& database, std::string_view name) {
  pending_ = true;
  ready_keys_.push_back({&database, std::string(name)});
}

void Effects::replacing(const partition::Database& database, const partition::Partition& partition,
                        const partition::Database* other) {
  partition::Keyspace& keyspace = engine_.keyspace();
  std::vector<std::string> names;
  partition.notes.table.for_each(keyspace.base(), [&](shm::Offset offset) {
    const partition::Key key = keyspace.key(keyspace.entry_at(offset).key());
    const partition::Entry* coming =
        other == nullptr ? nullptr : keyspace.search(keyspace.locate(*other, key).data, key);
    if (keyspace.search(partition.data, key) != nullptr ||
        (coming != nullptr && coming->deadline_ms() >= keyspace.now_ms())) {
      names.emplace_back(key.name);
    }
  });
  for (const std::string& name : names) touch(database, keyspace.key(name));
}

void Effects::moving_notes(const partition::Item& notes, const partition::Partition& partition) {
  Notes(notes).hand_over_counts(partition);
}

void Effects::happened(const partition::Item& item, Event event) {
  switch (event) {
    case Event::missed:
      return notify(engine_, item, kEventKeyMiss, "keymiss");
    case Event::created:
      return notify(engine_, item, kEventNewKey, "new");
    case Event::expired:
      return notify(engine_, item, kEventExpired, "expired");
    case Event::evicted:
      return notify(engine_, item, kEventEvicted, "evicted");
  }
}

void Effects::parts_expired(const partition::Item& item, Words names) {
  notify(engine_, item, kEventHash, "hexpired", names);
  if (!item) notify(engine_, item, kEventGeneric, "del");
}

}  // namespace shmdis::compat

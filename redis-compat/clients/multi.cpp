#include "redis-compat/clients/multi.h"

#include <tuple>
#include <utility>

#include "redis-compat/engine/engine.h"

namespace shmdis::compat {
namespace {

constexpr size_t kKeptQueueBytes = 16 * 1024;

Note note_for(Engine& engine, const WatchedKey& key) {
  return {engine.transaction().identity(), key.token, Note::Kind::watcher};
}

}  // namespace

void enqueue(CommandQueue& queue, const Command& command, Words words) {
  queue.commands.push_back({&command, words.size()});
  for (const std::string_view word : words) {
    queue.word_sizes.push_back(word.size());
    queue.bytes += word;
  }
}

std::vector<std::string_view> words_of(const CommandQueue& queue) {
  std::vector<std::string_view> words;
  words.reserve(queue.word_sizes.size());
  const char* next = queue.bytes.data();
  for (const size_t size : queue.word_sizes) next = words.emplace_back(next, size).end();
  return words;
}

void watch(Engine& engine, Session& session, const partition::Key& key) {
  const auto is_it = [&](const WatchedKey& other) {
    return other.database == session.database && other.name == key.name;
  };
  if (std::any_of(session.watched.begin(), session.watched.end(), is_it)) return;
  // If the key has expired it goes now, since its going later would count as a change.
  engine.keyspace().find(*session.database, key);
  session.watched.push_back({session.database, std::string(key.name), engine.new_token()});
  engine.effects().on_undo([&session] { session.watched.pop_back(); });
  Notes(engine.keyspace(), *session.database, key).add(note_for(engine, session.watched.back()));
}

bool remove_watches(Engine& engine, std::span<const WatchedKey> keys) {
  partition::Keyspace& keyspace = engine.keyspace();
  bool unchanged = true;
  for (const WatchedKey& watched : keys) {
    const partition::Key key = keyspace.key(watched.name);
    keyspace.find(*watched.database, key);
    unchanged &= Notes(keyspace, *watched.database, key).remove(note_for(engine, watched));
  }
  return unchanged;
}

bool end_multi(Engine& engine, Session& session) {
  engine.effects().after_commit([&session] {
    drop_queue(session);
    session.watched.clear();
  });
  return remove_watches(engine, session.watched);
}

void drop_queue(Session& session) {
  session.modes &= ~(kInMulti | kMultiFailed);
  CommandQueue& queue = session.queue;
  // Assigning would not do: a string keeps its storage when it is given an empty one.
  if (queue.size_bytes() > kKeptQueueBytes) std::ignore = std::exchange(queue, {});
  queue.commands.clear();
  queue.word_sizes.clear();
  queue.bytes.clear();
}

}  // namespace shmdis::compat

#include "redis-compat/migration.h"

#include "redis-compat/arguments/expiry_options.h"
#include "redis-compat/clients/notifications.h"
#include "redis-compat/engine/engine.h"
#include "redis-compat/exchange.h"
#include "redis-compat/rdb/payload.h"

namespace shmdis::compat {
namespace {

struct Migration {
  uint64_t client_id;
  const partition::Database* database;
  Note note;
  bool copy;
  std::vector<std::string> names;  // of the last requests, in order
  Exchange exchange;

  void request(Words words) {
    resp::Writer writer;
    writer.array(words.size());
    for (const std::string_view word : words) writer.bulk(word);
    exchange.requests += writer.buffer().view();
    ++exchange.request_count;
  }

  [[nodiscard]] std::string error() const {
    const auto refusal = std::ranges::find_if(exchange.replies, [](const auto& line) { return line != "+OK"; });
    if (refusal != exchange.replies.end()) {
      return "ERR Target instance replied with error: " + refusal->substr(refusal->starts_with('-') ? 1 : 0);
    }
    if (exchange.replies.size() == exchange.request_count) return {};
    return fmt::format("IOERR error or timeout {} to target instance", exchange.sent ? "reading" : "writing");
  }

  // Removes the notes, and the keys that the target has taken into the right database.
  void settle(Engine& engine) const {
    partition::Keyspace& keyspace = engine.keyspace();
    for (const std::string& name : names) Notes(keyspace, *database, keyspace.key(name)).remove(note);
    const size_t first = exchange.request_count - names.size();
    for (size_t index = 0; index < exchange.replies.size(); ++index) {
      const bool accepted = exchange.replies[index] == "+OK";
      if (index < first && !accepted) return;
      if (index < first || !accepted) continue;
      Item item = keyspace.find(*database, keyspace.key(names[index - first]));
      if (!item) continue;
      item.remove();
      notify(engine, item, kEventGeneric, "del");
    }
  }

  bool finish(Engine& engine) const {
    engine.keyspace().read_clock();
    if (!copy && !engine.try_transact([&] { settle(engine); })) return false;
    engine.end_wait(client_id, error());
    return true;
  }
};

}  // namespace

void wait_if_migrating(const shm::Journal& journal, const Note& note) {
  if (note.kind == Note::Kind::migration && is_current(journal, note.identity)) {
    throw shm::Busy{static_cast<uint32_t>(note.identity % shm::kSlots)};
  }
}

void start_migration(const Call& call, const MigrationOrder& order) {
  Engine& engine = call.engine;
  const auto migration = std::make_shared<Migration>(
      Migration{.client_id = call.session.id,
                .database = &call.database,
                .note = {engine.transaction().identity(), engine.new_token(), Note::Kind::migration},
                .copy = order.copy,
                .exchange = {std::string(order.host), std::string(order.port), order.timeout_ms}});
  if (!order.credentials.empty()) {
    std::vector<std::string_view> words = order.credentials;
    words.insert(words.begin(), "AUTH");
    migration->request(words);
  }
  const IntegerText database(order.database);
  migration->request({{"SELECT", database.view()}});

  for (const std::string_view name : order.keys) {
    const Item item = call.keyspace.read(call.database, call.keyspace.key(name));
    if (!item) continue;
    Notes notes(call.keyspace, call.database, item.key());
    for (size_t index = 0; index < notes.size(); ++index) {
      if (notes[index] != migration->note) wait_if_migrating(engine.transaction(), notes[index]);
    }
    if (!order.copy) notes.add(migration->note);
    const IntegerText ttl_ms(
        item.deadline_ms() == kNoDeadline ? 0 : std::max<int64_t>(time_of(item.deadline_ms()) - call.now_ms(), 1));
    const std::string payload = rdb::dump(item, call.settings());
    const std::string_view words[] = {"RESTORE", name, ttl_ms.view(), payload, "REPLACE"};
    migration->request(Words(words).first(order.replace ? 5 : 4));
    migration->names.emplace_back(name);
  }
  if (migration->names.empty()) return call.reply.simple("NOKEY");
  if (call.caller != Call::Caller::client) {
    fail("ERR MIGRATE cannot run inside MULTI or a script, which would hold their keys while it waits for the target");
  }
  engine.begin_wait(call.session);
  engine.effects().after_commit([&engine, migration] {
    engine.host().exchange(migration->exchange, [&engine, migration] {
      engine.host().repeat([&engine, migration] { return migration->finish(engine); });
    });
  });
}

}  // namespace shmdis::compat

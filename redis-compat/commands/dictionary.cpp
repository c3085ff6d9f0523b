// Named dictionaries.
#include "partition/dictionaries.h"
#include "partition/repartition.h"
#include "partition/scan.h"
#include "redis-compat/dictionaries.h"
#include "redis-compat/engine/engine.h"

namespace shmdis::compat {
namespace {

using partition::Database;

// It keeps its name until the transaction ends.
const Database& to_dictionary(const Call& call) {
  const Database* database = partition::find_dictionary(call.keyspace, call[1]);
  if (database != nullptr) call.keyspace.lock(*database, *database->begin());
  if (database == nullptr || database->name != call[1]) fail("ERR no such dictionary");
  return *database;
}

// The settings follow the dictionaries, which has every thread set the other databases' limit again, and lets CONFIG
// REWRITE keep them.
void change_dictionaries(Call& call, FunctionRef<void(const Settings&)> change) {
  const ServerState& state = call.engine.state();
  shm::Transaction& transaction = call.keyspace.transaction();
  transaction.lock(transaction.control().root_lock);
  Settings settings = load_settings(call.keyspace, state);
  const uint64_t named_pages = call.keyspace.catalog().named_pages;
  fail_if_refused([&] {
    change(settings);
    if (call.keyspace.catalog().named_pages > named_pages)
      require_capacity(call.keyspace, settings, state.capacity_bytes);
  });
  record_dictionaries(call.keyspace, settings);
  store_settings(call.keyspace, state, settings);
  call.engine.effects().after_commit([] {});  // so that this thread loads them at once
  call.reply.ok();
}

void dict_create(Call& call) {
  change_dictionaries(call, [&](const Settings& settings) {
    const DictionaryLine line = DictionaryLine::parse(call.words.subspan(1));
    if (partition::find_dictionary(call.keyspace, line.name) != nullptr) {
      fail("ERR there is a dictionary named '{}' already", line.name);
    }
    const Database& database =
        line.database ? call.database_numbered(*line.database) : spare_database(call.keyspace, settings);
    const uint64_t keys = partition::count_keys(call.keyspace, database);
    if (!database.name.empty()) fail("ERR database {} is the dictionary '{}' already", database.index, database.name);
    if (keys > 0) fail("ERR database {} is not empty", database.index);
    apply_line(call.keyspace, settings, database, line);
  });
}

void dict_resize(Call& call) {
  if (call.size() > 4) fail(kSyntaxError);
  change_dictionaries(call, [&](const Settings& settings) {
    const Database& database = to_dictionary(call);
    const std::array words = {call[1], call[2], call.size() == 4 ? call[3] : policy_name(database.account->policy)};
    apply_line(call.keyspace, settings, database, DictionaryLine::parse(words));
  });
}

void drop(Call& call) {
  change_dictionaries(call, [&](const Settings&) { partition::drop_dictionary(call.keyspace, to_dictionary(call)); });
}

void dict_list(Call& call) {
  const std::vector<const Database*> databases = partition::named_dictionaries(call.keyspace);
  call.reply.array(databases.size());
  for (const Database* database : databases) call.reply.bulk(database->name);
}

void dict_info(Call& call) {
  const partition::DictionaryFigures figures = partition::figures_of(call.keyspace, to_dictionary(call));
  const std::pair<std::string_view, uint64_t> numbers[] = {
      {"db", figures.index},
      {"capacity", figures.capacity_bytes},
      {"used", figures.used_bytes},
      {"free", figures.free_bytes},
      {"keys", figures.keys},
      {"evicted", figures.tally.evicted},
      {"expired", figures.tally.expired},
      {"hits", figures.tally.hits},
      {"misses", figures.tally.misses},
      {"partitions", figures.partitions.size()},
  };
  call.reply.map(std::size(numbers) + 2);
  call.reply.field("name", call[1]);
  call.reply.field("policy", policy_name(figures.policy));
  for (const auto& [name, number] : numbers) call.reply.field(name, static_cast<int64_t>(number));
}

void sweep(Call& call) {
  if (call.size() > 3) fail(kSyntaxError);
  const auto most_keys = static_cast<uint64_t>(call.size() == 3 ? to_count(call[2]) : 0);
  const uint64_t swept =
      partition::sweep_expired(call.keyspace, to_dictionary(call), most_keys == 0 ? UINT64_MAX : most_keys);
  call.reply.integer(static_cast<int64_t>(swept));
}

// clang-format off
constexpr CommandRow kDictionaryRows[] = {
    {"dict.list", dict_list, 1, kLoading | kStale, {},
     "", "Lists the names of the dictionaries."},
    {"dict.info", dict_info, 2, kLoading | kStale, {},
     "name", "Gives a dictionary's size, policy and statistics."},
    {"dict.create", dict_create, -4, kAdmin | kNoScript, {},
     "name size policy [DB index]", "Gives an empty database a name, and a budget and policy of its own."},
    {"dict.resize", dict_resize, -3, kAdmin | kNoScript, {},
     "name size [policy]", "Changes a dictionary's budget, and perhaps its policy."},
    {"dict.drop", drop, 2, kWrite | kAdmin | kNoScript, {},
     "name", "Removes a dictionary and its keys."},
    {"dict.sweep", sweep, -2, kWrite, {},
     "name [max]", "Frees a dictionary's expired keys now, and counts them."},
};
// clang-format on

}  // namespace

Family dictionary_commands() { return {Group::server, kDictionaryRows}; }

}  // namespace shmdis::compat

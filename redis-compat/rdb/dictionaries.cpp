#include "redis-compat/rdb/dictionaries.h"

#include "partition/dictionaries.h"
#include "partition/repartition.h"
#include "redis-compat/dictionaries.h"
#include "redis-compat/server_state.h"
#include "resp/words.h"

namespace shmdis::rdb {
namespace {

using partition::Database;
using partition::Keyspace;
using partition::Routing;

bool is_plain(const Keyspace& keyspace, const Database& database) {
  return database.name.empty() && database.layout->routing == Routing(keyspace.catalog().partition_count);
}

void load_dictionary(Keyspace& keyspace, Reader& reader) {
  const uint64_t index = reader.length();
  if (index >= partition::kMostDatabases) damaged("a dictionary has an impossible number");
  const Database& database = keyspace.database(static_cast<uint32_t>(index));
  if (const std::string name = reader.string(); !name.empty()) {
    const std::string size = reader.string();
    const std::string policy = reader.string();
    const auto line = compat::DictionaryLine::parse({{name, size, policy}});
    if (partition::find_dictionary(keyspace, name) != nullptr) damaged("two dictionaries have one name");
    partition::define_dictionary(keyspace, database, line.name, line.size_bytes, line.policy);
  }
  const uint64_t count = reader.length();
  if (count == 0 || count > partition::kMostPartitions) damaged("a dictionary has an impossible number of partitions");
  const std::string table = reader.string();
  const auto partitions = static_cast<uint32_t>(count);
  partition::start_repartitioning(keyspace, database,
                                  table.empty() ? Routing(partitions) : Routing::from_json(table, partitions));
}

}  // namespace

void save_dictionaries(Keyspace& keyspace, Writer& writer) {
  std::vector<const Database*> databases = keyspace.databases();
  std::erase_if(databases, [&](const Database* database) { return is_plain(keyspace, *database); });
  if (databases.empty()) return;
  writer.string(compat::system_item(keyspace, compat::kConfiguredName).value());
  for (const Database* database : databases) {
    writer.length(database->index);
    writer.string(database->name);
    if (!database->name.empty()) {
      writer.string(std::to_string(database->account->budget.limit_pages * shm::kPageBytes));
      writer.string(partition::policy_name(database->account->policy));
    }
    const Routing& routing = database->layout->routing;
    writer.length(routing.partition_count());
    writer.string(routing.has_table() ? routing.json() : "");
  }
}

void load_dictionaries(Keyspace& keyspace, Reader& reader) {
  forget_dictionaries(keyspace);
  const std::string configured = reader.string();
  if (!resp::split_words(configured)) damaged("the record of the configuration is malformed");
  compat::system_item(keyspace, compat::kConfiguredName)
      .assign(partition::Type::string, configured, partition::kNoDeadline);
  try {
    while (!reader.at_end()) load_dictionary(keyspace, reader);
  } catch (const partition::Refused& refused) {
    throw FormatError(fmt::format("a dictionary cannot be made: {}", refused.what()));
  }
}

void forget_dictionaries(Keyspace& keyspace) {
  for (const Database* database : keyspace.databases()) {
    keyspace.lock(*database);
    if (!database->name.empty()) partition::drop_dictionary(keyspace, *database);
    partition::start_repartitioning(keyspace, *database, Routing(keyspace.catalog().partition_count));
  }
  compat::system_item(keyspace, compat::kConfiguredName).remove();
}

}  // namespace shmdis::rdb

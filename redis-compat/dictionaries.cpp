#include "redis-compat/dictionaries.h"

#include <filesystem>
#include <map>
#include <set>

#include "partition/dictionaries.h"
#include "partition/repartition.h"
#include "partition/scan.h"
#include "redis-compat/config/text_file.h"
#include "redis-compat/server_state.h"
#include "resp/words.h"

namespace shmdis::compat {
namespace {

using partition::Database;
using partition::Keyspace;
using partition::Refused;
using partition::Routing;

// A dictionary gets as many partitions as `partitions` says only if each has this much.
constexpr uint64_t kRoomyPartitionBytes = 256 * 1024;

uint64_t size_bytes_of(const Database& database) { return database.account->budget.limit_pages * shm::kPageBytes; }

uint32_t usual_partitions(const Settings& settings, uint64_t size_bytes) {
  if (settings.partitions == 0) return partition::partitions_for_budget(size_bytes);
  const auto most = static_cast<uint64_t>(settings.partitions);
  return static_cast<uint32_t>(std::clamp<uint64_t>(size_bytes / kRoomyPartitionBytes, 1, most));
}

// Puts `place` in front of the reason for a refusal.
void within(const std::string& place, FunctionRef<void()> change) {
  try {
    change();
  } catch (const Refused& refused) {
    throw Refused(fmt::format("{}: {}", place, refused.what()));
  }
}

// Applies what has changed in the configuration. What each start asks for is kept in the store for the next to compare.
class Configurer {
 public:
  Configurer(Keyspace& keyspace, const Settings& settings) : keyspace_(keyspace), settings_(settings) {
    const std::vector<std::string> words = resp::split_words(system_item(keyspace, kConfiguredName).value()).value();
    for (size_t index = 0; index + 1 < words.size(); index += 2) before_[words[index]] = words[index + 1];
  }

  std::vector<std::string> run() {
    const bool new_count = changed("partitions", std::to_string(settings_.partitions)) && settings_.partitions != 0;
    if (new_count) {
      keyspace_.transaction().set(keyspace_.catalog().partition_count, static_cast<uint32_t>(settings_.partitions));
    }
    for (const Database* database : partition::named_dictionaries(keyspace_)) retire_if_unwanted(*database);
    for (const DictionaryLine& line : settings_.dictionaries) {
      within(fmt::format("dict {}", line.name), [&] { define(line); });
    }
    std::map<uint32_t, std::string> tables;
    for (const RangesLine& line : settings_.partition_ranges) {
      within(fmt::format("partition-ranges {} {}", line.database, line.path), [&] {
        const uint32_t index = database_of(line).index;
        if (tables.contains(index)) throw Refused(fmt::format("database {} has a range table already", index));
        const std::string path = std::filesystem::path(settings_.dir) / line.path;
        tables[index] = read_text_file(path, "cannot read the range table " + path);
        Routing::from_json(tables[index]);  // so that a mistake names its file
      });
    }
    for (const Database* database : keyspace_.databases()) {
      within(fmt::format("cannot repartition database {}", database->index),
             [&] { route(*database, tables[database->index], new_count); });
    }
    std::string record;
    for (const auto& [name, value] : now_) record += resp::quote_word(name) + ' ' + resp::quote_word(value) + ' ';
    system_item(keyspace_, kConfiguredName).assign(Type::string, record, kNoDeadline);
    return warnings_;
  }

 private:
  // Notes what this start asks for.
  bool changed(const std::string& subject, const std::string& value) {
    if (!value.empty()) now_[subject] = value;
    const auto found = before_.find(subject);
    return found == before_.end() ? !value.empty() : found->second != value;
  }

  const DictionaryLine* line_named(std::string_view name) const {
    const auto found = std::ranges::find(settings_.dictionaries, name, &DictionaryLine::name);
    return found == settings_.dictionaries.end() ? nullptr : &*found;
  }

  void retire_if_unwanted(const Database& database) {
    const std::string name(database.name);
    const DictionaryLine* line = line_named(name);
    const bool configured = before_.contains("dict " + name);
    const bool hidden = database.index >= static_cast<uint32_t>(settings_.databases);
    const bool moved = line != nullptr && line->database.value_or(database.index) != database.index;
    if (line == nullptr ? !configured && !hidden : !moved && !hidden) return;
    const auto renames_it = [&](const DictionaryLine& other) { return other.database == database.index; };
    if (line == nullptr && std::ranges::any_of(settings_.dictionaries, renames_it)) return;
    if (const uint64_t keys = partition::count_keys(keyspace_, database); keys > 0) {
      throw Refused(fmt::format(
          "the dictionary '{0}' has {1} keys in database {2}, and the configuration no longer has it there. Start with "
          "its line as it was, then empty it with FLUSHDB or remove it with DICT.DROP",
          name, keys, database.index));
    }
    partition::drop_dictionary(keyspace_, database);
    warnings_.push_back(fmt::format("Removed the empty dictionary '{}' from database {}", name, database.index));
  }

  const Database& numbered(int64_t index) {
    if (index < 0 || index >= settings_.databases) {
      throw Refused(fmt::format("there is no database {} with `databases {}`", index, settings_.databases));
    }
    return keyspace_.database(static_cast<uint32_t>(index));
  }

  void define(const DictionaryLine& line) {
    const bool is_new = changed("dict " + line.name, fmt::format("{} {}", line.size_bytes, policy_name(line.policy)));
    const Database* database = partition::find_dictionary(keyspace_, line.name);
    if (database != nullptr && !is_new) return;
    if (database == nullptr) {
      database = line.database ? &numbered(*line.database) : &spare_database(keyspace_, settings_);
      keyspace_.lock(*database);
      const std::string name(database->name);
      if (!name.empty() && (line_named(name) != nullptr || !before_.contains("dict " + name))) {
        throw Refused(
            fmt::format("database {} is the dictionary '{}'. Choose another, or remove that one with DICT.DROP",
                        database->index, name));
      }
      made_.insert(database->index);
    }
    apply_line(keyspace_, settings_, *database, line);
    if (const uint64_t used_bytes = database->pages() * shm::kPageBytes; used_bytes > line.size_bytes) {
      warnings_.push_back(fmt::format("The dictionary '{}' holds {} bytes, and will evict keys to fit in {}", line.name,
                                      used_bytes, line.size_bytes));
    }
  }

  const Database& database_of(const RangesLine& line) {
    if (const auto index = parse_integer(line.database)) return numbered(*index);
    const Database* database = partition::find_dictionary(keyspace_, line.database);
    if (database == nullptr) throw Refused("there is no such dictionary");
    return *database;
  }

  void route(const Database& database, const std::string& table, bool new_count) {
    // The same table laid out in another way is no change.
    const std::string wanted = table.empty() ? "" : Routing::from_json(table).json();
    const bool new_table = changed(fmt::format("ranges {}", database.index), wanted);
    if (!new_table && !new_count && (table.empty() || !made_.contains(database.index))) return;
    keyspace_.lock(database);
    const Routing& routing = database.layout->routing;
    uint32_t count = routing.partition_count();
    if (new_count) {
      count = database.name.empty() ? keyspace_.catalog().partition_count
                                    : usual_partitions(settings_, size_bytes_of(database));
    }
    const Routing goal = !table.empty() ? Routing::from_json(table, count)
                         : new_table    ? Routing(count)
                                        : routing.resized(count);
    partition::start_repartitioning(keyspace_, database, goal);
  }

  Keyspace& keyspace_;
  const Settings& settings_;
  std::map<std::string, std::string> before_;
  std::map<std::string, std::string> now_;
  std::set<uint32_t> made_;
  std::vector<std::string> warnings_;
};

}  // namespace

int64_t to_database_index(const Call& call, std::string_view word, std::string_view error) {
  const Database* named = parse_integer(word) ? nullptr : partition::find_dictionary(call.keyspace, word);
  return named != nullptr ? named->index : to_integer_in(word, INT32_MIN, INT32_MAX, error);
}

void fail_if_refused(FunctionRef<void()> change) {
  try {
    change();
  } catch (const Refused& refused) {
    fail("ERR {}", refused.what());
  }
}

const Database& spare_database(Keyspace& keyspace, const Settings& settings) {
  for (auto index = static_cast<uint32_t>(settings.databases) - 1; index > 0; --index) {
    if (std::ranges::count(settings.dictionaries, std::optional(index), &DictionaryLine::database) != 0) continue;
    const Database& database = keyspace.database(index);
    if (partition::count_keys(keyspace, database) == 0 && database.name.empty()) return database;
  }
  throw Refused("every database is in use; raise `databases`");
}

void apply_line(Keyspace& keyspace, const Settings& settings, const Database& database, const DictionaryLine& line) {
  partition::lock_for_change(keyspace, database);
  const uint32_t count = database.layout->routing.partition_count();
  const bool chosen = !database.name.empty() && count != usual_partitions(settings, size_bytes_of(database));
  partition::define_dictionary(keyspace, database, line.name, line.size_bytes, line.policy);
  if (database.layout->routing.has_table()) return partition::require_room_for_partitions(database, count);
  if (chosen && count <= partition::most_partitions(database)) return;
  partition::start_repartitioning(keyspace, database, Routing(usual_partitions(settings, line.size_bytes)));
}

void require_capacity(Keyspace& keyspace, const Settings& settings, uint64_t capacity_bytes) {
  const partition::Catalog& catalog = keyspace.catalog();
  const uint64_t named_bytes = catalog.named_pages * shm::kPageBytes;
  uint64_t others_bytes = 0;
  for (const Database* database : keyspace.databases()) {
    if (database->account == &catalog.main) others_bytes += database->pages() * shm::kPageBytes;
  }
  others_bytes = std::max({others_bytes, settings.maxmemory_bytes, partition::kLeastDictionaryBytes});
  if (named_bytes == 0 || (others_bytes <= capacity_bytes && named_bytes <= capacity_bytes - others_bytes)) return;
  throw Refused(
      fmt::format("the dictionaries would take {} bytes and the other databases {}, but the store can hold {}",
                  named_bytes, others_bytes, capacity_bytes));
}

void record_dictionaries(Keyspace& keyspace, Settings& settings) {
  settings.dictionaries.clear();
  for (const Database* database : partition::named_dictionaries(keyspace)) {
    settings.dictionaries.push_back(
        {std::string(database->name), size_bytes_of(*database), database->account->policy, database->index});
  }
  std::erase_if(settings.partition_ranges, [&](const RangesLine& line) {
    return !parse_integer(line.database) && partition::find_dictionary(keyspace, line.database) == nullptr;
  });
}

std::vector<std::string> apply_configuration(Keyspace& keyspace, const Settings& settings) {
  keyspace.transaction().lock(keyspace.transaction().control().root_lock);
  return Configurer(keyspace, settings).run();
}

}  // namespace shmdis::compat

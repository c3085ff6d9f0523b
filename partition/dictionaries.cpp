#include "partition/dictionaries.h"

#include <fmt/core.h>

#include "partition/reclaim.h"
#include "partition/repartition.h"
#include "partition/scan.h"

namespace shmdis::partition {
namespace {

void set_name(shm::Transaction& transaction, const Dictionary& dictionary, std::string_view name) {
  transaction.set(dictionary.name_size, static_cast<uint8_t>(name.size()));
  std::copy(name.begin(), name.end(), transaction.edit_bytes(dictionary.name, sizeof dictionary.name));
}

void copy_tuning(const Account& from, const Account& to) {
  for (const auto setting : {&Account::samples, &Account::lfu_log_factor, &Account::lfu_decay_minutes}) {
    shm::poke(to.*setting, shm::peek(from.*setting));
  }
}

// Unlike the main account's, these limits are not set again from the settings, so they go through the journal.
void set_own_limits(Keyspace& keyspace, const Account& account, uint64_t limit_pages, Policy policy) {
  shm::Transaction& transaction = keyspace.transaction();
  transaction.edit(keyspace.catalog().named_pages) += limit_pages - account.budget.limit_pages;
  transaction.set(account.budget.limit_pages, limit_pages);
  transaction.set(account.crowded_pages, crowded_pages_for(limit_pages, policy));
  transaction.set(account.policy, policy);
}

}  // namespace

std::vector<const Database*> named_dictionaries(Keyspace& keyspace) {
  std::vector<const Database*> named = keyspace.databases();
  std::erase_if(named, [&](const Database* database) {
    keyspace.refresh(*database);
    return database->name.empty();
  });
  return named;
}

const Database* find_dictionary(Keyspace& keyspace, std::string_view name) {
  for (const Database* database : named_dictionaries(keyspace)) {
    if (database->name == name) return database;
  }
  return nullptr;
}

void define_dictionary(Keyspace& keyspace, const Database& database, std::string_view name, uint64_t size_bytes,
                       Policy policy) {
  lock_for_change(keyspace, database);
  shm::Transaction& transaction = keyspace.transaction();
  transaction.settle();
  const Dictionary& dictionary = *database.dictionary;
  const Account& account = dictionary.own_account;
  const uint64_t limit_pages = size_bytes / shm::kPageBytes;
  const bool shrinks = database.name.empty() || limit_pages < account.budget.limit_pages;
  if (shrinks && policy == Policy::noeviction && database.pages() > limit_pages) {
    throw Refused(fmt::format("the keys of database {} take {} bytes, and `noeviction` cannot fit them in {}",
                              database.index, database.pages() * shm::kPageBytes, size_bytes));
  }
  if (database.name.empty()) {
    const Census census = take_census(database);
    transaction.set(dictionary.tally_when_named, {census.hits, census.misses, census.expired, census.evicted});
    transaction.transfer_pages(database.account->budget, account.budget, database.pages());
    transaction.set(dictionary.account, transaction.offset_of(&account));
    copy_tuning(keyspace.catalog().main, account);
  }
  set_own_limits(keyspace, account, limit_pages, policy);
  if (database.name == name) return;
  set_name(transaction, dictionary, name);
  publish_change(keyspace, database);
}

void drop_dictionary(Keyspace& keyspace, const Database& database) {
  lock_for_change(keyspace, database);
  keyspace.flush(database);
  shm::Transaction& transaction = keyspace.transaction();
  const Dictionary& dictionary = *database.dictionary;
  set_own_limits(keyspace, dictionary.own_account, 0, Policy::noeviction);
  transaction.set(dictionary.account, transaction.offset_of(&keyspace.catalog().main));
  transaction.set(dictionary.tally_when_named, {});
  transaction.set(dictionary.own_account.kept_expired_ms, 0);
  set_name(transaction, dictionary, {});
  publish_change(keyspace, database);
  start_repartitioning(keyspace, database, Routing(keyspace.catalog().partition_count));
}

void tune_dictionaries(Keyspace& keyspace) {
  const Account& main = keyspace.catalog().main;
  for (const Database* database : keyspace.databases()) {
    if (database->account != &main) copy_tuning(main, *database->account);
  }
}

uint64_t sweep_expired(Keyspace& keyspace, const Database& database, uint64_t most_keys) {
  keyspace.lock(database);
  uint64_t swept = 0;
  for (const Partition& partition : database) {
    while (swept < most_keys && has_due_keys(partition, keyspace)) {
      const uint64_t before = partition.expired;
      sweep_segment(keyspace, database, partition, most_keys - swept);
      swept += partition.expired - before;
    }
  }
  return swept;
}

DictionaryFigures figures_of(Keyspace& keyspace, const Database& database) {
  keyspace.refresh(database);
  const Census census = take_census(database);
  const Tally& start = database.dictionary->tally_when_named;
  const auto since = [](uint64_t count, const uint64_t& before) { return count - std::min(count, shm::peek(before)); };
  const uint64_t limit_pages = shm::peek(database.account->budget.limit_pages);
  DictionaryFigures figures{.name = std::string(database.name),
                            .index = database.index,
                            .capacity_bytes = limit_pages * shm::kPageBytes,
                            .used_bytes = database.pages() * shm::kPageBytes,
                            .free_bytes = since(limit_pages, database.account->budget.used_pages) * shm::kPageBytes,
                            .policy = database.account->policy,
                            .keys = census.keys,
                            .tally = {since(census.hits, start.hits), since(census.misses, start.misses),
                                      since(census.expired, start.expired), since(census.evicted, start.evicted)},
                            .repartitioning = database.moving()};
  for (const Partition& partition : database) {
    figures.partitions.push_back({partition.data.table.size(), partition.data.pages() * shm::kPageBytes});
  }
  return figures;
}

}  // namespace shmdis::partition

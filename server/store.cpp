#include "server/store.h"

#include <unistd.h>

#include <thread>

#include "partition/repartition.h"
#include "partition/scan.h"
#include "redis-compat/acl/users.h"
#include "redis-compat/cluster/cluster_view.h"
#include "redis-compat/dictionaries.h"
#include "redis-compat/monitoring/slow_log.h"
#include "redis-compat/monitoring/totals.h"
#include "redis-compat/rdb/snapshot_writer.h"
#include "redis-compat/replica.h"
#include "server/capacity.h"
#include "server/log.h"
#include "server/snapshot_file.h"

namespace shmdis::server {
namespace {

using compat::Settings;
using shm::StoreError;

// A killed process lets go of its slot only when the kernel has finished with it.
constexpr std::chrono::milliseconds kDyingTime(1500);
constexpr std::chrono::milliseconds kWorkerDyingTime(10000);

std::unique_ptr<shm::Transaction> claim_slot(const shm::Segment& segment, uint32_t index,
                                             std::chrono::milliseconds wait) {
  const auto deadline = std::chrono::steady_clock::now() + wait;
  while (true) {
    if (auto transaction = shm::Transaction::claim(segment, index)) return transaction;
    if (std::chrono::steady_clock::now() > deadline) {
      throw StoreError(
          fmt::format("the store at {} is in use by another server (pid {}). Stop it or choose another --shm-dir",
                      segment.directory(), segment.control().slots[index].pid));
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

// What is left for keys, once the store's own structures, clients and messages have their share.
Capacity capacity_for_keys(Capacity capacity) {
  capacity.bytes -= std::min(capacity.bytes / 2, capacity.bytes / 32 + (uint64_t{2} << 20));
  return capacity;
}

// The default store is named after the port alone, and every project uses the same port.
void require_same_project(partition::Keyspace& keyspace, const Settings& settings) {
  partition::Item owner = compat::system_item(keyspace, "dir");
  if (owner && owner.value() != settings.dir && settings.shm_dir_defaulted) {
    throw StoreError(fmt::format(
        "the store at {0} holds the data of a server whose dir was {1}, and this one's is {2}. Give this one "
        "its own store with --shm-dir, use that data with `--shm-dir {0}`, or discard it with `shmdis destroy {0}`",
        settings.shm_dir, owner.value(), settings.dir));
  }
  if (owner.value() != settings.dir) owner.assign(partition::Type::string, settings.dir, partition::kNoDeadline);
}

void require_visible_keys(partition::Keyspace& keyspace, const Settings& settings) {
  for (const partition::Database* database : keyspace.databases()) {
    const uint64_t keys = partition::take_census(*database).keys;
    if (keys > 0 && database->index >= static_cast<uint32_t>(settings.databases)) {
      throw StoreError(
          fmt::format("the store at {} has keys in database {}, which `databases {}` would hide. Raise it, "
                      "or flush that database first",
                      settings.shm_dir, database->index, settings.databases));
    }
  }
}

// Returns the settings with a `dict` line for each dictionary that there is.
Settings configure_dictionaries(partition::Keyspace& keyspace, Settings settings, const Capacity& capacity,
                                std::vector<std::string>& warnings) {
  warnings = compat::apply_configuration(keyspace, settings);
  try {
    compat::require_capacity(keyspace, settings, capacity.bytes);
  } catch (const partition::Refused& refused) {
    throw StoreError(fmt::format("{}, limited by {}. Make them smaller, or {}", refused.what(), capacity.limited_by,
                                 capacity.remedy));
  }
  compat::record_dictionaries(keyspace, settings);
  return settings;
}

// No worker is running and guests only read these, so nothing here needs a lock,
// and a start that is killed is simply made again.
void begin_run(partition::Keyspace& keyspace, const compat::ServerState& shared, const Settings& settings,
               uint64_t capacity_bytes, bool keeps_id) {
  auto& state = const_cast<compat::ServerState&>(shared);
  if (!keeps_id) std::generate(std::begin(state.run_id), std::end(state.run_id), shm::random_seed);
  state.started_ms = keyspace.now_ms();
  state.capacity_bytes = capacity_bytes;
  state.supervisor_pid = getpid();
  state.workers = static_cast<uint32_t>(settings.workers);
  std::fill(std::begin(state.loads), std::end(state.loads), compat::ServerState::WorkerLoad{});
  std::fill(std::begin(state.usages), std::end(state.usages), compat::Usage{});
  compat::reset_statistics(keyspace, state);
  compat::SlowLog(keyspace).trim(0);
  for (const std::string_view event : compat::kLatencyEvents) compat::remove_spikes(keyspace, event);
}

std::unique_ptr<shm::Segment> open_segment(const Settings& settings) {
  try {
    return std::make_unique<shm::Segment>(settings.shm_dir, shm::Segment::Mode::create);
  } catch (const shm::OtherFormat& other) {
    if (!is_sound_snapshot(settings, other.seal)) {
      throw StoreError(fmt::format(
          "{0}. It was left untouched, as {2} is not known to hold all of it. To carry it over, start the release that "
          "wrote it and run this release's `shmdis upgrade {1}`; or stop that release with SHUTDOWN SAVE, with no "
          "application attached, and start this one. To discard it, run `shmdis destroy {1}`",
          other.what(), settings.shm_dir, settings.snapshot_path()));
    }
    shm::Segment::destroy(settings.shm_dir);
    log_notice("Starting from {}, which holds all of the store, as {}", settings.snapshot_path(), other.what());
    return open_segment(settings);
  }
}

}  // namespace

Store::Store(const Settings& configured, bool is_upgrade) {
  if (!is_upgrade) {
    const Capacity capacity = measure_capacity(configured.shm_dir, shm::Segment::held_bytes(configured.shm_dir));
    const auto refusal = check_maxmemory(configured.maxmemory_bytes, capacity_for_keys(capacity));
    if (refusal) throw StoreError(*refusal);
  }
  attach(configured);
  const bool is_new = segment_->control().root == 0;
  try {
    prepare(configured, is_upgrade);
  } catch (...) {
    transaction_.reset();
    // The old program can then start from the snapshot again.
    if (is_upgrade && is_new) shm::Segment::destroy(configured.shm_dir, compat::kFirstGuestSlot);
    throw;
  }
}

void Store::attach(const Settings& settings) {
  do {  // it may be destroyed while we wait for its last server to go
    transaction_.reset();
    segment_ = open_segment(settings);
    transaction_ = claim_slot(*segment_, compat::kSupervisorSlot, kDyingTime);
  } while (segment_->deleted());
  segment_->share_with(settings.shm_group);
  for (uint32_t index = 0; index <= compat::kSaverSlot; ++index) {
    if (index != compat::kSupervisorSlot && segment_->control().slots[index].pid != 0)
      claim_slot(*segment_, index, kWorkerDyingTime);
  }

  // Using a slot once backs its journal, so `shmdis check` can attach even after the file system has filled.
  shm::Transaction::claim(*segment_, compat::kFirstGuestSlot);
}

void Store::prepare(Settings settings, bool is_upgrade) {
  const compat::Primary configured_primary = settings.primary;
  if (!is_upgrade) settings.configured_primary = configured_primary.text();
  const Capacity capacity = measure_capacity(settings.shm_dir, segment_->held_bytes());
  const Capacity for_keys = capacity_for_keys(capacity);
  const uint64_t budget_bytes = settings.maxmemory_bytes != 0 ? settings.maxmemory_bytes : for_keys.bytes;
  uint64_t keys = 0;
  std::vector<std::string> warnings;
  try {
    transaction_->limit_store(capacity.bytes / (shm::kPageBytes + sizeof(shm::PageInfo)));
    const auto asked_partitions = static_cast<uint32_t>(settings.partitions);
    catalog_ = &partition::open_catalog(
        *transaction_, asked_partitions != 0 ? asked_partitions : partition::partitions_for_budget(budget_bytes));
    partition::Keyspace keyspace(*transaction_, *catalog_);
    state_ = &compat::open_server_state(keyspace);
    const bool goes_on = is_upgrade && state_->started_ms != 0;
    partition::transact_opening(keyspace, [&] {
      require_same_project(keyspace, settings);
      require_visible_keys(keyspace, settings);
      begin_run(keyspace, *state_, settings, for_keys.bytes, goes_on);
      if (!is_upgrade) compat::keep_role(keyspace, *state_, settings);
      compat::begin_role(keyspace, *state_, settings);
      if (!is_upgrade) compat::begin_cluster_run(keyspace, settings);
      compat::store_initial_users(keyspace, settings);
      compat::store_settings(keyspace, *state_, settings);
    });
    if (!goes_on) start_from_snapshot(keyspace, *state_, settings);
    partition::transact_opening(keyspace, [&] {
      compat::load_settings(keyspace, *state_);  // for the limits, which decide how many partitions there may be
      if (is_upgrade) return;
      compat::store_settings(keyspace, *state_, configure_dictionaries(keyspace, settings, for_keys, warnings));
    });
    for (const partition::Database* database : keyspace.databases()) keys += partition::take_census(*database).keys;
  } catch (const shm::OutOfMemory&) {
    throw StoreError(fmt::format("there is no room for the store at {}, which is limited by {}. {}", settings.shm_dir,
                                 capacity.limited_by, capacity.remedy));
  }
  state_->tended_ms = partition::Keyspace::system_time_ms();
  for (const std::string& warning : warnings) log_warning("{}", warning);
  if (settings.primary != configured_primary) {
    log_warning("The last REPLICAOF command still holds, in place of the configuration: this server is a {}",
                settings.primary ? "replica of " + settings.primary.text() : "primary");
  }
  log_notice("The store at {} has {} keys in {}, and {} partitions", settings.shm_dir, keys,
             describe_size(segment_->held_bytes()), catalog_->partition_count);
  log_notice("It can hold up to {} of keys, limited by {}", describe_size(budget_bytes),
             settings.maxmemory_bytes != 0 ? "maxmemory" : for_keys.limited_by);
}

std::unique_ptr<shm::Transaction> Store::become_worker(uint32_t index) {
  transaction_->disown();
  return claim_slot(*segment_, index, kWorkerDyingTime);
}

bool Store::is_in_busy_script(uint32_t worker_index) const {
  const compat::Peer* peer = compat::find_peer(*transaction_, *state_, worker_index);
  return peer != nullptr && (peer->scripts.state & compat::scripting::PeerScripts::kBusy) != 0;
}

void Store::require_no_guests() const {
  if (!shm::Segment::in_use(segment_->directory(), compat::kFirstGuestSlot)) return;
  throw StoreError(
      "the new program has another store format, and applications are attached to this store. Stop them, upgrade "
      "again, and start them with the new libshmdis");
}

// Sealing comes before looking, since whoever attaches afterwards breaks the seal.
bool Store::seal() {
  partition::Keyspace keyspace(*transaction_, *catalog_);
  segment_->seal(state_->saving.own_file);
  const bool is_all_saved = !shm::Segment::in_use(segment_->directory(), compat::kFirstGuestSlot) &&
                            state_->saving.saved_changes == rdb::count_changes(keyspace);
  if (!is_all_saved) segment_->seal(0);
  return is_all_saved;
}

void Store::close(bool keep) {
  for (uint32_t index = 0; index < compat::kFirstGuestSlot; ++index) transaction_->recover(index);
  if (!state_->link.incomplete) state_->link.phase = compat::LinkState::Phase::waiting;
  transaction_.reset();
  const std::string& directory = segment_->directory();
  const bool was_deleted = segment_->deleted();
  if (!keep && !was_deleted) shm::Segment::destroy(directory, compat::kFirstGuestSlot);
  ++state_->version;  // so that attached programs look whether the store is still there
  if (was_deleted) return log_warning("The files of the store at {} were deleted, so its data ends here", directory);
  if (keep) {
    return log_notice("The store at {0} keeps {1} of memory for the next start. To free it, run `shmdis destroy {0}`",
                      directory, describe_size(segment_->held_bytes()));
  }
  log_notice("Removed the store at {}", directory);
}

}  // namespace shmdis::server

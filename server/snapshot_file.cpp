#include "server/snapshot_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "partition/repartition.h"
#include "partition/scan.h"
#include "redis-compat/limits/rate_policies.h"
#include "redis-compat/rdb/dictionaries.h"
#include "redis-compat/rdb/snapshot_reader.h"
#include "redis-compat/rdb/snapshot_writer.h"
#include "redis-compat/replica.h"
#include "server/log.h"
#include "shm/mapped_file.h"

namespace shmdis::server {
namespace {

using compat::Settings;
using shm::StoreError;

using shm::MappedFile;

// Tells one snapshot from another in constant time, wherever it is copied. One of ours starts with its store's id and
// its sequence number, any starts with its time, and the end has the checksum.
uint64_t fingerprint_of(const MappedFile& file) {
  const std::string_view bytes = file.bytes();
  const size_t size = std::min<size_t>(bytes.size(), 4096);
  return shm::hash_bytes(bytes.substr(bytes.size() - size), shm::hash_bytes(bytes.substr(0, size), bytes.size()));
}

// The same at each start, so that these never pile up, and different for each server that shares the directory.
std::string unfinished_path(const Settings& settings) {
  return fmt::format("{}/temp-{:016x}.rdb", settings.dir, shm::hash_bytes(settings.shm_dir, 0));
}

bool holds_anything(partition::Keyspace& keyspace, const compat::ServerState& state) {
  const auto has_keys = [](const partition::Database* database) { return take_census(*database).keys != 0; };
  return state.scripts.library_count != 0 || std::ranges::any_of(keyspace.databases(), has_keys);
}

void abandon_load(partition::Keyspace& keyspace, const compat::SaveState& state) {
  rdb::empty_store(keyspace);
  keyspace.transact([&] { compat::store_position(keyspace, std::nullopt); });
  keyspace.transact([&] { compat::remove_all_rate_policies(keyspace); });
  partition::transact_opening(keyspace, [&] { rdb::forget_dictionaries(keyspace); });
  while (keyspace.transaction().tidy_pool()) continue;
  state.loading = false;
}

void load(partition::Keyspace& keyspace, const compat::ServerState& shared, const Settings& settings,
          const MappedFile& file) {
  const compat::SaveState& state = shared.saving;
  const auto began = std::chrono::steady_clock::now();
  const rdb::SnapshotReader reader(file.bytes(), settings);
  // As in Redis, all of it is loaded whatever maxmemory says, and eviction comes afterwards.
  partition::set_limits(keyspace.catalog().main, {shared.capacity_bytes, settings.maxmemory_policy});
  state.loading = true;
  rdb::SnapshotReader::Loaded loaded;
  try {
    if (settings.primary) keyspace.set_deadlines(partition::Deadlines::ignored);
    loaded = reader.load(keyspace);
    const auto position = settings.primary ? compat::Position::of_snapshot(loaded.aux) : std::nullopt;
    keyspace.transact([&] { compat::store_position(keyspace, position); });
    shared.link.incomplete = false;
  } catch (...) {
    abandon_load(keyspace, state);
    throw;
  }
  state.saved_changes = rdb::count_changes(keyspace);
  state.saved_ms = partition::Keyspace::system_time_ms();
  state.loaded_keys = loaded.keys;
  state.expired_keys = loaded.expired_keys;
  state.own_file = fingerprint_of(file);
  state.loading = false;
  for (const std::string& name : loaded.skipped_modules) log_warning("Left out the state of the module '{}'", name);
  log_notice("Loaded {} keys from {} in {:.3f} seconds", loaded.keys, settings.snapshot_path(),
             std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count());
}

}  // namespace

void start_from_snapshot(partition::Keyspace& keyspace, const compat::ServerState& state, const Settings& settings) {
  remove_unfinished_snapshot(settings);
  const compat::SaveState& saving = state.saving;
  if (saving.loading) {
    log_warning("The last server was killed while it loaded a snapshot. Dropping the part that it had loaded");
    saving.own_file = saving.next_file = 0;
    abandon_load(keyspace, saving);
  }
  if (state.link.incomplete) {
    log_warning("The last server ended during a full sync. Dropping the part that it had loaded");
    rdb::empty_store(keyspace);
    keyspace.transact([&] { compat::store_position(keyspace, std::nullopt); });
    saving.own_file = saving.next_file = 0;
    state.link.incomplete = static_cast<bool>(settings.primary);
  }
  const std::string path = settings.snapshot_path();
  const shm::Descriptor descriptor(open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (!descriptor && errno == ENOENT) return;
  try {
    const MappedFile file(descriptor);
    if (fingerprint_of(file) == saving.next_file) saving.own_file = saving.next_file.exchange(0);
    if (fingerprint_of(file) == saving.own_file) return;
    if (!holds_anything(keyspace, state)) return load(keyspace, state, settings, file);
  } catch (const shm::OutOfMemory&) {
    log_warning("The snapshot {} does not fit in the store", path);
    throw;
  } catch (const std::runtime_error& error) {
    throw StoreError(fmt::format("cannot load the snapshot {}: {}", path, error.what()));
  }
  throw StoreError(fmt::format(
      "the snapshot {0} is not the one that the store at {1} last saved or loaded, and using either would lose the "
      "other. To start from the snapshot, run `shmdis destroy {1}`. To go on with the store, move {0} away",
      path, settings.shm_dir));
}

bool is_sound_snapshot(const Settings& settings, uint64_t fingerprint) {
  try {
    const MappedFile file(shm::Descriptor(open(settings.snapshot_path().c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC)));
    if (fingerprint == 0 || fingerprint_of(file) != fingerprint) return false;
    const rdb::SnapshotReader checked(file.bytes(), settings);
    return true;
  } catch (const std::runtime_error&) {
    return false;
  }
}

uint64_t save_snapshot(partition::Keyspace& keyspace, const compat::SaveState& state, const Settings& settings,
                       std::chrono::milliseconds patience) {
  const std::string path = unfinished_path(settings);
  remove_unfinished_snapshot(settings);
  const shm::Descriptor file(open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (!file) shm::throw_errno("cannot create " + path);
  // The file that is replaced may have been made private.
  if (struct stat old{}; stat(settings.snapshot_path().c_str(), &old) == 0) fchmod(file.get(), old.st_mode & 0777);
  const rdb::WrittenSnapshot written = rdb::write_snapshot(keyspace, settings, {file.get(), state.started, patience});
  if (fsync(file.get()) != 0) shm::throw_errno("cannot write");

  const uint64_t fingerprint = fingerprint_of(MappedFile(file));
  state.next_file = fingerprint;
  if (rename(path.c_str(), settings.snapshot_path().c_str()) != 0) shm::throw_errno("cannot rename " + path);
  state.own_file = fingerprint;
  const shm::Descriptor directory(open(settings.dir.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (fsync(directory.get()) != 0) shm::throw_errno("cannot sync " + settings.dir);
  state.saved_changes = written.changes;
  return written.keys;
}

void remove_unfinished_snapshot(const Settings& settings) { unlink(unfinished_path(settings).c_str()); }

}  // namespace shmdis::server

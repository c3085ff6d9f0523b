#include "redis-compat/rdb/snapshot_writer.h"

#include <fcntl.h>
#include <unistd.h>

#include <map>
#include <thread>

#include "partition/scan.h"
#include "partition/snapshot.h"
#include "redis-compat/arguments/expiry_options.h"
#include "redis-compat/rdb/crc64.h"
#include "redis-compat/rdb/extras.h"
#include "redis-compat/rdb/value_writer.h"
#include "redis-compat/replica.h"
#include "redis-compat/server_state.h"
#include "redis-compat/version.h"

namespace shmdis::rdb {
namespace {

using partition::Item;

// The disk is set to work this often, so that little is left for the last sync.
constexpr off_t kWritebackBytes = 4 * 1024 * 1024;

std::string header_for(uint16_t version) {
  return version == kValkeyVersion ? fmt::format("VALKEY{:03}", version) : fmt::format("REDIS{:04}", version);
}

class Output {
 public:
  Output(int file, bool checksum) : file_(file), checksum_(checksum) { append(header_for(kSharedVersion)); }

  void append(std::string_view bytes) {
    if (checksum_) crc_ = crc64(bytes, crc_);
    write_at(size_, bytes);
    size_ += std::ssize(bytes);
    if (size_ - written_back_ < kWritebackBytes) return;
    sync_file_range(file_, written_back_, size_ - written_back_, SYNC_FILE_RANGE_WRITE);
    written_back_ = size_;
  }

  // The version is known only at the end. A CRC is linear, so it can be corrected without reading the file again.
  void finish(uint16_t version) {
    const std::string header = header_for(version);
    write_at(0, header);
    crc_ ^= crc64_after_zeros(crc64(header) ^ crc64(header_for(kSharedVersion)), size_ - header.size());
    write_at(size_, bytes_of(checksum_ ? crc_ : 0));
  }

 private:
  void write_at(off_t offset, std::string_view bytes) const {
    while (!bytes.empty()) {
      const ssize_t written = pwrite(file_, bytes.data(), bytes.size(), offset);
      if (written < 0) shm::throw_errno("cannot write");
      bytes.remove_prefix(static_cast<size_t>(written));
      offset += written;
    }
  }

  int file_;
  bool checksum_;
  uint64_t crc_ = 0;
  off_t size_ = 0;
  off_t written_back_ = 0;
};

void write_key(ValueWriter& writer, const Item& item, int64_t now_ms) {
  using partition::Policy;
  if (const uint64_t annotation = item.entry().annotation())
    write_aux(writer, kAnnotationField, std::to_string(annotation));
  if (item.deadline_ms() != partition::kNoDeadline) {
    writer.tag(Tag::deadline_ms);
    writer.fixed(compat::time_of(item.deadline_ms()));
  }
  const partition::Account& account = *item.database().account;
  const Policy policy = account.policy;
  if (partition::counts_uses(policy)) {
    writer.tag(Tag::use_count);
    writer.fixed(partition::use_count(account, item.entry().access, now_ms));
  } else if (policy == Policy::allkeys_lru || policy == Policy::volatile_lru || partition::ignores_reads(policy)) {
    writer.tag(Tag::idle_seconds);
    writer.length(partition::idle_ms(item.entry().access, std::max(now_ms, item.keyspace().now_ms())) / 1000);
  }
  writer.value(item, item.key().name);
}

void write_own_key(Writer& writer, const Item& item, const compat::Settings& settings, int64_t now_ms) {
  ValueWriter field(settings, now_ms);
  field.fixed(item.deadline_ms());
  field.value(item, item.key().name);
  write_aux(writer, kOwnKeyField, field.buffer().view());
}

// Ends early if the snapshot is cancelled, since FLUSHALL is then waiting.
void dawdle(const partition::Keyspace& keyspace, std::chrono::microseconds delay) {
  constexpr std::chrono::microseconds kSlice(10'000);
  for (; delay.count() > 0 && shm::peek(keyspace.catalog().snapshot.cancelled) == 0; delay -= kSlice) {
    std::this_thread::sleep_for(std::min(delay, kSlice));
  }
}

}  // namespace

uint64_t count_changes(partition::Keyspace& keyspace) {
  const auto& state = keyspace.transaction().at<compat::ServerState>(keyspace.catalog().server);
  uint64_t changes = keyspace.catalog().unkeyed_changes + state.scripts.library_generation;
  for (const partition::Database* database : keyspace.databases()) changes += take_census(*database).changes;
  return changes;
}

WrittenSnapshot write_snapshot(partition::Keyspace& keyspace, const compat::Settings& settings,
                               const SnapshotOrder& order) {
  WrittenSnapshot written{};
  Writer server_records(false);
  std::map<uint32_t, partition::Census> unannounced;
  partition::Snapshot snapshot(keyspace, order.patience, [&] {
    server_records.buffer().clear();
    if (compat::holds_partial_copy(keyspace)) throw partition::Snapshot::Cancelled{};
    write_server_records(keyspace, server_records);
    // The primary's stream may yet refer to a key that has expired.
    if (compat::save_position(keyspace, server_records)) keyspace.set_deadlines(partition::Deadlines::ignored);
    for (const partition::Database* database : keyspace.databases())
      unannounced[database->index] = take_census(*database);
    written.changes = count_changes(keyspace);
  });

  Output output(order.file, settings.rdbchecksum);
  ValueWriter writer(settings, snapshot.time_ms(), [&](std::string_view bytes) { output.append(bytes); });
  write_aux(writer, "redis-ver", compat::kRedisVersion);
  write_aux(writer, "redis-bits", "64");
  write_aux(writer, "ctime", std::to_string(snapshot.time_ms() / 1000));
  write_aux(writer, "shmdis-ver", SHMDIS_VERSION);
  write_aux(writer, "shmdis-store", fmt::format("{:016x}", keyspace.transaction().control().header.store_id));
  write_aux(writer, "shmdis-sequence", std::to_string(order.sequence));
  write_aux(writer, kLockTokenField, std::to_string(keyspace.catalog().last_lock_token));
  writer.buffer().append(server_records.buffer().view());

  const partition::Database* selected = nullptr;
  const auto visit = [&](const Item& item) {
    if (&item.database() != std::exchange(selected, &item.database())) {
      writer.tag(Tag::select_database);
      writer.length(selected->index);
      if (const auto census = unannounced.extract(selected->index)) {
        writer.tag(Tag::database_sizes);
        writer.length(census.mapped().keys);
        writer.length(census.mapped().keys_with_deadline);
      }
    }
    if (item.type() == partition::Type::lock || item.type() == partition::Type::rate) {
      write_own_key(writer, item, settings, snapshot.time_ms());
    } else {
      write_key(writer, item, snapshot.time_ms());
    }
    ++written.keys;
    if (settings.rdb_key_save_delay_us > 0) dawdle(keyspace, std::chrono::microseconds(settings.rdb_key_save_delay_us));
  };
  while (snapshot.step(visit)) continue;
  writer.tag(Tag::end);
  writer.flush();
  output.finish(writer.version());
  return written;
}

}  // namespace shmdis::rdb

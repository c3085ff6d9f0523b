#include "redis-compat/rdb/snapshot_reader.h"

#include <future>

#include "partition/repartition.h"
#include "partition/values/lock_value.h"
#include "redis-compat/arguments/expiry_options.h"
#include "redis-compat/error.h"
#include "redis-compat/rdb/crc64.h"
#include "redis-compat/rdb/extras.h"
#include "redis-compat/rdb/string_run.h"
#include "redis-compat/rdb/value_reader.h"
#include "redis-compat/scripting/stored_libraries.h"

namespace shmdis::rdb {
namespace {

using partition::Item;

constexpr size_t kHeaderBytes = 9;
constexpr uint16_t kFirstVersionWithChecksum = 5;
constexpr size_t kMostQuotedBytes = 80;

uint16_t read_version(std::string_view bytes) {
  const std::string_view header = bytes.substr(0, kHeaderBytes);
  const bool valkey = header.starts_with("VALKEY");
  uint32_t version = 0;
  if (header.size() < kHeaderBytes || !(valkey || header.starts_with("REDIS")) ||
      std::from_chars(header.data() + (valkey ? 6 : 5), header.end(), version).ptr != header.end()) {
    damaged("it does not start as an RDB file does");
  }
  if (!is_known_version(version) || valkey != (version == kValkeyVersion)) {
    throw Unsupported(fmt::format("it is in version {} of {}'s format, which this shmdis does not know", version,
                                  valkey ? "Valkey" : "Redis"));
  }
  return static_cast<uint16_t>(version);
}

// What a module writes describes itself, so it can be passed over.
void skip_module_data(Reader& reader) {
  enum Kind : uint8_t { end, signed_integer, unsigned_integer, short_real, real, text };
  for (uint64_t kind = 0; (kind = reader.length()) != end;) {
    if (kind == signed_integer || kind == unsigned_integer) {
      reader.length();
    } else if (kind == short_real || kind == real) {
      reader.bytes(kind == real ? sizeof(double) : sizeof(float));
    } else if (kind == text) {
      reader.string();
    } else {
      damaged("a module's data is malformed");
    }
  }
}

class Loader {
 public:
  Loader(partition::Keyspace& keyspace, std::string_view records, uint16_t version, const compat::Settings& settings)
      : keyspace_(keyspace),
        settings_(settings),
        records_(records),
        reader_(records),
        version_(version),
        values_(reader_, version, settings, [this](Item& item) { pause(item); }),
        database_(&keyspace.open(0)) {}

  SnapshotReader::Loaded run() {
    keyspace_.read_clock();
    try {
      while (!reader_.at_end()) read_record(reader_.tag());
    } catch (const FormatError& error) {
      const std::string key = name_ ? fmt::format(", in the key '{}'", name_->substr(0, kMostQuotedBytes)) : "";
      throw FormatError(fmt::format("{} (near byte {}{})", error.what(),
                                    kHeaderBytes + records_.size() - reader_.rest().size(), key));
    }
    return std::move(loaded_);
  }

 private:
  void read_record(Tag tag) {
    switch (tag) {
      case Tag::deadline_ms:
        deadline_ms_ = compat::deadline_at(reader_.fixed<int64_t>());
        return;
      case Tag::deadline_seconds:
        deadline_ms_ = int64_t{reader_.fixed<int32_t>()} * 1000;
        return;
      case Tag::idle_seconds:
      case Tag::use_count:
        usage_.read(tag, reader_);
        return;
      case Tag::select_database:
        return select(reader_.length());
      case Tag::slot_sizes:
        reader_.length();
        [[fallthrough]];
      case Tag::database_sizes:
        reader_.length();
        reader_.length();
        return;
      case Tag::aux:
        return read_aux();
      case Tag::function:
        return read_library();
      case Tag::module_aux:
        loaded_.skipped_modules.push_back(module_name(reader_.length()));
        return skip_module_data(reader_);
      case Tag::early_function:
        throw Unsupported("it has functions in the form of a Redis 7.0 release candidate");
      case Tag::key_metadata:
        throw Unsupported(version_ == kValkeyVersion ? "it was saved while cluster slots were being imported"
                                                     : "a key carries a module's metadata, and shmdis has no modules");
      case Tag::string:
        read_key(tag);
        return read_strings();
      default:
        return read_key(tag);
    }
  }

  void select(uint64_t index) {
    if (index >= static_cast<uint64_t>(settings_.databases)) {
      throw Unsupported(fmt::format("it has keys in database {}, but `databases` is {}", index, settings_.databases));
    }
    database_ = &keyspace_.open(static_cast<uint32_t>(index));
  }

  void read_aux() {
    const std::string name = reader_.string();
    std::string value = reader_.string();
    if (name == kOwnKeyField) return read_own_key(value);
    if (name == kAnnotationField) annotation_ = static_cast<uint64_t>(parse_integer(value).value_or(0));
    if (name == kLockTokenField) partition::raise_token_floor(keyspace_.catalog(), parse_integer(value).value_or(0));
    const auto extra = std::ranges::find(all_extras(), name, &Extra::name);
    if (extra == all_extras().end()) {
      loaded_.aux[name] = std::move(value);
      return;
    }
    partition::transact_opening(keyspace_, [&] {
      Reader reader(value);
      extra->load(keyspace_, reader);
    });
  }

  void read_library() {
    const std::string text = reader_.string();
    try {
      keyspace_.transact([&] { compat::scripting::restore_library(keyspace_, text); });
    } catch (const compat::CommandError& error) {
      throw Unsupported("it has a function library that cannot be loaded: " + error.text);
    }
  }

  void read_own_key(std::string_view field) {
    const Reader outer = std::exchange(reader_, Reader(field));
    try {
      deadline_ms_ = reader_.fixed<int64_t>();
      read_key(reader_.tag());
    } catch (const FormatError&) {
      reader_ = outer;
      name_.reset();  // it is a view of the field
      throw;
    }
    reader_ = outer;
  }

  void read_key(Tag tag) {
    add_key(keyspace_.key(reader_.string(name_scratch_)), deadline_ms_, usage_, [&](Item& item) {
      values_.read(tag, item, deadline_ms_);
      if (annotation_ != 0 && item && item.type() == partition::Type::string) {
        item.assign_annotated(std::string(item.value()), deadline_ms_, annotation_);
      }
    });
    deadline_ms_ = partition::kNoDeadline;
    usage_ = {};
    annotation_ = 0;
  }

  void add_key(const partition::Key& key, int64_t deadline_ms, const Usage& usage, FunctionRef<void(Item&)> fill) {
    name_ = key.name;
    const bool expired = deadline_ms < keyspace_.now_ms() && keyspace_.deadlines() != partition::Deadlines::ignored;
    keyspace_.transact([&] {
      Item item = open_key(key);
      if (item) damaged("a key is there twice");
      fill(item);
      if (!item) return;
      usage.apply_to(item);
      if (expired) item.remove();
      ++(expired ? loaded_.expired_keys : loaded_.keys);
    });
    name_.reset();
  }

  // Most large snapshots are long runs of strings. Each run is decoded by another thread while the last is stored.
  void read_strings() {
    const auto read_into = [this, seed = keyspace_.hash_seed()](StringRun* run) { return run->read(reader_, seed); };
    size_t current = 0;
    for (bool more = read_into(&runs_[0]); more; current ^= 1) {
      std::future<bool> next = std::async(read_into, &runs_[current ^ 1]);
      add_strings(runs_[current].records());
      more = next.get();
    }
    add_strings(runs_[current].records());
  }

  void add_strings(std::span<const StringRun::Record> records) {
    constexpr size_t kPrefetchedKeys = 16;
    for (size_t first = 0; first < records.size(); first += kPrefetchedKeys) {
      const auto group = records.subspan(first, std::min(kPrefetchedKeys, records.size() - first));
      {
        const shm::Transaction::PeekScope peeking(keyspace_.transaction());
        for (const StringRun::Record& record : group) {
          __builtin_prefetch(database_->route(record.key).data.table.peek_bucket(keyspace_.base(), record.key.digest));
        }
      }
      for (const StringRun::Record& record : group) {
        add_key(record.key, record.deadline_ms, record.usage,
                [&](Item& item) { item.assign(partition::Type::string, record.value, record.deadline_ms); });
      }
    }
  }

  // Keeps the journal of a large value short.
  void pause(Item& item) {
    keyspace_.transaction().commit();
    item = open_key(item.key());
  }

  // All of a dictionary is loaded whatever its size, and eviction comes afterwards.
  Item open_key(const partition::Key& key) {
    keyspace_.transaction().allow_overdraft(database_->account != &keyspace_.catalog().main);
    return keyspace_.find(*database_, key);
  }

  partition::Keyspace& keyspace_;
  const compat::Settings& settings_;
  std::string_view records_;
  Reader reader_;
  uint16_t version_;
  ValueReader values_;
  std::array<StringRun, 2> runs_;
  SnapshotReader::Loaded loaded_;

  const partition::Database* database_;
  // Of the key that is being read.
  std::optional<std::string_view> name_;
  std::string name_scratch_;
  int64_t deadline_ms_ = partition::kNoDeadline;
  Usage usage_;
  uint64_t annotation_ = 0;
};

}  // namespace

SnapshotReader::SnapshotReader(std::string_view bytes, const compat::Settings& settings)
    : version_(read_version(bytes)), settings_(settings) {
  const size_t checksum_bytes = version_ >= kFirstVersionWithChecksum ? sizeof(uint64_t) : 0;
  const std::string_view summed = bytes.substr(0, bytes.size() - checksum_bytes);
  if (summed.size() <= kHeaderBytes || !summed.ends_with(static_cast<char>(Tag::end))) {
    damaged("it is cut short, or has something after its end");
  }
  const uint64_t checksum = checksum_bytes != 0 && settings.rdbchecksum ? shmdis::load<uint64_t>(summed.end()) : 0;
  if (checksum != 0 && checksum != crc64(summed)) damaged("it is damaged: its checksum is wrong");
  records_ = summed.substr(kHeaderBytes, summed.size() - kHeaderBytes - 1);
}

SnapshotReader::Loaded SnapshotReader::load(partition::Keyspace& keyspace) const {
  return Loader(keyspace, records_, version_, settings_).run();
}

void empty_store(partition::Keyspace& keyspace) {
  for (const partition::Database* database : keyspace.databases())
    keyspace.transact([&] { keyspace.flush(*database); });
  keyspace.transact([&] { compat::scripting::remove_all_libraries(keyspace); });
}

}  // namespace shmdis::rdb

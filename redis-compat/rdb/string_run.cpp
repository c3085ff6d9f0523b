#include "redis-compat/rdb/string_run.h"

#include "redis-compat/arguments/expiry_options.h"

namespace shmdis::rdb {
namespace {

constexpr size_t kMostRecords = 8192;
constexpr size_t kMostBytes = 1024 * 1024;

}  // namespace

bool StringRun::read(Reader& reader, uint64_t hash_seed) {
  records_.clear();
  texts_.clear();
  const auto is_full = [&] { return records_.size() >= kMostRecords || texts_.size_bytes() >= kMostBytes; };
  for (Reader ahead = reader; !is_full() && read_record(ahead, hash_seed);) reader = ahead;
  const std::span<const std::string_view> texts = texts_.views();
  for (size_t index = 0; index < records_.size(); ++index) {
    records_[index].key.name = texts[2 * index];
    records_[index].value = texts[2 * index + 1];
  }
  return is_full();
}

bool StringRun::read_record(Reader& reader, uint64_t hash_seed) {
  Record record;
  try {
    for (Tag tag{}; (tag = reader.tag()) != Tag::string;) {
      if (tag == Tag::deadline_ms) {
        record.deadline_ms = compat::deadline_at(reader.fixed<int64_t>());
      } else if (!record.usage.read(tag, reader)) {
        return false;
      }
    }
    const std::string_view name = reader.string(name_scratch_);
    const std::string_view value = reader.string(value_scratch_);
    record.key.digest = partition::digest_of(name, hash_seed);
    texts_.add(name);
    texts_.add(value);
  } catch (const FormatError&) {
    return false;
  }
  records_.push_back(record);
  return true;
}

}  // namespace shmdis::rdb

#pragma once

#include "redis-compat/rdb/reader.h"
#include "redis-compat/rdb/texts.h"
#include "redis-compat/rdb/usage.h"

namespace shmdis::rdb {

// Consecutive string keys of a snapshot, decoded and hashed. That needs no store, so one thread can do it while another
// stores the run before.
class StringRun {
 public:
  struct Record {
    partition::Key key;
    std::string_view value;
    int64_t deadline_ms = partition::kNoDeadline;
    Usage usage;
  };

  // Advances the reader, and stops before any other record, or one that is damaged. True if it stopped only for size.
  bool read(Reader& reader, uint64_t hash_seed);
  [[nodiscard]] std::span<const Record> records() const { return records_; }

 private:
  bool read_record(Reader& reader, uint64_t hash_seed);

  std::vector<Record> records_;
  Texts texts_;
  std::string name_scratch_;
  std::string value_scratch_;
};

}  // namespace shmdis::rdb

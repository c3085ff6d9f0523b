#pragma once

#include <optional>

#include "partition/keyspace.h"
#include "redis-compat/rdb/reader.h"

namespace shmdis::rdb {

// What a key's source knew of how it was used. Only the figure that the eviction policy goes by is kept.
struct Usage {
  std::optional<uint64_t> idle_seconds;
  std::optional<uint8_t> use_count;

  // False, having read nothing, if the tag is for something else.
  bool read(Tag tag, Reader& reader) {
    if (tag == Tag::idle_seconds) idle_seconds = reader.length();
    if (tag == Tag::use_count) use_count = reader.byte();
    return tag == Tag::idle_seconds || tag == Tag::use_count;
  }
  void apply_to(const partition::Item& item) const {
    constexpr uint64_t kMostIdleSeconds = uint64_t{700} * 24 * 3600;  // a little less than an entry can hold
    const int64_t now_ms = item.keyspace().now_ms();
    if (partition::counts_uses(item.database().account->policy)) {
      if (use_count) item.set_access(partition::access_with_count(*use_count, now_ms));
    } else if (idle_seconds) {
      const auto idle_ms = static_cast<int64_t>(std::min(*idle_seconds, kMostIdleSeconds) * 1000);
      item.set_access(partition::access_at(now_ms - idle_ms - partition::kAccessTickMs));
    }
  }
};

}  // namespace shmdis::rdb

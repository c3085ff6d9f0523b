#pragma once

#include <optional>

#include "partition/item.h"
#include "redis-compat/config/settings.h"
#include "redis-compat/rdb/writer.h"

namespace shmdis::rdb {

// Writes values in the forms of the shared version, unless they hold something that those cannot say.
class ValueWriter : public Writer {
 public:
  // Whatever has lapsed by `now_ms` may be left out. The settings are borrowed.
  ValueWriter(const compat::Settings& settings, int64_t now_ms, Sink sink = nullptr)
      : Writer(settings.rdbcompression, std::move(sink)), settings_(settings), now_ms_(now_ms) {}

  // The value's type, then its name if one is given, then the value.
  void value(partition::Item item, std::optional<std::string_view> name = std::nullopt);
  // The oldest version that has all that was written.
  [[nodiscard]] uint16_t version() const { return version_; }

 private:
  [[nodiscard]] bool for_valkey() const { return settings_.rdb_dialect == compat::RdbDialect::valkey; }
  Tag choose_tag(const partition::Item& item);
  void hash(partition::Item& item, Tag tag);

  const compat::Settings& settings_;
  int64_t now_ms_;
  uint16_t version_ = kSharedVersion;
};

}  // namespace shmdis::rdb

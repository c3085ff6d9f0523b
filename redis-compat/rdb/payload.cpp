#include "redis-compat/rdb/payload.h"

#include "partition/keyspace.h"
#include "redis-compat/rdb/crc64.h"
#include "redis-compat/rdb/value_writer.h"

namespace shmdis::rdb {

std::string_view seal_payload(Writer& writer, uint16_t version) {
  writer.fixed(version);
  writer.fixed(crc64(writer.buffer().view()));
  return writer.buffer().view();
}

std::string dump(const partition::Item& item, const compat::Settings& settings) {
  ValueWriter writer(settings, item.keyspace().now_ms());
  writer.value(item);
  return std::string(seal_payload(writer, writer.version()));
}

std::optional<Payload> open_payload(std::string_view payload) {
  constexpr size_t kFooterBytes = sizeof(uint16_t) + sizeof(uint64_t);
  if (payload.size() < kFooterBytes) return std::nullopt;
  const std::string_view records = payload.substr(0, payload.size() - kFooterBytes);
  Reader footer(payload.substr(records.size()));
  const auto version = footer.fixed<uint16_t>();
  const auto checksum = footer.fixed<uint64_t>();
  if (!is_known_version(version)) return std::nullopt;
  // Zero stands for a checksum that was not computed.
  if (checksum != 0 && checksum != crc64(payload.substr(0, payload.size() - sizeof checksum))) return std::nullopt;
  return Payload{Reader(records), version};
}

}  // namespace shmdis::rdb

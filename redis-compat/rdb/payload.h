// What DUMP and FUNCTION DUMP give: records, then the format's version and a checksum.
#pragma once

#include <optional>

#include "redis-compat/rdb/reader.h"
#include "redis-compat/rdb/writer.h"

namespace shmdis::partition {
class Item;
}
namespace shmdis::compat {
struct Settings;
}

namespace shmdis::rdb {

// Appends the footer to all that has been written. The result is a view of the writer's buffer.
std::string_view seal_payload(Writer& writer, uint16_t version = kSharedVersion);

// The whole payload of a key that is present.
std::string dump(const partition::Item& item, const compat::Settings& settings);

struct Payload {
  Reader records;
  uint16_t version;
};
// Nothing if the version is unknown or the checksum is wrong.
std::optional<Payload> open_payload(std::string_view payload);

}  // namespace shmdis::rdb

#include "partition/values/string_value.h"

#include "shm/decimal.h"

namespace shmdis::partition {

char* write_string_range(Item& item, size_t offset, size_t size) {
  const size_t old_size = item.value().size();
  const size_t start = std::min(offset, old_size);
  char* bytes = nullptr;
  if (item) {
    bytes = item.splice(start, std::min(size, old_size - start), offset + size - start);
  } else {
    bytes = item.assign_uninitialised(Type::string, offset + size, kNoDeadline);
    mark_edited(item);
  }
  return std::fill_n(bytes, offset - start, '\0');
}

std::string_view string_encoding(const Item& item) {
  // Redis embeds a value if that and its key fit in one cache line, with their headers.
  constexpr size_t kMostEmbeddedBytes = 41;
  if (item.entry().edited != 0) return "raw";
  if (parse_integer(item.value())) return "int";
  return item.key().name.size() + item.value().size() <= kMostEmbeddedBytes ? "embstr" : "raw";
}

}  // namespace shmdis::partition

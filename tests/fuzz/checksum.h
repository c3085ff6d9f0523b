// An input in one of the RDB forms lacks its checksum, and is given the right one.
#pragma once

#include <string>

#include "redis-compat/rdb/crc64.h"
#include "shm/bytes.h"

namespace shmdis::test {

inline std::string with_checksum(std::string_view bytes) {
  return std::string(bytes).append(bytes_of(rdb::crc64(bytes)));
}

inline std::string without_checksum(std::string_view bytes) {
  return std::string(bytes.substr(0, bytes.size() - sizeof(uint64_t)));
}

}  // namespace shmdis::test

#pragma once

#include <cstdint>
#include <string_view>

namespace shmdis::rdb {

// CRC-64/REDIS (the Jones polynomial, reflected). Pass the result for the bytes so far to carry on from them.
uint64_t crc64(std::string_view bytes, uint64_t crc = 0);
// The same as carrying on with this many zeros, in logarithmic time.
uint64_t crc64_after_zeros(uint64_t crc, uint64_t count);

}  // namespace shmdis::rdb

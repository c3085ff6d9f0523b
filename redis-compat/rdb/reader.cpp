#include "redis-compat/rdb/reader.h"

#include <lzf.h>

#include "shm/decimal.h"

namespace shmdis::rdb {
namespace {

// Three bytes of LZF stand for 264 at most.
constexpr uint64_t kMostExpansion = 88;

}  // namespace

void damaged(const char* how) { throw FormatError(how); }

uint64_t Reader::long_length(uint8_t first) {
  if (first == kLength32Bits) return __builtin_bswap32(fixed<uint32_t>());
  if (first != kLength64Bits) damaged("a length has an unknown encoding");
  return __builtin_bswap64(fixed<uint64_t>());
}

size_t Reader::count() {
  const uint64_t count = length();
  if (count > rest_.size()) damaged("it ends too soon");
  return count;
}

std::string_view Reader::decode(uint8_t form, std::string& scratch) {
  switch (form) {
    case kString8BitInteger:
      return scratch = IntegerText(fixed<int8_t>()).view();
    case kString16BitInteger:
      return scratch = IntegerText(fixed<int16_t>()).view();
    case kString32BitInteger:
      return scratch = IntegerText(fixed<int32_t>()).view();
    case kStringCompressed:
      break;
    default:
      damaged("a string has an unknown encoding");
  }
  const uint64_t compressed_size = length();
  const uint64_t size = length();
  const std::string_view compressed = bytes(compressed_size);
  if (size == 0 || size > compressed_size * kMostExpansion || (size | compressed_size) > UINT32_MAX) {
    damaged("a compressed string has an impossible length");
  }
  if (size > most_string_bytes_) throw Unsupported("a compressed string needs more memory than the server can spare");
  if (scratch.size() < size) scratch.resize(size);
  const auto wanted = static_cast<unsigned>(size);
  if (lzf_decompress(compressed.data(), static_cast<unsigned>(compressed_size), scratch.data(), wanted) != wanted) {
    damaged("a compressed string is invalid");
  }
  return {scratch.data(), size};
}

}  // namespace shmdis::rdb

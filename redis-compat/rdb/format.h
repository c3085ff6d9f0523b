// The numbers of Redis's RDB format, in which snapshots and DUMP payloads are written.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string_view>

namespace shmdis::rdb {

// The last version that Redis and Valkey share.
inline constexpr uint16_t kSharedVersion = 11;
// The first in which Redis has deadlines for hash fields.
inline constexpr uint16_t kRedisFieldDeadlineVersion = 12;
inline constexpr uint16_t kNewestRedisVersion = 14;
// Valkey 9 went on from here, and gave its own meanings to the types from 22 up.
inline constexpr uint16_t kValkeyVersion = 80;

constexpr bool is_known_version(uint32_t version) {
  return version <= kNewestRedisVersion || version == kValkeyVersion;
}

// The byte that starts each record.
enum class Tag : uint8_t {
  string = 0,
  list = 1,
  set = 2,
  zset_text_scores = 3,
  hash = 4,
  zset = 5,
  early_module = 6,
  module = 7,
  hash_zipmap = 9,
  list_ziplist = 10,
  set_intset = 11,
  zset_ziplist = 12,
  hash_ziplist = 13,
  list_ziplists = 14,
  stream_1 = 15,
  hash_listpack = 16,
  zset_listpack = 17,
  list_listpacks = 18,
  stream_2 = 19,
  set_listpack = 20,
  stream_3 = 21,
  valkey_hash_with_deadlines = 22,
  early_hash_with_deadlines = 22,
  early_hash_listpack_with_deadlines = 23,
  hash_with_deadlines = 24,
  hash_listpack_with_deadlines = 25,
  stream_4 = 26,
  stream_5 = 27,
  array = 28,
  // Ours. In a snapshot, such a key is inside an AUX field named kOwnKeyField, so that Redis and Valkey pass over it.
  lock = 200,
  rate = 201,

  valkey_slot_import = 243,
  key_metadata = 243,
  slot_sizes = 244,
  function = 245,
  early_function = 246,
  module_aux = 247,
  idle_seconds = 248,
  use_count = 249,
  aux = 250,
  database_sizes = 251,
  deadline_ms = 252,
  deadline_seconds = 253,
  select_database = 254,
  end = 255,
};

// Its value is the key's deadline in eight bytes, then the key's record.
inline constexpr std::string_view kOwnKeyField = "shmdis-key";
// Its value is the annotation of the string that follows, in decimal.
inline constexpr std::string_view kAnnotationField = "shmdis-annotation";
inline constexpr std::string_view kLockTokenField = "shmdis-lock-token";

// The first byte of a length, or of a string that has a special form in place of one.
inline constexpr uint8_t kLength14Bits = 0x40;
inline constexpr uint8_t kLength32Bits = 0x80;
inline constexpr uint8_t kLength64Bits = 0x81;
inline constexpr uint8_t kString8BitInteger = 0xc0;
inline constexpr uint8_t kString16BitInteger = 0xc1;
inline constexpr uint8_t kString32BitInteger = 0xc2;
inline constexpr uint8_t kStringCompressed = 0xc3;

// The data is damaged or cut short. The text says how.
struct FormatError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// The data may be sound, but holds something that shmdis lacks.
struct Unsupported : FormatError {
  using FormatError::FormatError;
};

}  // namespace shmdis::rdb

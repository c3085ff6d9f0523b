#pragma once

#include <cstdint>
#include <string_view>

namespace shmdis::partition {

inline constexpr uint32_t kSlotCount = 16384;

// Redis Cluster's slot: CRC16/XMODEM of the key, or of its {tag}, modulo 16384.
uint16_t slot_of(std::string_view key);

// The seeded hash of a key, with its slot in bits that tables leave to their callers.
uint64_t digest_of(std::string_view key, uint64_t seed);

// A key's name, which it borrows, and all that routing and searching need.
struct Key {
  static constexpr int kSlotShift = 10;

  std::string_view name;
  uint64_t digest;

  [[nodiscard]] uint32_t slot() const { return (digest >> kSlotShift) % kSlotCount; }
};

}  // namespace shmdis::partition

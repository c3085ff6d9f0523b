#pragma once

#include <algorithm>
#include <string_view>

#include "shm/table.h"

namespace shmdis::partition {

inline constexpr int64_t kNoDeadline = shm::Table::kNoDeadline;

enum class Type : uint8_t { string, list, set, zset, hash, stream, lock, rate };

// Where a value is.
enum class Form : uint8_t {
  inside,   // bytes in the entry
  outside,  // bytes in an extent of their own; the entry stores an Outside
  body,     // a structure of many blocks; the entry stores the offset of a BodyHeader
};

struct Outside {
  shm::Offset bytes;
  uint64_t size;
};

// The start of the root block of a value in Form::body. The type's own root follows.
//
// A body starts out in its partition's heap of nodes, where it wastes nothing. Once large, it moves into a heap of its
// own, so that deleting or renaming it takes constant time.
struct BodyHeader {
  shm::Offset own_heap;
  uint64_t size_bytes;  // of all its blocks
};

// A key and its value in one block: this header, a prefix, the key, then the stored value.
struct Entry {
  enum class Prefix : uint8_t {
    none,
    deadline,  // six bytes, which reach the year 10889
    full,      // a FullPrefix, for the rare entry that needs more
  };
  struct [[gnu::packed]] FullPrefix {
    int64_t deadline_ms;
    int64_t part_deadline_ms;  // when a part of the value, such as a hash's field, is next due to expire
    uint32_t key_size;
    uint64_t annotation;  // what nginx knows of a string beside its bytes; it lasts until the value is replaced
  };
  static constexpr size_t kMostInsideBytes = 16000;

  uint32_t access;  // see access.h
  uint8_t short_key_size;
  Prefix prefix : 2;
  Form form : 2;
  Type type : 4;
  uint16_t stored_size : 14;
  uint16_t edited : 1;  // a string that was changed in part, which Redis reports as `raw`
  uint16_t saved : 1;   // a snapshot has no more need of it; see snapshot.h

  static constexpr Prefix prefix_for(size_t key_size, int64_t deadline_ms, int64_t part_deadline_ms,
                                     uint64_t annotation = 0) {
    if (key_size > UINT8_MAX || part_deadline_ms != kNoDeadline || annotation != 0) return Prefix::full;
    if (deadline_ms == kNoDeadline) return Prefix::none;
    return deadline_ms >> 48 == 0 ? Prefix::deadline : Prefix::full;
  }
  static constexpr size_t key_offset(Prefix prefix) {
    return sizeof(Entry) + (prefix == Prefix::full ? sizeof(FullPrefix) : 6 * static_cast<size_t>(prefix));
  }

  [[nodiscard]] const char* bytes() const { return reinterpret_cast<const char*>(this); }
  [[nodiscard]] const FullPrefix& full() const { return *reinterpret_cast<const FullPrefix*>(this + 1); }

  [[nodiscard]] std::string_view key() const {
    if (prefix == Prefix::full) [[unlikely]] {
      return {bytes() + key_offset(Prefix::full), full().key_size};
    }
    return {bytes() + key_offset(prefix), short_key_size};
  }
  [[nodiscard]] std::string_view stored() const { return {key().end(), stored_size}; }
  [[nodiscard]] const BodyHeader& body_header(const char* base) const {
    return *reinterpret_cast<const BodyHeader*>(base + load<shm::Offset>(stored().data()));
  }
  [[nodiscard]] size_t size() const { return static_cast<size_t>(stored().end() - bytes()); }

  [[nodiscard]] int64_t deadline_ms() const {
    if (prefix == Prefix::none) return kNoDeadline;
    if (prefix == Prefix::full) return full().deadline_ms;
    return static_cast<int64_t>(load<uint64_t>(bytes() + sizeof(Entry) - 2) >> 16);
  }
  [[nodiscard]] int64_t part_deadline_ms() const {
    return prefix == Prefix::full ? full().part_deadline_ms : kNoDeadline;
  }
  [[nodiscard]] uint64_t annotation() const { return prefix == Prefix::full ? full().annotation : 0; }
  // The deadline that the table knows.
  [[nodiscard]] int64_t first_deadline_ms() const { return std::min(deadline_ms(), part_deadline_ms()); }

  // Fills in a prefix of the kind that the header names.
  void write_prefix(size_t key_size, int64_t deadline_ms, int64_t part_deadline_ms, uint64_t annotation = 0) {
    if (prefix == Prefix::deadline) std::memcpy(reinterpret_cast<char*>(this + 1), &deadline_ms, 6);
    if (prefix == Prefix::full)
      store(this + 1, FullPrefix{deadline_ms, part_deadline_ms, static_cast<uint32_t>(key_size), annotation});
  }
};
static_assert(sizeof(Entry) == 8 && sizeof(Entry::FullPrefix) == 28);

}  // namespace shmdis::partition

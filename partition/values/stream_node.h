// A node holds consecutive entries of a stream in one block:
//
//   Node, record, record, ... free room ..., slot, slot
//
// A record is its id, as a difference from the node's first; its number of fields and their names, unless they are the
// same as the first record's; and its values. Numbers are varints, and a name is its size and then its bytes. A
// value is twice its size and then its bytes or, if it spells a natural number, just twice that number plus one.
//
// Slots grow from the end of the block. Each says where a record starts, so a node is searched by bisection and read in
// either direction. Deleting an entry only marks its slot, and the node goes with its last entry.
#pragma once

#include <span>

#include "partition/values/stream_id.h"
#include "shm/decimal.h"
#include "shm/varint.h"

namespace shmdis::partition {

// Names and values, alternating.
using StreamFields = std::span<const std::string_view>;

// A view of an entry, good for the rest of the command.
struct StreamEntry {
  StreamId id;
  size_t field_count;
  const char* names;
  const char* values;

  static std::string_view read_string(const char*& from) {
    const size_t size = read_varint(from);
    from += size;
    return {from - size, size};
  }
  // The view of a value lasts only for its visit.
  template <class Visit>
  void for_each_field(const Visit& visit) const {
    const char* name = names;
    const char* next = values;
    char digits[kMostIntegerChars];
    for (size_t left = field_count; left > 0; --left) {
      const uint64_t head = read_varint(next);
      const char* value = head % 2 != 0 ? digits : next;
      const char* end = head % 2 != 0 ? write_integer(digits, static_cast<int64_t>(head / 2)) : next += head / 2;
      visit(read_string(name), std::string_view(value, end));
    }
  }
  [[nodiscard]] const char* end() const;
};

namespace stream {

struct Slot {
  static constexpr size_t kOffsetLimit = 1U << 14;

  uint16_t offset : 14;  // from the first record
  uint16_t shares_names : 1;
  uint16_t deleted : 1;
};

struct Node {
  struct Fill {
    uint32_t record_bytes;
    uint16_t count;  // including deleted entries
    uint16_t live;   // never 0
    uint16_t first_live;
  };

  StreamId first_id;
  uint32_t capacity;  // of the block
  Fill fill;

  [[nodiscard]] const StreamId& key() const { return first_id; }
  [[nodiscard]] size_t used_bytes() const { return sizeof(Node) + fill.record_bytes + fill.count * sizeof(Slot); }
  [[nodiscard]] const char* records() const { return reinterpret_cast<const char*>(this + 1); }
  [[nodiscard]] const Slot& slot(size_t index) const {
    return *(reinterpret_cast<const Slot*>(reinterpret_cast<const char*>(this) + capacity) - 1 - index);
  }

  [[nodiscard]] StreamId id(size_t index) const;
  [[nodiscard]] StreamEntry entry(size_t index) const;
  // How many records, deleted or not, have a lesser id.
  [[nodiscard]] size_t count_below(const StreamId& id) const;
  // Writes the same node into a block of another size.
  const Node& copy_to(char* block, size_t block_bytes) const;
};
static_assert(sizeof(Slot) == 2 && sizeof(Node) == 32);

// An entry as it would be stored at the end of a node, or at the start of a new one if that is null.
class Record {
 public:
  Record(const Node* node, const StreamId& id, StreamFields fields);

  [[nodiscard]] size_t size_bytes() const { return size_bytes_; }
  [[nodiscard]] bool shares_names() const { return shares_names_; }
  void write(char* to) const;

 private:
  StreamFields fields_;
  StreamId difference_{};
  bool shares_names_ = false;
  size_t size_bytes_;
};

}  // namespace stream
}  // namespace shmdis::partition

#pragma once

#include "partition/item.h"
#include "partition/values/element.h"
#include "shm/prefetcher.h"

namespace shmdis::partition {

// The root of a large hash or set: a table of one block for each element. The table knows which blocks have deadlines.
//
// Each key seeds its own table. With a shared seed, filling one table from a walk over another would crowd each run of
// elements into the same few buckets.
class ElementTable {
 public:
  // The result of a search, which stays good until the table changes or moves.
  struct Place {
    uint64_t hash;
    shm::Offset block;  // 0 if the name is missing
  };

  // Replaces the key's value with an empty table, which the caller must fill.
  static void start(Item& item, Type type);

  [[nodiscard]] size_t size() const { return table_.size(); }
  [[nodiscard]] Place locate(const char* base, std::string_view name) const;
  [[nodiscard]] static Element at(const char* base, shm::Offset block);
  // No later than any element's.
  [[nodiscard]] int64_t earliest_deadline() const {
    return table_.marked_size() == 0 ? kNoDeadline : table_.earliest_deadline();
  }
  void for_each(const char* base, ElementVisitor visit) const;
  // Visits about `count` elements from a cursor, and returns the next cursor, or 0 at the end.
  uint64_t scan(const char* base, uint64_t cursor, size_t count, ElementVisitor visit) const;
  [[nodiscard]] shm::Offset random_block(const char* base, shm::Random& random) const {
    return table_.random_block(base, random);
  }

  // Adds or replaces an element, which may be a view of the one that it replaces.
  void put(const shm::Arena& arena, const Place& place, const Element& element) const;
  void erase(const shm::Arena& arena, const Place& place) const;
  // One step of the search for deadlines before `now_ms`. The caller must erase the blocks that it appends to `due`,
  // which are at most `most`. Returns how many blocks it looked at.
  size_t sweep(shm::Transaction& transaction, int64_t now_ms, size_t most, std::vector<shm::Offset>& due) const;

  // For ValueType.
  static void for_each_block(const char* base, const void* root, FunctionRef<void(shm::Offset)> visit);
  static void clone(const void* from_root, const shm::Arena& arena, const void* to_root);
  static void foresee(const void* root, std::string_view name, shm::Prefetcher& prefetcher);
  void audit(shm::Audit& audit, const shm::Transaction& transaction) const;

 private:
  [[nodiscard]] auto hasher(const char* base) const;

  shm::Table table_;
  uint64_t seed_;
  uint64_t sweep_position_;
};
static_assert(sizeof(ElementTable) == 64);

}  // namespace shmdis::partition

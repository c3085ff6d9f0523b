#pragma once

#include <optional>
#include <string>

#include "partition/item.h"
#include "partition/values/element.h"

namespace shmdis::partition {

// A small hash or set as one run of bytes, in order of insertion:
//
//   count (2 bytes) | record | record | ... | slot | slot | ...
//
// Each record has a slot of two bytes: a tag that is hashed from its name, and its size. A search compares eight tags
// at a time and adds up the sizes that it passes, so it reads no record but the one that it wants. The slots come last
// so that appending moves, and journals, only them.
//
// A hash's record is a byte that gives its kind and the size of its name, the name, and then whatever the kind says. A
// set's is bare: only the name. A bit of the count says which.
//
// This is a view of a key's bytes. The functions that change the key leave the view stale.
class PackedElements {
 public:
  static constexpr size_t kMostTextBytes = 64;  // of a name, and of a value

  // Where a record is.
  struct Place {
    size_t index;
    size_t offset;
    size_t size;
  };

  // Assembles the bytes of a new value.
  class Builder {
   public:
    explicit Builder(Type type) : type_(type) {}

    // The element must fit. Returns false, and adds nothing, if its name is there already.
    bool add(const Element& element);
    // Replaces whatever the key held. There must be an element.
    void assign_to(Item& item, int64_t deadline_ms) const;

   private:
    Type type_;
    std::string records_ = std::string(kHeaderBytes, '\0');
    std::string slots_;
  };

  // No bytes are no elements.
  explicit PackedElements(std::string_view bytes)
      : bytes_(bytes.data()),
        count_(bytes.empty() ? 0 : load<uint16_t>(bytes_) & ~kBare),
        slots_(bytes.end() - 2 * count_),
        bare_(!bytes.empty() && (load<uint16_t>(bytes_) & kBare) != 0) {}

  static bool fits(const Element& element) {
    return element.name.size() <= kMostTextBytes && element.value.size() <= kMostTextBytes;
  }

  [[nodiscard]] size_t size() const { return count_; }
  [[nodiscard]] std::optional<Place> locate(std::string_view name) const;
  [[nodiscard]] Element at(const Place& place, Digits& digits) const;
  [[nodiscard]] Element at(size_t index, Digits& digits) const;
  [[nodiscard]] int64_t deadline_at(const Place& place) const;
  [[nodiscard]] int64_t earliest_deadline() const;
  void for_each(ElementVisitor visit) const;

  // The element must fit. It may be a view of these bytes.
  static void create(Item& item, Type type, const Element& element);
  void append(Item& item, const Element& element) const;
  void replace(Item& item, const Place& place, const Element& element) const;
  // There must be another element.
  void erase(Item& item, const Place& place) const;
  // Erases the elements whose deadlines are before `now_ms`, in one step, and the key if that is all of them.
  size_t erase_expired(Item& item, int64_t now_ms, NameVisitor erased) const;

  // Throws shm::Damage unless a view of these bytes is safe to read, and finds all that it holds.
  static void audit(std::string_view bytes);

 private:
  static constexpr size_t kHeaderBytes = 2;
  static constexpr size_t kBare = 0x4000;

  PackedElements(const char* bytes, std::string_view slots, bool bare)
      : bytes_(bytes), count_(slots.size() / 2), slots_(slots.data()), bare_(bare) {}

  static uint16_t header(size_t count, bool bare) { return static_cast<uint16_t>(count | (bare ? kBare : 0)); }
  [[nodiscard]] std::string_view name_at(const Place& place) const;
  [[nodiscard]] size_t size_at(size_t index) const { return static_cast<uint8_t>(slots_[2 * index + 1]); }
  [[nodiscard]] size_t records_end() const { return static_cast<size_t>(slots_ - bytes_); }
  template <class Visit>
  void for_each_place(const Visit& visit) const;

  const char* bytes_;
  size_t count_;
  const char* slots_;
  bool bare_;
};

}  // namespace shmdis::partition

#pragma once

#include <span>

#include "partition/item.h"
#include "partition/values/element.h"

namespace shmdis::partition {

// A small set whose members are all integers: a header of two bytes, then the members in rising order, each as wide as
// the widest needs. The header holds that width and a bit that no count of PackedElements has.
//
// This is a view of a key's bytes. The functions that change the key leave the view stale.
class PackedIntegers {
 public:
  static constexpr size_t kMostMembers = 512;

  static bool is_form_of(std::string_view bytes) {
    return !bytes.empty() && (load<uint16_t>(bytes.data()) & kMark) != 0;
  }
  // Replaces whatever the key held. The members are distinct, in order, and at least one.
  static void assign(Item& item, std::span<const int64_t> members, int64_t deadline_ms);

  explicit PackedIntegers(std::string_view bytes)
      : members_(bytes.data() + kHeaderBytes),
        width_(load<uint8_t>(bytes.data())),
        count_((bytes.size() - kHeaderBytes) >> std::countr_zero(width_)) {}

  [[nodiscard]] size_t size() const { return count_; }
  [[nodiscard]] int64_t operator[](size_t index) const {
    const char* member = members_ + index * width_;
    if (width_ == 2) return load<int16_t>(member);
    return width_ == 4 ? load<int32_t>(member) : load<int64_t>(member);
  }
  [[nodiscard]] Element at(size_t index, Digits& digits) const { return {digits.spell((*this)[index])}; }
  [[nodiscard]] std::optional<size_t> locate(int64_t member) const;
  [[nodiscard]] std::optional<size_t> locate(std::string_view name) const {
    const std::optional<int64_t> member = parse_integer(name);
    return member ? locate(*member) : std::nullopt;
  }
  void for_each(ElementVisitor visit) const;
  void append_to(std::vector<int64_t>& members) const;

  // The member must be new.
  void insert(Item& item, int64_t member) const;
  // There must be another member.
  void erase(Item& item, size_t index) const { item.splice(kHeaderBytes + index * width_, width_, 0); }

  // Throws shm::Damage.
  static void audit(std::string_view bytes);

 private:
  static constexpr size_t kHeaderBytes = 2;
  static constexpr uint16_t kMark = 0x8000;

  // The index of the last member that is not above this one, or else 0.
  [[nodiscard]] size_t search(int64_t member) const;

  const char* members_;
  size_t width_;
  size_t count_;
};

}  // namespace shmdis::partition

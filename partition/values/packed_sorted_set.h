// The small form of a sorted set: a byte that counts the elements, then a record for each, in order.
//
// A record is a byte with its own size, a tag, the score, then the member. The tag's low four bits give the score's
// width. Eight bytes are a double. Fewer are a signed integer, to be divided by the power of ten that the tag's high
// bits give: most scores were written as short decimals, and that division rounds just as reading them did.
#pragma once

#include <array>
#include <span>
#include <string>

#include "partition/values/scored_member.h"
#include "shm/bytes.h"

namespace shmdis::partition {

// A view of the bytes, which must be an entry's value or empty.
class PackedSortedSet {
 public:
  static constexpr size_t kMostElements = 128;
  static constexpr size_t kMostMemberBytes = 64;
  static constexpr size_t kHeaderBytes = 1;
  static constexpr size_t kFixedBytes = 2;  // of each record
  static constexpr size_t kMostBytes = kHeaderBytes + kMostElements * (kFixedBytes + sizeof(double) + kMostMemberBytes);

  // A record that is about to be written.
  class Record {
   public:
    explicit Record(const ScoredMember& element);

    [[nodiscard]] size_t size() const { return kFixedBytes + (tag_ & kWidthMask) + member_.size(); }
    char* write(char* to) const;

   private:
    std::string_view member_;
    int64_t digits_;
    uint8_t tag_;
  };

  // A record, or the end.
  class Cursor {
   public:
    Cursor(const char* record, size_t rank) : record_(record), rank_(rank) {}

    [[nodiscard]] const char* record() const { return record_; }
    [[nodiscard]] size_t rank() const { return rank_; }
    [[nodiscard]] size_t size_bytes() const { return static_cast<uint8_t>(record_[0]); }
    [[nodiscard]] size_t width() const { return tag() & kWidthMask; }
    [[nodiscard]] size_t places() const { return tag() >> kPlacesShift; }
    [[nodiscard]] std::string_view member() const { return {record_ + kFixedBytes + width(), record_ + size_bytes()}; }
    [[nodiscard, gnu::always_inline]] double score() const {
      // The word that ends with the score may start before the value, but not before its entry.
      const auto word = load<int64_t>(record_ + kFixedBytes + width() - sizeof(double));
      if (width() == sizeof(double)) return std::bit_cast<double>(word);
      const auto digits = static_cast<double>(word >> 8 * (sizeof(double) - width()));
      return places() == 0 ? digits : digits / kPowersOfTen[places()];
    }
    [[nodiscard]] ScoredMember element() const { return {member(), score()}; }
    void next() {
      record_ += size_bytes();
      ++rank_;
    }
    void skip(size_t count) {
      for (; count > 0; --count) next();
    }

   private:
    [[nodiscard]] uint8_t tag() const { return static_cast<uint8_t>(record_[1]); }

    const char* record_;
    size_t rank_;
  };

  explicit PackedSortedSet(std::string_view bytes) : bytes_(bytes) {}

  static bool can_hold(std::span<const ScoredMember> elements);
  static std::string pack(std::span<const ScoredMember> sorted);
  static char* write_header(char* to, size_t size) {
    *to = static_cast<char>(size);
    return to + kHeaderBytes;
  }

  [[nodiscard]] size_t size() const { return bytes_.empty() ? 0 : static_cast<uint8_t>(bytes_[0]); }
  [[nodiscard]] size_t offset_of(const Cursor& cursor) const {
    return static_cast<size_t>(cursor.record() - bytes_.data());
  }
  [[nodiscard]] Cursor select(size_t rank) const {
    Cursor cursor(bytes_.data() + (bytes_.empty() ? 0 : kHeaderBytes), 0);
    cursor.skip(rank);
    return cursor;
  }
  // The first record that the predicate accepts, or the end.
  template <class Predicate>
  [[nodiscard, gnu::always_inline]] Cursor find_if(const Predicate& accepts) const {
    Cursor cursor = select(0);
    while (cursor.record() != bytes_.end() && !accepts(cursor)) cursor.next();
    return cursor;
  }
  [[nodiscard]] Cursor find(std::string_view member) const;
  // Where this element belongs.
  [[nodiscard]] Cursor lower_bound(const ScoredMember& element) const;
  void for_each(RankRange range, bool reversed, ScoredMemberVisitor visit) const;

  // Throws shm::Damage.
  void audit() const;

 private:
  static constexpr uint8_t kWidthMask = 15;
  static constexpr int kPlacesShift = 4;
  static constexpr std::array<double, 7> kPowersOfTen = {1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6};

  std::string_view bytes_;
};

}  // namespace shmdis::partition

#include "partition/values/packed_sorted_set.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "partition/entry.h"
#include "shm/audit.h"

namespace shmdis::partition {
namespace {

// Integers below this are exact as doubles, and fit in seven bytes.
constexpr double kExactLimit = 0x1p53;

static_assert(PackedSortedSet::kMostBytes <= Entry::kMostInsideBytes);

}  // namespace

// Negative zero becomes zero, as it does in Redis's small form.
PackedSortedSet::Record::Record(const ScoredMember& element)
    : member_(element.member), digits_(std::bit_cast<int64_t>(element.score)), tag_(sizeof(double)) {
  const double score = element.score;
  if (std::fabs(score) >= kExactLimit) return;
  auto digits = static_cast<int64_t>(score);
  size_t places = 0;
  if (static_cast<double>(digits) != score) {
    const double scaled = score * kPowersOfTen.back();
    if (std::fabs(scaled) >= kExactLimit) return;
    digits = std::llrint(scaled);
    if (static_cast<double>(digits) / kPowersOfTen.back() != score) return;
    for (places = kPowersOfTen.size() - 1; digits % 10 == 0; --places) digits /= 10;
  }
  const size_t width = std::bit_width(static_cast<uint64_t>(digits < 0 ? ~digits : digits)) / 8 + 1;
  digits_ = digits;
  tag_ = static_cast<uint8_t>(places << kPlacesShift | width);
}

char* PackedSortedSet::Record::write(char* to) const {
  to[0] = static_cast<char>(size());
  to[1] = static_cast<char>(tag_);
  return copy_bytes(copy_bytes(to + kFixedBytes, bytes_of(digits_).substr(0, tag_ & kWidthMask)), member_);
}

bool PackedSortedSet::can_hold(std::span<const ScoredMember> elements) {
  return elements.size() <= kMostElements &&
         std::ranges::all_of(elements, [](const ScoredMember& each) { return each.member.size() <= kMostMemberBytes; });
}

std::string PackedSortedSet::pack(std::span<const ScoredMember> sorted) {
  char bytes[kMostBytes];
  char* end = write_header(bytes, sorted.size());
  for (const ScoredMember& element : sorted) end = Record(element).write(end);
  return {bytes, end};
}

PackedSortedSet::Cursor PackedSortedSet::find(std::string_view member) const {
  return find_if([&](const Cursor& cursor) { return equal_bytes(member, cursor.member()); });
}

PackedSortedSet::Cursor PackedSortedSet::lower_bound(const ScoredMember& element) const {
  return find_if([&](const Cursor& cursor) { return !(cursor.element() < element); });
}

void PackedSortedSet::for_each(RankRange range, bool reversed, ScoredMemberVisitor visit) const {
  const char* records[kMostElements];
  Cursor cursor = select(range.first);
  for (size_t index = 0; index < range.count; ++index, cursor.next()) {
    records[reversed ? range.count - 1 - index : index] = cursor.record();
  }
  for (const char* record : std::span(records, range.count)) {
    const Cursor each(record, 0);
    visit(each.member(), each.score());
  }
}

void PackedSortedSet::audit() const {
  using shm::Audit;
  Audit::require(size() > 0 && size() <= kMostElements, "a packed sorted set has an impossible count");
  std::set<std::string_view> members;
  std::optional<ScoredMember> last;
  Cursor cursor = select(0);
  for (; cursor.rank() < size(); cursor.next()) {
    const size_t left = bytes_.size() - offset_of(cursor);
    Audit::require(left > kFixedBytes && cursor.size_bytes() <= left && cursor.width() > 0 &&
                       cursor.width() <= sizeof(double) && cursor.places() < kPowersOfTen.size() &&
                       cursor.size_bytes() >= kFixedBytes + cursor.width(),
                   "a packed sorted set has a malformed record");
    const ScoredMember element = cursor.element();
    Audit::require(!std::isnan(element.score) && (!last || *last < element), "a packed sorted set is out of order");
    Audit::require(members.insert(element.member).second, "a packed sorted set has a member twice");
    last = element;
  }
  Audit::require(offset_of(cursor) == bytes_.size(), "a packed sorted set has bytes after its end");
}

}  // namespace shmdis::partition

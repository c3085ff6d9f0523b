#include "partition/values/packed_integers.h"

#include <utility>

#include "shm/audit.h"

namespace shmdis::partition {
namespace {

size_t width_of(int64_t member) {
  if (std::in_range<int16_t>(member)) return 2;
  return std::in_range<int32_t>(member) ? 4 : 8;
}

// Halves the range without a branch, since each comparison is a coin toss to the processor.
template <class Integer>
size_t search_in(const char* members, size_t count, int64_t member) {
  size_t first = 0;
  while (count > 1) {
    const size_t half = count / 2;
    first += load<Integer>(members + (first + half) * sizeof(Integer)) <= member ? half : 0;
    count -= half;
  }
  return first;
}

}  // namespace

void PackedIntegers::assign(Item& item, std::span<const int64_t> members, int64_t deadline_ms) {
  const size_t width = std::max(width_of(members.front()), width_of(members.back()));
  char* bytes = item.assign_uninitialised(Type::set, kHeaderBytes + members.size() * width, deadline_ms);
  store(bytes, static_cast<uint16_t>(kMark | width));
  bytes += kHeaderBytes;
  for (const int64_t& member : members) bytes = copy_bytes(bytes, bytes_of(member).substr(0, width));
}

size_t PackedIntegers::search(int64_t member) const {
  if (width_ == 2) return search_in<int16_t>(members_, count_, member);
  return width_ == 4 ? search_in<int32_t>(members_, count_, member) : search_in<int64_t>(members_, count_, member);
}

std::optional<size_t> PackedIntegers::locate(int64_t member) const {
  const size_t index = search(member);
  return (*this)[index] == member ? std::optional(index) : std::nullopt;
}

void PackedIntegers::for_each(ElementVisitor visit) const {
  Digits digits;
  for (size_t index = 0; index < count_; ++index) visit(at(index, digits));
}

void PackedIntegers::append_to(std::vector<int64_t>& members) const {
  const size_t first = members.size();
  members.resize(first + count_);
  for (size_t index = 0; index < count_; ++index) members[first + index] = (*this)[index];
}

void PackedIntegers::insert(Item& item, int64_t member) const {
  size_t index = search(member);
  if ((*this)[index] < member) ++index;
  if (width_of(member) <= width_) {
    copy_bytes(item.splice(kHeaderBytes + index * width_, 0, width_), bytes_of(member).substr(0, width_));
    return;
  }
  std::vector<int64_t> members;
  append_to(members);
  members.insert(members.begin() + static_cast<ptrdiff_t>(index), member);
  assign(item, members, item.deadline_ms());
}

void PackedIntegers::audit(std::string_view bytes) {
  const size_t width = load<uint16_t>(bytes.data()) ^ kMark;
  shm::Audit::require((width == 2 || width == 4 || width == 8) && bytes.size() > kHeaderBytes &&
                          (bytes.size() - kHeaderBytes) % width == 0,
                      "a set of integers is malformed");
  const PackedIntegers members(bytes);
  for (size_t index = 1; index < members.size(); ++index) {
    shm::Audit::require(members[index - 1] < members[index], "a set of integers is out of order");
  }
}

}  // namespace shmdis::partition

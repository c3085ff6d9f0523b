#include "partition/values/packed_elements.h"

#include "shm/audit.h"

namespace shmdis::partition {
namespace {

// What follows a record's name.
enum class Kind : uint8_t {
  text,     // the value
  integer,  // the value as a signed integer, in as few bytes as it needs
  timed,    // the value, then a deadline
};
constexpr unsigned kKinds = 3;
constexpr size_t kMostRecordBytes = 1 + 2 * PackedElements::kMostTextBytes + Element::kDeadlineBytes;
static_assert(kMostRecordBytes <= UINT8_MAX && (PackedElements::kMostTextBytes + 1) * kKinds <= UINT8_MAX);

Kind kind_of(const char* record) { return static_cast<Kind>(static_cast<uint8_t>(*record) % kKinds); }
std::string_view name_of(const char* record) { return {record + 1, static_cast<uint8_t>(*record) / kKinds}; }

// Needs no seed: names that share a tag cost no more than a walk through a short list.
[[gnu::always_inline]] inline char tag_of(std::string_view name) {
  constexpr uint64_t kMultiplier = 0x9e3779b97f4a7c15;
  const char* bytes = name.data();
  const size_t size = name.size();
  uint64_t word = 0;
  if (size >= 8) {
    for (size_t offset = 0; offset + 8 < size; offset += 8) {
      word = std::rotl((word ^ load<uint64_t>(bytes + offset)) * kMultiplier, 29);
    }
    word ^= load<uint64_t>(bytes + size - 8);
  } else if (size >= 4) {
    word = uint64_t{load<uint32_t>(bytes)} << 32 | load<uint32_t>(bytes + size - 4);
  } else if (size > 0) {
    word = load<uint8_t>(bytes) << 16 | load<uint8_t>(bytes + size / 2) << 8 | load<uint8_t>(bytes + size - 1);
  }
  return static_cast<char>((word ^ word >> 32) * kMultiplier >> 56);
}

class Record {
 public:
  [[gnu::always_inline]] Record(const Element& element, bool bare) : skipped_(bare ? 1 : 0) {
    char* end = copy_bytes(bytes_.data() + 1, element.name);
    const std::optional<int64_t> number = element.has_deadline() ? std::nullopt : parse_integer(element.value);
    Kind kind = Kind::text;
    if (number) {
      kind = Kind::integer;
      store(end, *number);
      end += std::bit_width(static_cast<uint64_t>(*number < 0 ? ~*number : *number)) / 8 + 1;
    } else {
      end = copy_bytes(end, element.value);
    }
    if (element.has_deadline()) {
      kind = Kind::timed;
      element.write_deadline(end);
      end += Element::kDeadlineBytes;
    }
    bytes_[0] = static_cast<char>(element.name.size() * kKinds + static_cast<unsigned>(kind));
    size_ = static_cast<size_t>(end - bytes_.data()) - skipped_;
  }

  [[nodiscard]] std::string_view bytes() const { return {bytes_.data() + skipped_, size_}; }
  [[nodiscard]] size_t size() const { return size_; }
  [[nodiscard]] std::array<char, 2> slot() const { return {tag_of(name_of(bytes_.data())), static_cast<char>(size_)}; }

 private:
  std::array<char, kMostRecordBytes> bytes_;
  size_t skipped_;
  size_t size_;
};

int64_t read_signed(std::string_view bytes) {
  int64_t number = load<int8_t>(&bytes.back());
  for (size_t index = bytes.size() - 1; index-- > 0;) number = number * 256 + load<uint8_t>(&bytes[index]);
  return number;
}

#ifdef __SSE2__
// Eight slots.
class SlotGroup {
 public:
  static constexpr size_t kSlots = 8;

  explicit SlotGroup(const char* slots) : slots_(load<__m128i>(slots)) {}

  // Bit 2n is set if slot n has the tag.
  [[nodiscard]] unsigned match(char tag) const {
    return static_cast<unsigned>(_mm_movemask_epi8(_mm_cmpeq_epi8(slots_, _mm_set1_epi8(tag)))) & 0x5555;
  }
  // The total size of the first records.
  [[nodiscard]] size_t size_before(size_t slot) const {
    const __m128i wanted =
        _mm_cmplt_epi16(_mm_setr_epi16(0, 1, 2, 3, 4, 5, 6, 7), _mm_set1_epi16(static_cast<int16_t>(slot)));
    const __m128i halves = _mm_sad_epu8(_mm_and_si128(_mm_srli_epi16(slots_, 8), wanted), _mm_setzero_si128());
    return static_cast<size_t>(_mm_cvtsi128_si32(halves)) + static_cast<size_t>(_mm_extract_epi16(halves, 4));
  }

 private:
  __m128i slots_;
};
#else
// Four slots.
class SlotGroup {
 public:
  static constexpr size_t kSlots = 4;

  explicit SlotGroup(const char* slots) : slots_(load<uint64_t>(slots)) {}

  [[nodiscard]] unsigned match(char tag) const {
    unsigned matches = 0;
    for (unsigned slot = 0; slot < kSlots; ++slot) {
      matches |= (static_cast<char>(slots_ >> 16 * slot) == tag ? 1U : 0U) << 2 * slot;
    }
    return matches;
  }
  [[nodiscard]] size_t size_before(size_t slot) const {
    if (slot == 0) return 0;
    return ((slots_ >> 8 & 0x00ff00ff00ff00ff) * 0x0001000100010001) >> 16 * (slot - 1) & 0xffff;
  }

 private:
  uint64_t slots_;
};
#endif

}  // namespace

inline std::string_view PackedElements::name_at(const Place& place) const {
  return bare_ ? std::string_view(bytes_ + place.offset, place.size) : name_of(bytes_ + place.offset);
}

template <class Visit>
void PackedElements::for_each_place(const Visit& visit) const {
  for (Place place{0, kHeaderBytes, 0}; place.index < count_; ++place.index, place.offset += place.size) {
    place.size = size_at(place.index);
    visit(place);
  }
}

std::optional<PackedElements::Place> PackedElements::locate(std::string_view name) const {
  const char tag = tag_of(name);
  size_t index = 0;
  size_t offset = kHeaderBytes;
  for (; index + SlotGroup::kSlots <= count_; index += SlotGroup::kSlots) {
    const SlotGroup group(slots_ + 2 * index);
    for (unsigned matches = group.match(tag); matches != 0; matches &= matches - 1) {
      const size_t slot = static_cast<size_t>(std::countr_zero(matches)) / 2;
      const Place place{index + slot, offset + group.size_before(slot), size_at(index + slot)};
      if (equal_bytes(name_at(place), name)) return place;
    }
    offset += group.size_before(SlotGroup::kSlots);
  }
  for (; index < count_; offset += size_at(index++)) {
    const Place place{index, offset, size_at(index)};
    if (slots_[2 * index] == tag && equal_bytes(name_at(place), name)) return place;
  }
  return std::nullopt;
}

Element PackedElements::at(const Place& place, Digits& digits) const {
  const char* record = bytes_ + place.offset;
  const std::string_view name = name_at(place);
  const std::string_view rest(name.end(), record + place.size);
  if (bare_ || kind_of(record) == Kind::text) return {name, rest};
  if (kind_of(record) == Kind::integer) return {name, digits.spell(read_signed(rest))};
  return {name, rest.substr(0, rest.size() - Element::kDeadlineBytes), deadline_at(place)};
}

Element PackedElements::at(size_t index, Digits& digits) const {
  size_t passed = 0;
  size_t offset = kHeaderBytes;
  for (; passed < index && passed + SlotGroup::kSlots <= count_; passed += SlotGroup::kSlots) {
    offset += SlotGroup(slots_ + 2 * passed).size_before(std::min(index - passed, SlotGroup::kSlots));
  }
  while (passed < index) offset += size_at(passed++);
  return at({index, offset, size_at(index)}, digits);
}

int64_t PackedElements::deadline_at(const Place& place) const {
  const char* record = bytes_ + place.offset;
  if (bare_ || kind_of(record) != Kind::timed) return kNoDeadline;
  return Element::read_deadline(record + place.size - Element::kDeadlineBytes);
}

int64_t PackedElements::earliest_deadline() const {
  int64_t earliest_ms = kNoDeadline;
  for_each_place([&](const Place& place) { earliest_ms = std::min(earliest_ms, deadline_at(place)); });
  return earliest_ms;
}

void PackedElements::for_each(ElementVisitor visit) const {
  Digits digits;
  for_each_place([&](const Place& place) { visit(at(place, digits)); });
}

void PackedElements::create(Item& item, Type type, const Element& element) {
  const Record record(element, type == Type::set);
  char* bytes = item.assign_uninitialised(type, kHeaderBytes + record.size() + 2, kNoDeadline);
  store(bytes, header(1, type == Type::set));
  store(copy_bytes(bytes + kHeaderBytes, record.bytes()), record.slot());
}

// Item::splice leaves the old bytes readable, either under the gap or in the block that the value moved from.
void PackedElements::append(Item& item, const Element& element) const {
  const Record record(element, bare_);
  const size_t slot_bytes = 2 * count_;
  char* gap = item.splice(records_end(), slot_bytes, record.size() + slot_bytes + 2);
  std::memmove(gap + record.size(), slots_, slot_bytes);
  store(copy_bytes(gap, record.bytes()) + slot_bytes, record.slot());
  store(item.overwrite(0, kHeaderBytes), header(count_ + 1, bare_));
}

void PackedElements::replace(Item& item, const Place& place, const Element& element) const {
  const Record record(element, bare_);
  if (record.size() != place.size) {
    *item.overwrite(records_end() + 2 * place.index + 1, 1) = static_cast<char>(record.size());
  }
  copy_bytes(item.splice(place.offset, place.size, record.size()), record.bytes());
}

void PackedElements::erase(Item& item, const Place& place) const {
  const char* slot = slots_ + 2 * place.index;
  const std::string_view between(bytes_ + place.offset + place.size, slot);
  const std::string_view after(slot + 2, slots_ + 2 * count_);
  const size_t kept = between.size() + after.size();
  char* gap = item.splice(place.offset, place.size + 2 + kept, kept);
  std::memmove(gap, between.data(), between.size());
  std::memmove(gap + between.size(), after.data(), after.size());
  store(item.overwrite(0, kHeaderBytes), header(count_ - 1, bare_));
}

size_t PackedElements::erase_expired(Item& item, int64_t now_ms, NameVisitor erased) const {
  std::string records(kHeaderBytes, '\0');
  std::string slots;
  for_each_place([&](const Place& place) {
    if (deadline_at(place) < now_ms) return erased(name_at(place));
    records.append(bytes_ + place.offset, place.size);
    slots.append(slots_ + 2 * place.index, 2);
  });
  const size_t left = slots.size() / 2;
  if (left == 0) {
    item.remove();
  } else if (left != count_) {
    store(records.data(), header(left, bare_));
    copy_bytes(copy_bytes(item.splice(0, item.value().size(), records.size() + slots.size()), records), slots);
  }
  return count_ - left;
}

void PackedElements::audit(std::string_view bytes) {
  constexpr std::string_view kFault = "a packed hash or set is malformed";
  shm::Audit::require(bytes.size() > kHeaderBytes, kFault);
  const PackedElements elements(bytes);
  shm::Audit::require(elements.size() > 0 && kHeaderBytes + 2 * elements.size() <= bytes.size(), kFault);
  size_t end = 0;
  elements.for_each_place([&](const Place& place) {
    end = place.offset + place.size;
    shm::Audit::require(end <= elements.records_end(), kFault);
    if (const char* record = bytes.data() + place.offset; !elements.bare_) {
      const size_t rest = place.size - 1 - name_of(record).size();
      shm::Audit::require(name_of(record).size() < place.size &&
                              (kind_of(record) != Kind::integer || (rest >= 1 && rest <= 8)) &&
                              (kind_of(record) != Kind::timed || rest >= Element::kDeadlineBytes),
                          kFault);
    }
    const std::optional<Place> found = elements.locate(elements.name_at(place));
    shm::Audit::require(found && found->index == place.index, "a packed element is hidden, or there twice");
  });
  shm::Audit::require(end == elements.records_end(), kFault);
}

bool PackedElements::Builder::add(const Element& element) {
  if (PackedElements(records_.data(), slots_, type_ == Type::set).locate(element.name)) return false;
  const Record record(element, type_ == Type::set);
  records_ += record.bytes();
  slots_ += bytes_of(record.slot());
  return true;
}

void PackedElements::Builder::assign_to(Item& item, int64_t deadline_ms) const {
  char* bytes = item.assign_uninitialised(type_, records_.size() + slots_.size(), deadline_ms);
  copy_bytes(copy_bytes(bytes, records_), slots_);
  store(bytes, header(slots_.size() / 2, type_ == Type::set));
}

}  // namespace shmdis::partition

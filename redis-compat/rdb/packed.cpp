#include "redis-compat/rdb/packed.h"

namespace shmdis::rdb {
namespace {

constexpr uint8_t kEnd = 0xff;
constexpr uint16_t kTooManyToCount = UINT16_MAX;
// In a ziplist or a zipmap, this byte means that a size of 32 bits follows.
constexpr uint8_t kLongSize = 0xfe;

// The first byte of a listpack's element. Below the first, it is the integer itself.
constexpr uint8_t kText6Bits = 0x80;
constexpr uint8_t kInteger13Bits = 0xc0;
constexpr uint8_t kText12Bits = 0xe0;
constexpr uint8_t kText32Bits = 0xf0;
constexpr uint8_t kFirstWideInteger = 0xf1;
constexpr std::array<size_t, 4> kWideIntegerBytes = {2, 3, 4, 8};

// A listpack's element ends with its size, seven bits to a byte.
size_t trailer_bytes(size_t size) { return (std::bit_width(size) + 6) / 7; }

int64_t extend_sign(uint64_t value, size_t bits) { return static_cast<int64_t>(value << (64 - bits)) >> (64 - bits); }

size_t short_or_long_size(Reader& reader) {
  const uint8_t first = reader.byte();
  return first < kLongSize ? first : reader.fixed<uint32_t>();
}

Reader up_to_end_mark(std::string_view bytes) {
  if (!bytes.ends_with(static_cast<char>(kEnd))) damaged("a packed collection lacks its end mark");
  return Reader(bytes.substr(0, bytes.size() - 1));
}

}  // namespace

PackedReader::PackedReader(std::string_view bytes, Kind kind) : reader_(up_to_end_mark(bytes)), kind_(kind) {
  if (reader_.fixed<uint32_t>() != bytes.size()) damaged("a packed collection has the wrong size");
  if (kind == Kind::ziplist) reader_.fixed<uint32_t>();  // where its last element is
  stated_count_ = reader_.fixed<uint16_t>();
}

bool PackedReader::at_end() const {
  if (!reader_.at_end()) return false;
  if (stated_count_ != kTooManyToCount && stated_count_ != count_) damaged("a packed collection has the wrong count");
  return true;
}

std::string_view PackedReader::text() {
  const Element element = next();
  return element.text.data() != nullptr ? element.text : digits_.spell(element.integer);
}

int64_t PackedReader::integer() {
  const Element element = next();
  const auto number = element.text.data() != nullptr ? parse_integer(element.text) : element.integer;
  if (!number) damaged("a packed collection has text in place of a number");
  return *number;
}

PackedReader::Element PackedReader::next() {
  ++count_;
  if (kind_ == Kind::ziplist) return next_of_ziplist();
  const size_t before = reader_.rest().size();
  const Element element = next_of_listpack();
  const size_t size = before - reader_.rest().size();
  // Older versions put a needless zero before a size that just fills its bytes.
  if (reader_.bytes(trailer_bytes(size))[0] == 0) reader_.byte();
  return element;
}

int64_t PackedReader::signed_integer(size_t size_bytes) {
  uint64_t value = 0;
  copy_bytes(reinterpret_cast<char*>(&value), reader_.bytes(size_bytes));
  return extend_sign(value, 8 * size_bytes);
}

PackedReader::Element PackedReader::next_of_listpack() {
  const uint8_t first = reader_.byte();
  if (first < kText6Bits) return {{}, first};
  if (first < kInteger13Bits) return {reader_.bytes(first - kText6Bits)};
  if (first < kText12Bits) return {{}, extend_sign(uint64_t{first} << 8 | reader_.byte(), 13)};
  if (first < kText32Bits) return {reader_.bytes((first - kText12Bits) << 8 | reader_.byte())};
  if (first == kText32Bits) return {reader_.bytes(reader_.fixed<uint32_t>())};
  const size_t width = first - kFirstWideInteger;
  if (width >= kWideIntegerBytes.size()) damaged("a listpack has an element of an unknown kind");
  return {{}, signed_integer(kWideIntegerBytes[width])};
}

PackedReader::Element PackedReader::next_of_ziplist() {
  constexpr uint8_t kSmallest = 0xf1;
  constexpr uint8_t kLargest = 0xfd;
  short_or_long_size(reader_);  // of the element before
  if (!reader_.at_end() && static_cast<uint8_t>(reader_.rest()[0]) <= kLength32Bits) {
    return {reader_.bytes(reader_.length())};
  }
  const uint8_t first = reader_.byte();
  if (first >= kSmallest && first <= kLargest) return {{}, first - kSmallest};
  for (const auto& [form, size_bytes] : {std::pair{0xfe, 1}, {0xc0, 2}, {0xf0, 3}, {0xd0, 4}, {0xe0, 8}}) {
    if (first == form) return {{}, signed_integer(size_bytes)};
  }
  damaged("a ziplist has an element of an unknown kind");
}

void read_intset(std::string_view bytes, partition::NameVisitor visit) {
  Reader reader(bytes);
  const uint64_t width = reader.fixed<uint32_t>();
  const uint64_t count = reader.fixed<uint32_t>();
  if ((width != 2 && width != 4 && width != 8) || width * count != reader.rest().size()) {
    damaged("a set of integers has the wrong size");
  }
  partition::Digits digits;
  while (!reader.at_end()) {
    visit(digits.spell(width == 2   ? reader.fixed<int16_t>()
                       : width == 4 ? reader.fixed<int32_t>()
                                    : reader.fixed<int64_t>()));
  }
}

void read_zipmap(std::string_view bytes, partition::NameVisitor visit) {
  Reader reader = up_to_end_mark(bytes);
  reader.byte();  // the count, if it is small
  while (!reader.at_end()) {
    visit(reader.bytes(short_or_long_size(reader)));
    const size_t size = short_or_long_size(reader);
    const size_t padding = reader.byte();
    visit(reader.bytes(size + padding).substr(0, size));
  }
}

void ListpackWriter::text(std::string_view text) {
  const size_t start = bytes_.size();
  if (text.size() < 1 << 6) {
    bytes_ += static_cast<char>(kText6Bits | text.size());
  } else if (text.size() < 1 << 12) {
    bytes_ += {static_cast<char>(kText12Bits | text.size() >> 8), static_cast<char>(text.size())};
  } else {
    bytes_ += static_cast<char>(kText32Bits);
    bytes_ += bytes_of(static_cast<uint32_t>(text.size()));
  }
  bytes_ += text;
  end_element(start);
}

void ListpackWriter::integer(int64_t value) {
  const size_t start = bytes_.size();
  const auto bits = static_cast<uint64_t>(value);
  if (bits < kText6Bits) {
    bytes_ += static_cast<char>(bits);
  } else {
    size_t width = 0;
    while (extend_sign(bits, 8 * kWideIntegerBytes[width]) != value) ++width;
    bytes_ += static_cast<char>(kFirstWideInteger + width);
    bytes_ += bytes_of(bits).substr(0, kWideIntegerBytes[width]);
  }
  end_element(start);
}

void ListpackWriter::end_element(size_t start) {
  const size_t size = bytes_.size() - start;
  const size_t last = trailer_bytes(size) - 1;
  for (size_t index = 0; index <= last; ++index) {
    bytes_ += static_cast<char>((size >> 7 * (last - index) & 0x7f) | (index > 0 ? 0x80 : 0));
  }
  ++count_;
}

std::string_view ListpackWriter::finish() {
  bytes_ += static_cast<char>(kEnd);
  if (bytes_.size() > UINT32_MAX) throw Unsupported("a stream has an entry of more than 4 GB");
  store(bytes_.data(), static_cast<uint32_t>(bytes_.size()));
  store(bytes_.data() + sizeof(uint32_t), static_cast<uint16_t>(std::min<size_t>(count_, kTooManyToCount)));
  return bytes_;
}

}  // namespace shmdis::rdb

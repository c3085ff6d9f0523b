// A run: some of a list's elements, packed so that they can be read from either end at a cost of one byte each.
//
//   link payload link payload ... link
//
// Every element has a one-byte tag, which gives its kind and the size of its payload. Storing the tag at both ends
// would take two bytes, so each link is instead the exclusive or of the tags on its two sides, with zero standing for
// an end of the run. Whoever knows one of the two learns the other. A push or a pop changes one link, and two runs are
// joined by folding their facing links into one.
#pragma once

#include <array>

#include "shm/bytes.h"
#include "shm/decimal.h"
#include "shm/layout.h"

namespace shmdis::partition::list {

using Tag = uint8_t;

inline constexpr Tag kExternalTag = 1;  // the payload is an External
inline constexpr Tag kIntegerTag = 2;   // plus the payload's size less one; two's complement
inline constexpr Tag kMediumTag = 10;   // plus the size's high byte; its low byte comes before and after the text
inline constexpr Tag kShortTag = 18;    // plus the text's size
inline constexpr Tag kTinyTag = 128;    // plus an integer, with no payload

inline constexpr size_t kMostShortBytes = kTinyTag - kShortTag - 1;
inline constexpr size_t kMostMediumBytes = (kShortTag - kMediumTag) * 256 - 1;

// A long element, in a block of its own.
struct [[gnu::packed]] External {
  shm::Offset block;
  uint32_t size;
};
static_assert(sizeof(External) == 12);

constexpr bool is_medium(Tag tag) { return tag >= kMediumTag && tag < kShortTag; }

inline constexpr auto kPayloadBytes = [] {
  std::array<uint16_t, 256> sizes{0, sizeof(External)};
  for (Tag tag = kIntegerTag; tag < kMediumTag; ++tag) sizes[tag] = tag - kIntegerTag + 1;
  for (Tag tag = kMediumTag; tag < kShortTag; ++tag) sizes[tag] = (tag - kMediumTag) * 256 + 2;
  for (Tag tag = kShortTag; tag < kTinyTag; ++tag) sizes[tag] = tag - kShortTag;
  return sizes;
}();

// A stored element.
struct Element {
  using Digits = std::array<char, kMostIntegerChars>;

  Tag tag;
  std::string_view payload;

  [[nodiscard]] External external() const { return load<External>(payload.data()); }
  [[nodiscard, gnu::always_inline]] std::string_view text(const char* base, Digits& digits) const {
    if (tag >= kShortTag && tag < kTinyTag) return payload;
    if (is_medium(tag)) return {payload.data() + 1, payload.size() - 2};
    if (tag == kExternalTag) return {base + external().block, external().size};
    return {digits.data(), write_integer(digits.data(), integer())};
  }

 private:
  [[nodiscard]] int64_t integer() const {
    if (tag >= kTinyTag) return tag - kTinyTag;
    int64_t value = load<int8_t>(&payload.back());
    for (size_t index = payload.size() - 1; index-- > 0;) value = value << 8 | static_cast<uint8_t>(payload[index]);
    return value;
  }
};

// An element that is about to be stored or looked for. It borrows its text.
class Encoded {
 public:
  [[gnu::always_inline]] explicit Encoded(std::string_view text) : text_(text) {
    if (const auto integer = parse_integer(text)) {
      word_ = static_cast<uint64_t>(*integer);
      const uint64_t magnitude = *integer < 0 ? ~word_ : word_;
      tag_ = static_cast<Tag>(word_ < 128 ? kTinyTag + word_ : kIntegerTag + std::bit_width(magnitude) / 8);
    } else if (text.size() <= kMostShortBytes) {
      tag_ = static_cast<Tag>(kShortTag + text.size());
    } else {
      tag_ = text.size() <= kMostMediumBytes ? static_cast<Tag>(kMediumTag + text.size() / 256) : kExternalTag;
    }
  }

  [[nodiscard]] Tag tag() const { return tag_; }
  [[nodiscard]] std::string_view text() const { return text_; }
  [[nodiscard]] bool is_external() const { return tag_ == kExternalTag; }
  // How much longer it makes a run.
  [[nodiscard]] size_t run_bytes() const { return 1 + (is_medium(tag_) ? text_.size() + 2 : kPayloadBytes[tag_]); }
  // An external element needs this before it is written.
  void set_block(shm::Offset block) { word_ = block; }

  // Writes the payload and the links on both its sides, given the tags of its neighbours. Returns the second link.
  [[gnu::always_inline]] char* write(char* link, Tag before, Tag after) const {
    *link++ = static_cast<char>(before ^ tag_);
    if (tag_ >= kShortTag && tag_ < kTinyTag) {
      link = copy_bytes(link, text_);
    } else if (is_medium(tag_)) {
      *link = static_cast<char>(text_.size());
      link = copy_bytes(link + 1, text_);
      *link++ = static_cast<char>(text_.size());
    } else if (is_external()) {
      link = copy_bytes(link, bytes_of(External{word_, static_cast<uint32_t>(text_.size())}));
    } else {
      link = copy_bytes(link, integer_payload());
    }
    *link = static_cast<char>(tag_ ^ after);
    return link;
  }

  [[nodiscard, gnu::always_inline]] bool matches(const char* base, const Element& element) const {
    if (element.tag != tag_) return false;
    if (tag_ >= kTinyTag) return true;
    if (tag_ >= kIntegerTag && tag_ < kMediumTag) return element.payload == integer_payload();
    Element::Digits unused;
    return equal_bytes(element.text(base, unused), text_);
  }

 private:
  [[nodiscard]] std::string_view integer_payload() const { return {bytes_of(word_).data(), kPayloadBytes[tag_]}; }

  std::string_view text_;
  uint64_t word_ = 0;  // an integer's value, or an external element's block
  Tag tag_;
};

// A place in a run: between two elements, or at an end.
struct Cursor {
  const char* link;
  Tag before;

  static Cursor first(std::string_view run) { return {run.data(), 0}; }
  static Cursor last(std::string_view run) { return {&run.back(), static_cast<Tag>(run.back())}; }
  // The place with `index` of the run's `count` elements before it.
  static Cursor seek(std::string_view run, size_t count, size_t index) {
    Cursor cursor = 2 * index <= count ? first(run) : last(run);
    if (2 * index <= count) {
      for (; index > 0; --index) cursor.forward();
    } else {
      for (; index < count; ++index) cursor.backward();
    }
    return cursor;
  }

  [[nodiscard]] Tag after() const { return static_cast<Tag>(*link) ^ before; }

  // Each steps over an element, which must be there, and returns it.
  [[gnu::always_inline]] Element forward() {
    before = after();
    const Element element{before, {link + 1, payload_bytes(before, link + 1)}};
    link = element.payload.end();
    return element;
  }
  [[gnu::always_inline]] Element backward() {
    const size_t size = payload_bytes(before, link - 1);
    const Element element{before, {link - size, size}};
    link -= size + 1;
    before ^= static_cast<Tag>(*link);
    return element;
  }

 private:
  static size_t payload_bytes(Tag tag, const char* edge) {
    if (is_medium(tag)) [[unlikely]] {
      return kPayloadBytes[tag] + static_cast<uint8_t>(*edge);
    }
    return kPayloadBytes[tag];
  }
};

// The change of bytes that replaces the elements between two places of a run by one element, or by none.
class Patch {
 public:
  Patch(std::string_view run, Cursor from, Cursor to, const Encoded* element)
      : offset(static_cast<size_t>(from.link - run.data())),
        removed(static_cast<size_t>(to.link - from.link) + 1),
        inserted(1 + (element != nullptr ? element->run_bytes() : 0)),
        element_(element),
        before_(from.before),
        after_(to.after()) {}

  void write(char* gap) const {
    if (element_ != nullptr) {
      element_->write(gap, before_, after_);
    } else {
      *gap = static_cast<char>(before_ ^ after_);
    }
  }

  const size_t offset;
  const size_t removed;
  const size_t inserted;

 private:
  const Encoded* element_;
  Tag before_;
  Tag after_;
};

}  // namespace shmdis::partition::list

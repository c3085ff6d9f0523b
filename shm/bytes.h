// Unaligned access, and copies and comparisons that stay inline for the short strings that most requests carry.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace shmdis {

static_assert(std::endian::native == std::endian::little, "the store's format is little-endian");

template <class T>
T load(const void* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <class T>
void store(void* to, const T& value) {
  std::memcpy(to, &value, sizeof value);
}

template <class T>
std::string_view bytes_of(const T& object) {
  return {reinterpret_cast<const char*>(&object), sizeof object};
}

namespace detail {

// Covers any size from kWidth to twice that with two overlapping moves.
template <size_t kWidth>
void copy_ends(char* to, const char* from, size_t size) {
  std::memcpy(to, from, kWidth);
  std::memcpy(to + size - kWidth, from + size - kWidth, kWidth);
}

template <class Word>
bool equal_ends(const char* a, const char* b, size_t size) {
  const size_t last = size - sizeof(Word);
  return ((load<Word>(a) ^ load<Word>(b)) | (load<Word>(a + last) ^ load<Word>(b + last))) == 0;
}

}  // namespace detail

// Returns the end of the copy. The ranges must not overlap.
[[gnu::always_inline]] inline char* copy_bytes(char* to, std::string_view from) {
  const size_t size = from.size();
  if (size <= 16) {
    if (size >= 8) {
      detail::copy_ends<8>(to, from.data(), size);
    } else if (size >= 4) {
      detail::copy_ends<4>(to, from.data(), size);
    } else if (size > 0) {
      to[0] = from[0];
      to[size / 2] = from[size / 2];
      to[size - 1] = from[size - 1];
    }
  } else if (size <= 32) {
    detail::copy_ends<16>(to, from.data(), size);
  } else if (size <= 64) {
    detail::copy_ends<32>(to, from.data(), size);
  } else {
    std::memcpy(to, from.data(), size);
  }
  return to + size;
}

[[gnu::always_inline]] inline bool equal_bytes(std::string_view a, std::string_view b) {
  const size_t size = a.size();
  if (size != b.size()) return false;
  if (size >= 8 && size <= 16) return detail::equal_ends<uint64_t>(a.data(), b.data(), size);
  if (size >= 4 && size < 8) return detail::equal_ends<uint32_t>(a.data(), b.data(), size);
  return a == b;
}

}  // namespace shmdis

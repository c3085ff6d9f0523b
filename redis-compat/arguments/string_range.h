// How the commands for parts of strings read a client's positions.
#pragma once

#include <algorithm>
#include <cstdint>

namespace shmdis::compat {

// Two inclusive positions, in bytes or bits, that count from the end if negative.
struct StringRange {
  int64_t first = 0;
  int64_t last = -1;

  struct Bounds {
    uint64_t first;
    uint64_t end;

    [[nodiscard]] bool empty() const { return first >= end; }
  };

  // Unlike a list's, a position before the start means the start, even if it is the last.
  [[nodiscard]] Bounds within(uint64_t size) const {
    const auto place = [&](int64_t position) {
      return static_cast<uint64_t>(position >= 0 ? position
                                                 : std::max<int64_t>(static_cast<int64_t>(size) + position, 0));
    };
    return {place(first), std::min(place(last) + 1, size)};
  }
  // GETRANGE and BITCOUNT take such a range as empty, though both ends may mean the start. BITPOS does not.
  [[nodiscard]] bool is_backwards_from_end() const { return first < 0 && last < first; }
};

}  // namespace shmdis::compat

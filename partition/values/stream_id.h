#pragma once

#include <compare>
#include <cstdint>
#include <optional>

namespace shmdis::partition {

struct StreamId {
  uint64_t ms;
  uint64_t sequence;

  auto operator<=>(const StreamId&) const = default;  // NOLINT(modernize-use-nullptr)

  [[nodiscard]] std::optional<StreamId> next() const {
    if (sequence != UINT64_MAX) return StreamId{ms, sequence + 1};
    return ms != UINT64_MAX ? std::optional(StreamId{ms + 1, 0}) : std::nullopt;
  }
  [[nodiscard]] std::optional<StreamId> previous() const {
    if (sequence != 0) return StreamId{ms, sequence - 1};
    return ms != 0 ? std::optional(StreamId{ms - 1, UINT64_MAX}) : std::nullopt;
  }
};

// No entry has the least id, so it also stands for none.
inline constexpr StreamId kLeastId{0, 0};
inline constexpr StreamId kGreatestId{UINT64_MAX, UINT64_MAX};

}  // namespace shmdis::partition

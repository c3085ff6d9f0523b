#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace shmdis::compat {

// The bits of notify-keyspace-events, each with its letter. First, the kinds of event.
inline constexpr uint32_t kEventGeneric = 1U << 0;       // g
inline constexpr uint32_t kEventString = 1U << 1;        // $
inline constexpr uint32_t kEventList = 1U << 2;          // l
inline constexpr uint32_t kEventSet = 1U << 3;           // s
inline constexpr uint32_t kEventHash = 1U << 4;          // h
inline constexpr uint32_t kEventSortedSet = 1U << 5;     // z
inline constexpr uint32_t kEventExpired = 1U << 6;       // x
inline constexpr uint32_t kEventEvicted = 1U << 7;       // e
inline constexpr uint32_t kEventStream = 1U << 8;        // t
inline constexpr uint32_t kEventModule = 1U << 9;        // d
inline constexpr uint32_t kEventArray = 1U << 10;        // a
inline constexpr uint32_t kEventAll = (1U << 11) - 1;    // A: all of the above
inline constexpr uint32_t kEventNewKey = 1U << 11;       // n
inline constexpr uint32_t kEventOverwritten = 1U << 12;  // o
inline constexpr uint32_t kEventTypeChanged = 1U << 13;  // c
inline constexpr uint32_t kEventKeyMiss = 1U << 16;      // m

// Then the families of channels that carry them.
inline constexpr uint32_t kChannelKeyspace = 1U << 14;          // K
inline constexpr uint32_t kChannelKeyevent = 1U << 15;          // E
inline constexpr uint32_t kChannelSubkeyspace = 1U << 17;       // S
inline constexpr uint32_t kChannelSubkeyevent = 1U << 18;       // T
inline constexpr uint32_t kChannelSubkeyspaceItem = 1U << 19;   // I
inline constexpr uint32_t kChannelSubkeyspaceEvent = 1U << 20;  // V

// Returns nullopt for a letter that names no class.
std::optional<uint32_t> parse_event_classes(std::string_view letters);

// One letter for each bit.
std::string spell_event_classes(uint32_t classes);

// As CONFIG GET shows them. Like Redis, this leaves out n, o and c when it prints A, though they stay in force.
std::string abbreviate_event_classes(uint32_t classes);

}  // namespace shmdis::compat

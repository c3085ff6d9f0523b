// The fixed structures of a store. docs/architecture.md describes how they fit together.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>

namespace shmdis::shm {

// Bytes from the start of the mapping. Zero means none.
using Offset = uint64_t;
// An Offset divided by kPageBytes. Zero means none.
using Page = uint32_t;

inline constexpr uint64_t kMagic = 0x0a736964'6d687389;  // "\x89shmdis\n"
inline constexpr size_t kPageBytes = 4096;
inline constexpr size_t kCacheLineBytes = 64;
// A table holds an offset in 39 bits, counting in fours.
inline constexpr uint64_t kMaxMappingBytes = uint64_t{1} << 41;

constexpr Offset offset_of_page(Page page) { return Offset{page} * kPageBytes; }
constexpr Page page_of(Offset offset) { return static_cast<Page>(offset / kPageBytes); }
constexpr uint64_t pages_for(uint64_t size_bytes) { return (size_bytes + kPageBytes - 1) / kPageBytes; }

// Reads a word whose lock is not held.
template <class T>
T peek(const T& word) {
  return __atomic_load_n(&word, __ATOMIC_ACQUIRE);
}

// Writes a word with no journal: for hints and statistics, which need not be rolled back.
template <class T>
void poke(const T& word, std::type_identity_t<T> value) {
  __atomic_store_n(const_cast<T*>(&word), value, __ATOMIC_RELEASE);
}

// Locks are taken in rising order of rank.
struct Lock {
  mutable std::atomic<uint64_t> owner;  // 0, or the Slot::identity of a transaction that holds it or died holding it
  uint64_t rank;
};

// A share of the pool. `used_pages` changes under the pool's lock.
struct Budget {
  uint64_t used_pages;
  uint64_t limit_pages;
};

// An extent is a run of pages, described by the PageInfo of its first page.
struct PageInfo {
  enum class State : uint8_t { used, warm, cold };  // free pages are warm while memory backs them, and cold after
  struct Links {
    Page next;
    Page previous;  // meaningless in the first of a list
  };
  struct Blocks {
    uint16_t first_free;  // in fours of bytes, plus one; each free block starts with the next such number
    uint16_t carved;      // blocks that have ever been handed out
    uint16_t live;
    uint16_t unused;
  };

  Links links;    // among its owner's extents, or in a bin of free extents
  Links partial;  // among spans that have a free block; in the pool's garbage, `next` leads to the next list
  uint32_t pages;
  State state;  // with `pages`, also kept in the extent's last page, so that neighbours can merge
  uint8_t size_class;
  uint8_t pages_from_first;  // kept in every page of a span
  bool holds_list;           // the extent starts with an ExtentList, whose extents are freed with it
  Blocks blocks;
};
static_assert(sizeof(PageInfo) == 32);

struct ExtentList {
  Page first;
  uint32_t pages;  // including those of the lists that its extents hold
};

// Class 0 is a block that has an extent to itself.
inline constexpr size_t kSizeClassCount = 60;

// A set of extents under one lock. Small blocks share spans, each span holding one size; a large block has an extent
// to itself. All zeros is an empty heap, and a heap may be moved by copying it.
struct Heap {
  struct Class {
    Page partial;  // spans that have a free block
    uint32_t free_blocks;
  };

  ExtentList extents;
  Class classes[kSizeClassCount];
};
static_assert(sizeof(Heap) == 488);

struct PoolState {
  static constexpr size_t kBins = 128;
  struct FreeExtents {
    uint64_t pages;
    Page bins[kBins];
  };

  Lock lock;
  uint64_t backed_pages;
  uint64_t backed_limit_pages;
  Page frontier;  // pages from here on have never been used
  Page garbage;   // a list of lists of extents that were released but are not in bins yet
  Page reserve;   // a list of journal chunks, kept for when the file system is full
  uint32_t reserve_chunks;
  FreeExtents warm;
  FreeExtents cold;
};

// One for each attached thread. Its owner holds an open-file-description lock on byte `index` of the control file.
struct Slot {
  alignas(kCacheLineBytes) Offset journal_top;
  Page journal_overflow;
  uint32_t peeks;                              // odd while the owner reads without locks
  alignas(kCacheLineBytes) uint64_t identity;  // generation * kSlots + index; the generation rises when it is vacated
  int32_t pid;                                 // for messages only; 0 while vacant
};
static_assert(sizeof(Slot) == 128);

inline constexpr uint32_t kSlots = 1024;
inline constexpr size_t kJournalBytes = 32 * 1024;

// Keeps this shape in every format version.
struct Header {
  uint64_t magic;
  uint32_t format_version;
  uint32_t header_bytes;
  uint64_t store_id;
  uint64_t hash_seed;
  Offset data_start;
  uint64_t mapping_bytes;
  uint64_t reserved;
  uint64_t checksum;
};
static_assert(sizeof(Header) == 64);

// The start of the control file. The journals follow, then one PageInfo for each page of the data file.
struct Control {
  Header header;
  // Also here in every format version. The fingerprint of a snapshot that holds all that the store does, or 0. Whoever
  // takes a slot clears it.
  uint64_t seal;
  uint32_t slots_seen;  // no slot from here on has been used
  // For the structures of the layers above that last as long as the store. `root` is the first of them.
  Lock root_lock;
  Offset root;
  Budget root_budget;
  Heap root_heap;
  alignas(kCacheLineBytes) PoolState pool;
  alignas(kPageBytes) Slot slots[kSlots];
};
static_assert(sizeof(Control) == kPageBytes + kSlots * sizeof(Slot));

inline constexpr Offset kJournalsStart = sizeof(Control);
inline constexpr Offset kPageInfosStart = kJournalsStart + kSlots * kJournalBytes;

}  // namespace shmdis::shm

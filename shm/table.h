#pragma once

#include <optional>
#include <vector>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "shm/hash.h"
#include "shm/heap.h"

namespace shmdis::shm {

class Audit;

// One cache line: ten references to blocks, each with a byte of its hash.
struct alignas(kCacheLineBytes) Bucket {
  static constexpr unsigned kPlaces = 10;
  static constexpr uint8_t kMark = 0x80;

  uint8_t tags[kPlaces];  // 0 where empty
  uint8_t overflows[4];   // how many references went past this bucket, for each value of two bits of the hash
  uint8_t high[kPlaces];  // the mark, and the top seven bits of offset / 4
  uint32_t low[kPlaces];

  static uint8_t tag_of(uint64_t hash) { return static_cast<uint8_t>(hash) + (static_cast<uint8_t>(hash) == 0); }
  static unsigned overflow_of(uint64_t hash) { return hash >> 8 & 3; }

  // A bit for each place that has the tag.
  [[nodiscard]] unsigned match(uint8_t tag) const {
#ifdef __SSE2__
    const __m128i equal = _mm_cmpeq_epi8(load<__m128i>(this), _mm_set1_epi8(static_cast<char>(tag)));
    return static_cast<unsigned>(_mm_movemask_epi8(equal)) & ((1U << kPlaces) - 1);
#else
    unsigned places = 0;
    for (unsigned place = 0; place < kPlaces; ++place) places |= unsigned{tags[place] == tag} << place;
    return places;
#endif
  }
  [[nodiscard]] unsigned occupied() const { return match(0) ^ ((1U << kPlaces) - 1); }
  [[nodiscard]] Offset block(unsigned place) const { return (Offset{high[place] & 0x7fU} << 32 | low[place]) * 4; }
  [[nodiscard]] bool marked(unsigned place) const { return (high[place] & kMark) != 0; }
  void put(unsigned place, Offset block, bool mark) {
    low[place] = static_cast<uint32_t>(block / 4);
    high[place] = static_cast<uint8_t>(block >> 34 | (mark ? kMark : 0));
  }
};
static_assert(sizeof(Bucket) == kCacheLineBytes);

// A hash table of references to blocks. It knows nothing of keys: callers give hashes and compare blocks themselves.
// All zeros is an empty table, and a table may be moved by copying it.
//
// The top bits of a hash choose a segment through a directory, the next six a bucket in it, and the low ten the tag
// and overflow counter; bits 10 to 31 are the caller's. A full bucket spills into the next of its segment. A segment
// that fills is split in two and sparse neighbours are merged, so no step ever moves more than one page of references.
//
// The top 32 bits of a hash are its position. Buckets cover ranges of positions whatever the table's size, so a walk in
// order of position meets everything that stays in the table, however it grows and shrinks between steps.
//
// A reference may have a deadline. The table keeps only a mark on it and a lower bound for each segment, which is
// enough to find what is due without reading anything else.
class Table {
 public:
  using Hasher = FunctionRef<uint64_t(Offset)>;
  using Visitor = FunctionRef<void(Offset)>;
  static constexpr uint64_t kEnd = uint64_t{1} << 32;  // the position past the last
  static constexpr int64_t kNoDeadline = INT64_MAX;

  [[nodiscard]] uint64_t size() const { return peek(size_); }
  [[nodiscard]] uint64_t marked_size() const { return peek(marked_size_); }

  // The first block with this hash's tag that `is_it` accepts, or 0.
  template <class Predicate>
  [[nodiscard, gnu::always_inline]] Offset find(const char* base, uint64_t hash, const Predicate& is_it) const {
    const Place place = locate(base, segment(base, hash), hash, is_it);
    return place.block;
  }

  // Gives a table that has never held anything room for as many blocks as are about to be inserted.
  void reserve(const Arena& arena, size_t count) const;
  // The block must not be in the table. Throws OutOfMemory.
  void insert(const Arena& arena, uint64_t hash, Offset block, int64_t deadline, Hasher hash_of) const;
  // Repoints a reference, or changes its deadline, or both.
  void replace(Transaction& transaction, uint64_t hash, Offset old_block, Offset block, int64_t deadline) const;
  // Needs no memory.
  void erase(const Arena& arena, uint64_t hash, Offset block, Hasher hash_of) const;
  // Overwrites this table with another, or with an empty one. The old segments are the caller's to dispose of.
  void assign(Transaction& transaction, const Table& other) const;
  // Makes this empty table the same shape as another, with `copy_of` each of its blocks, which must hash the same.
  void copy_from(const Arena& arena, const Table& source, FunctionRef<Offset(Offset)> copy_of) const;

  // These visit the blocks from a position on and return the position to go on from. Do not change the table meanwhile.
  // `scan` stops after about `count` blocks, and `scan_segment` at the end of the segment.
  uint64_t scan(const char* base, uint64_t position, size_t count, Hasher hash_of, Visitor visit) const;
  uint64_t scan_segment(const char* base, uint64_t position, Hasher hash_of, Visitor visit) const;
  // Takes as many steps of `scan` as visit `count` blocks, and returns 0 at the end. Any position is harmless.
  uint64_t scan_from_cursor(const char* base, uint64_t position, size_t count, Hasher hash_of, Visitor visit) const;
  void for_each(const char* base, Visitor visit) const;
  // Visits the blocks of the directory and the segments.
  void for_each_own_block(const char* base, Visitor visit) const;

  // A block chosen almost uniformly. The table must not be empty.
  [[nodiscard]] Offset random_block(const char* base, Random& random) const;
  // Appends about `count` blocks that follow a position, wrapping round, and returns the position to go on from.
  uint64_t sample(const char* base, uint64_t position, size_t count, bool marked_only, std::vector<Offset>& out) const;

  // No deadline is earlier than this.
  [[nodiscard]] int64_t earliest_deadline() const { return decode_deadline(peek(earliest_)); }
  struct Sweep {
    uint64_t position;  // where to go on from, or kEnd
    size_t examined;
  };
  // Finds the next segment from `position` that may hold deadlines before `now`, and appends up to `most` such blocks
  // to `due`. The caller must erase each of them or give it a new deadline, in the same transaction.
  Sweep sweep(Transaction& transaction, uint64_t position, int64_t now, size_t most,
              FunctionRef<int64_t(Offset)> deadline_of, std::vector<Offset>& due) const;

  // A hash's home bucket, or null. For prefetching without the lock, inside a PeekScope: it may hold anything by the
  // time that it is read.
  [[nodiscard, gnu::always_inline]] const Bucket* peek_bucket(const char* base, uint64_t hash) const {
    const uint64_t directory = peek(directory_);
    const Segment segment{peek(entry(base, directory, hash).segment.word)};
    if (segment.word == 0 || peek(directory_) != directory) return nullptr;
    return segment.buckets(base) + segment.home(hash);
  }

  // That the directory and the segments are safe to read. Call it before their blocks are claimed.
  void audit_own_blocks(const Audit& audit) const;
  void audit(Audit& audit, Hasher hash_of, FunctionRef<int64_t(Offset)> deadline_of) const;

 private:
  static constexpr unsigned kFullBucketBits = 6;
  static constexpr unsigned kDeepest = 32 - kFullBucketBits;
  static constexpr uint64_t kOffsetMask = (kMaxMappingBytes - 1) & ~uint64_t{63};
  static constexpr uint64_t kDeadlineLimit = (uint64_t{1} << 48) - 1;

  // An offset, with the number of hash bits that lead here in its low six bits, and log2 of its buckets on top.
  struct Segment {
    uint64_t word;

    [[nodiscard]] Offset offset() const { return word & kOffsetMask; }
    [[nodiscard]] unsigned depth() const { return word & 63; }
    [[nodiscard]] unsigned bucket_bits() const { return word >> 56; }
    [[nodiscard]] unsigned mask() const { return (1U << bucket_bits()) - 1; }
    [[nodiscard]] unsigned home(uint64_t hash) const { return top_bits(hash << depth(), bucket_bits()); }
    [[nodiscard]] const Bucket* buckets(const char* base) const {
      return reinterpret_cast<const Bucket*>(base + offset());
    }
    [[nodiscard]] uint64_t positions() const { return kEnd >> depth(); }
    [[nodiscard]] uint64_t end_after(uint64_t position) const { return (position | (positions() - 1)) + 1; }
  };
  struct Load {
    uint64_t size : 16;
    uint64_t earliest : 48;
  };
  // Several adjacent entries may name one segment. Its load is in the first.
  struct DirectoryEntry {
    Segment segment;
    Load load;
  };
  struct Place {
    Offset block;
    unsigned bucket;
    unsigned index;
  };
  class Builder;

  static unsigned top_bits(uint64_t value, unsigned count) { return static_cast<unsigned>(value >> 1 >> (63 - count)); }
  static size_t directory_bytes(unsigned depth) { return std::max(sizeof(DirectoryEntry) << depth, kCacheLineBytes); }
  // Stored so that zero is none and larger is sooner.
  static uint64_t encode_deadline(int64_t deadline);
  static int64_t decode_deadline(uint64_t code) {
    return code == 0 ? kNoDeadline : static_cast<int64_t>(kDeadlineLimit - code);
  }

  [[nodiscard]] unsigned depth() const { return directory_ & 63; }
  [[nodiscard]] const DirectoryEntry* entries(const char* base, uint64_t directory) const {
    return (directory & 63) == 0 ? &only_ : reinterpret_cast<const DirectoryEntry*>(base + (directory & kOffsetMask));
  }
  [[nodiscard]] const DirectoryEntry& entry(const char* base, uint64_t directory, uint64_t hash) const {
    return entries(base, directory)[top_bits(hash, directory & 63)];
  }
  [[nodiscard]] Segment segment(const char* base, uint64_t hash) const { return entry(base, directory_, hash).segment; }
  [[nodiscard]] const DirectoryEntry& first_entry(const char* base, uint64_t hash) const {
    const DirectoryEntry* all = entries(base, directory_);
    const unsigned index = top_bits(hash, depth());
    return all[index & ~0U << (depth() - all[index].segment.depth())];
  }

  template <class Predicate>
  [[gnu::always_inline]] static Place locate(const char* base, Segment segment, uint64_t hash, const Predicate& is_it) {
    if (segment.word == 0) return {};
    const unsigned home = segment.home(hash);
    unsigned index = home;
    do {
      const Bucket& bucket = segment.buckets(base)[index];
      for (unsigned places = bucket.match(Bucket::tag_of(hash)); places != 0; places &= places - 1) {
        const auto place = static_cast<unsigned>(std::countr_zero(places));
        if (const Offset block = bucket.block(place); is_it(block)) return {block, index, place};
      }
      if (bucket.overflows[Bucket::overflow_of(hash)] == 0) break;
      index = (index + 1) & segment.mask();
    } while (index != home);
    return {};
  }
  static Place locate_block(const char* base, Segment segment, uint64_t hash, Offset block);
  // Appends a segment's blocks and starts loading them into the cache.
  static size_t gather(const char* base, Segment segment, bool marked_only, Offset* out);

  void note_deadline(Transaction& transaction, const DirectoryEntry& first, int64_t deadline) const;
  void grow(const Arena& arena, uint64_t hash, Hasher hash_of) const;
  void shrink(const Arena& arena, uint64_t hash, Hasher hash_of) const;
  void resize_directory(const Arena& arena, unsigned depth) const;
  void set_directory(Transaction& transaction, uint64_t offset_and_depth) const;
  void install(Transaction& transaction, uint64_t hash, const DirectoryEntry& entry) const;

  uint64_t directory_;   // an offset and a depth, as in Segment, under a count of changes that guards peek_bucket
  DirectoryEntry only_;  // the directory while its depth is zero
  uint64_t size_;
  uint64_t marked_size_;
  uint64_t earliest_;
};
static_assert(sizeof(Table) == 48);

}  // namespace shmdis::shm

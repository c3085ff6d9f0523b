// Changing a table.
#include "shm/table.h"

#include <algorithm>

#include "shm/invariant.h"

namespace shmdis::shm {
namespace {

constexpr uint8_t kSaturated = UINT8_MAX;
constexpr int kChangeCountShift = 41;

constexpr unsigned capacity(unsigned bucket_bits) { return Bucket::kPlaces << bucket_bits; }
// Beyond seven eighths, searches for missing keys grow long.
constexpr unsigned most_size(unsigned bucket_bits) { return capacity(bucket_bits) - capacity(bucket_bits) / 8; }

// `writable` gives a part of a bucket to change: through the journal, or directly in a new segment.
template <class Writable>
void place_in(const Bucket* buckets, unsigned home, unsigned mask, uint64_t hash, Offset block, bool marked,
              const Writable& writable) {
  for (unsigned index = home;; index = (index + 1) & mask) {
    const Bucket& bucket = buckets[index];
    if (const unsigned empty = bucket.match(0); empty != 0) {
      const auto place = static_cast<unsigned>(std::countr_zero(empty));
      Bucket& target = writable(bucket);
      target.tags[place] = Bucket::tag_of(hash);
      return target.put(place, block, marked);
    }
    const uint8_t& overflows = bucket.overflows[Bucket::overflow_of(hash)];
    if (overflows != kSaturated) ++writable(overflows);
  }
}

}  // namespace

// Fills a new segment, which needs no journal.
class Table::Builder {
 public:
  Builder(const Arena& arena, unsigned depth, unsigned bucket_bits) : base_(arena.transaction().base()) {
    const size_t size_bytes = sizeof(Bucket) << bucket_bits;
    const Offset offset = arena.allocate(size_bytes);
    std::memset(arena.transaction().fresh<char>(offset), 0, size_bytes);
    entry_.segment.word = offset | depth | uint64_t{bucket_bits} << 56;
  }

  [[nodiscard]] const DirectoryEntry& entry() const { return entry_; }

  // Moves everything in `from` to the builder that `choose` gives for its hash, and frees the segment.
  template <class Choose>
  static void drain(const Arena& arena, const DirectoryEntry& from, Hasher hash_of, const Choose& choose) {
    const char* base = arena.transaction().base();
    Offset prefetched[capacity(kFullBucketBits)];
    gather(base, from.segment, false, prefetched);
    for (const Bucket& bucket : std::span(from.segment.buckets(base), from.segment.mask() + 1)) {
      for (unsigned places = bucket.occupied(); places != 0; places &= places - 1) {
        const auto place = static_cast<unsigned>(std::countr_zero(places));
        const uint64_t hash = hash_of(bucket.block(place));
        choose(hash).add(hash, bucket.block(place), bucket.marked(place) ? from.load.earliest : 0);
      }
    }
    arena.free(from.segment.offset());
  }

 private:
  void add(uint64_t hash, Offset block, uint64_t earliest) {
    const Segment segment = entry_.segment;
    place_in(segment.buckets(base_), segment.home(hash), segment.mask(), hash, block, earliest != 0,
             []<class T>(const T& part) -> T& { return const_cast<T&>(part); });
    ++entry_.load.size;
    entry_.load.earliest = std::max<uint64_t>(entry_.load.earliest, earliest);
  }

  const char* base_;
  DirectoryEntry entry_{};
};

uint64_t Table::encode_deadline(int64_t deadline) {
  if (deadline == kNoDeadline) return 0;
  return kDeadlineLimit - static_cast<uint64_t>(std::clamp<int64_t>(deadline, 0, kDeadlineLimit - 1));
}

Table::Place Table::locate_block(const char* base, Segment segment, uint64_t hash, Offset block) {
  const Place place = locate(base, segment, hash, [&](Offset other) { return other == block; });
  SHMDIS_REQUIRE(place.block != 0);
  return place;
}

void Table::note_deadline(Transaction& transaction, const DirectoryEntry& first, int64_t deadline) const {
  const uint64_t code = encode_deadline(deadline);
  if (code > first.load.earliest) transaction.edit(first.load).earliest = code;
  if (code > earliest_) transaction.set(earliest_, code);
}

void Table::reserve(const Arena& arena, size_t count) const {
  unsigned bucket_bits = 0;
  while (bucket_bits < kFullBucketBits && count > most_size(bucket_bits)) ++bucket_bits;
  unsigned depth = 0;
  while (count >> depth > most_size(kFullBucketBits)) resize_directory(arena, ++depth);
  for (uint64_t position = 0; position < kEnd; position += kEnd >> depth) {
    install(arena.transaction(), position << 32, Builder(arena, depth, bucket_bits).entry());
  }
}

void Table::insert(const Arena& arena, uint64_t hash, Offset block, int64_t deadline, Hasher hash_of) const {
  Transaction& transaction = arena.transaction();
  const char* base = transaction.base();
  const DirectoryEntry* first = &first_entry(base, hash);
  while (first->segment.word == 0 || first->load.size >= most_size(first->segment.bucket_bits())) {
    grow(arena, hash, hash_of);
    first = &first_entry(base, hash);
  }
  const Segment segment = first->segment;
  const bool marked = deadline != kNoDeadline;
  place_in(segment.buckets(base), segment.home(hash), segment.mask(), hash, block, marked,
           [&]<class T>(const T& part) -> T& { return transaction.edit(part); });
  ++transaction.edit(first->load).size;
  ++transaction.edit(size_);
  if (marked) {
    ++transaction.edit(marked_size_);
    note_deadline(transaction, *first, deadline);
  }
}

void Table::replace(Transaction& transaction, uint64_t hash, Offset old_block, Offset block, int64_t deadline) const {
  const char* base = transaction.base();
  const DirectoryEntry& first = first_entry(base, hash);
  const Place place = locate_block(base, first.segment, hash, old_block);
  const Bucket& bucket = first.segment.buckets(base)[place.bucket];
  const bool marked = deadline != kNoDeadline;
  const bool was_marked = bucket.marked(place.index);
  if (marked != was_marked) transaction.edit(marked_size_) += marked ? 1 : -1;
  if (marked != was_marked || block != old_block) transaction.edit(bucket).put(place.index, block, marked);
  if (marked) note_deadline(transaction, first, deadline);
}

void Table::erase(const Arena& arena, uint64_t hash, Offset block, Hasher hash_of) const {
  Transaction& transaction = arena.transaction();
  const char* base = transaction.base();
  const DirectoryEntry& first = first_entry(base, hash);
  const Segment segment = first.segment;
  const Place place = locate_block(base, segment, hash, block);
  const Bucket* buckets = segment.buckets(base);
  for (unsigned index = segment.home(hash); index != place.bucket; index = (index + 1) & segment.mask()) {
    const uint8_t& overflows = buckets[index].overflows[Bucket::overflow_of(hash)];
    if (overflows != kSaturated) --transaction.edit(overflows);
  }
  if (buckets[place.bucket].marked(place.index)) --transaction.edit(marked_size_);
  transaction.set(buckets[place.bucket].tags[place.index], 0);
  --transaction.edit(size_);
  if (--transaction.edit(first.load).size < capacity(segment.bucket_bits()) / 6 && segment.bucket_bits() > 0) {
    shrink(arena, hash, hash_of);
  }
}

void Table::assign(Transaction& transaction, const Table& other) const {
  const Table source = other;
  set_directory(transaction, source.directory_);
  transaction.set(only_, source.only_);
  transaction.set(size_, source.size_);
  transaction.set(marked_size_, source.marked_size_);
  transaction.set(earliest_, source.earliest_);
}

void Table::copy_from(const Arena& arena, const Table& source, FunctionRef<Offset(Offset)> copy_of) const {
  Transaction& transaction = arena.transaction();
  const char* base = transaction.base();
  if (source.size_ == 0) return;
  Table copy = source;
  DirectoryEntry* directory = &copy.only_;
  if (source.depth() > 0) {
    copy.directory_ = arena.allocate(directory_bytes(source.depth())) | source.depth();
    directory = transaction.fresh<DirectoryEntry>(copy.directory_ & kOffsetMask);
  }
  for (size_t index = 0; index < size_t{1} << source.depth();) {
    DirectoryEntry entry = source.entries(base, source.directory_)[index];
    Offset prefetched[capacity(kFullBucketBits)];
    gather(base, entry.segment, false, prefetched);
    const Offset offset = arena.allocate(sizeof(Bucket) << entry.segment.bucket_bits());
    const std::span buckets(transaction.fresh<Bucket>(offset), entry.segment.mask() + 1);
    std::copy_n(entry.segment.buckets(base), buckets.size(), buckets.begin());
    for (Bucket& bucket : buckets) {
      for (unsigned places = bucket.occupied(); places != 0; places &= places - 1) {
        const auto place = static_cast<unsigned>(std::countr_zero(places));
        bucket.put(place, copy_of(bucket.block(place)), bucket.marked(place));
      }
    }
    entry.segment.word = (entry.segment.word & ~kOffsetMask) | offset;
    const size_t aliases = size_t{1} << (source.depth() - entry.segment.depth());
    std::fill_n(directory + index, aliases, entry);
    index += aliases;
  }
  assign(transaction, copy);
}

void Table::grow(const Arena& arena, uint64_t hash, Hasher hash_of) const {
  Transaction& transaction = arena.transaction();
  const DirectoryEntry old = first_entry(transaction.base(), hash);
  if (old.segment.word == 0) return install(transaction, hash, Builder(arena, 0, 0).entry());
  if (old.segment.bucket_bits() < kFullBucketBits) {
    Builder larger(arena, 0, old.segment.bucket_bits() + 1);
    Builder::drain(arena, old, hash_of, [&](uint64_t) -> Builder& { return larger; });
    return install(transaction, hash, larger.entry());
  }
  const unsigned new_depth = old.segment.depth() + 1;
  SHMDIS_REQUIRE(new_depth <= kDeepest);
  if (new_depth > depth()) resize_directory(arena, new_depth);
  const uint64_t bit = uint64_t{1} << (64 - new_depth);
  Builder lower(arena, new_depth, kFullBucketBits);
  Builder upper(arena, new_depth, kFullBucketBits);
  Builder::drain(arena, old, hash_of, [&](uint64_t each) -> Builder& { return (each & bit) != 0 ? upper : lower; });
  install(transaction, hash & ~bit, lower.entry());
  install(transaction, hash | bit, upper.entry());
}

void Table::shrink(const Arena& arena, uint64_t hash, Hasher hash_of) const {
  Transaction& transaction = arena.transaction();
  const char* base = transaction.base();
  while (true) {
    const DirectoryEntry own = first_entry(base, hash);
    const unsigned own_depth = own.segment.depth();
    std::optional<DirectoryEntry> sibling;
    unsigned bucket_bits = kFullBucketBits;
    if (own_depth > 0) {
      sibling = first_entry(base, hash ^ uint64_t{1} << (64 - own_depth));
      if (sibling->segment.depth() != own_depth || own.load.size + sibling->load.size > capacity(bucket_bits) / 2)
        return;
    } else {
      bucket_bits = own.segment.bucket_bits();
      if (bucket_bits == 0 || own.load.size >= capacity(bucket_bits) / 6) return;
      --bucket_bits;
    }
    // Shrinking can wait, so it must not fail a deletion. Nothing has changed by the time the allocation fails.
    std::optional<Builder> merged;
    try {
      transaction.with_overdraft([&] { merged.emplace(arena, sibling ? own_depth - 1 : 0, bucket_bits); });
    } catch (const OutOfMemory& failure) {
      if (failure.budget == nullptr) throw;
      return;
    }
    const auto choose = [&](uint64_t) -> Builder& { return *merged; };
    Builder::drain(arena, own, hash_of, choose);
    if (sibling) Builder::drain(arena, *sibling, hash_of, choose);
    install(transaction, hash, merged->entry());
    if (own_depth == 1) resize_directory(arena, 0);
  }
}

// The directory doubles as needed, and is given up when one segment is left.
void Table::resize_directory(const Arena& arena, unsigned depth) const {
  Transaction& transaction = arena.transaction();
  const DirectoryEntry* old = entries(transaction.base(), directory_);
  if (this->depth() > 0) arena.free(directory_ & kOffsetMask);
  if (depth == 0) {
    transaction.set(only_, old[0]);
    return set_directory(transaction, 0);
  }
  const Offset offset = arena.allocate(directory_bytes(depth));
  auto* doubled = transaction.fresh<DirectoryEntry>(offset);
  for (size_t index = 0; index < size_t{1} << depth; ++index) doubled[index] = old[index / 2];
  set_directory(transaction, offset | depth);
  if (depth == 1) transaction.set(only_, {});  // or a peek could meet it again, long after its segment was freed
}

void Table::set_directory(Transaction& transaction, uint64_t offset_and_depth) const {
  const uint64_t changes = (directory_ >> kChangeCountShift) + 1;
  poke(transaction.edit(directory_), changes << kChangeCountShift | (offset_and_depth & (kMaxMappingBytes - 1)));
}

void Table::install(Transaction& transaction, uint64_t hash, const DirectoryEntry& entry) const {
  const size_t count = size_t{1} << (depth() - entry.segment.depth());
  const DirectoryEntry* first = entries(transaction.base(), directory_) + (top_bits(hash, depth()) & ~(count - 1));
  transaction.edit_bytes(reinterpret_cast<const char*>(first), count * sizeof entry);
  std::fill_n(const_cast<DirectoryEntry*>(first), count, entry);
}

}  // namespace shmdis::shm

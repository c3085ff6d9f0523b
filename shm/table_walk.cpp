// Walking, sampling, sweeping and auditing a table.
#include <algorithm>

#include "shm/audit.h"
#include "shm/table.h"

namespace shmdis::shm {
namespace {

constexpr size_t kMostSegmentBlocks = size_t{Bucket::kPlaces} * 64;

size_t gather_bucket(const char* base, const Bucket& bucket, bool marked_only, Offset* out) {
  size_t count = 0;
  for (unsigned places = bucket.occupied(); places != 0; places &= places - 1) {
    const auto place = static_cast<unsigned>(std::countr_zero(places));
    if (marked_only && !bucket.marked(place)) continue;
    out[count] = bucket.block(place);
    __builtin_prefetch(base + out[count++]);
  }
  return count;
}

}  // namespace

size_t Table::gather(const char* base, Segment segment, bool marked_only, Offset* out) {
  size_t count = 0;
  for (unsigned index = 0; segment.word != 0 && index <= segment.mask(); ++index) {
    count += gather_bucket(base, segment.buckets(base)[index], marked_only, out + count);
  }
  return count;
}

uint64_t Table::scan(const char* base, uint64_t position, size_t count, Hasher hash_of, Visitor visit) const {
  if (size_ == 0) return kEnd;
  const DirectoryEntry& first = first_entry(base, position << 32);
  const Segment segment = first.segment;
  const unsigned home = segment.home(position << 32);
  const size_t bucket_count = segment.mask() + 1;
  if (home == 0 && count >= first.load.size) return scan_segment(base, position, hash_of, visit);
  const size_t wanted =
      std::min<size_t>(count, kMostSegmentBlocks) * bucket_count / std::max<size_t>(first.load.size, 1);
  const size_t homes = std::min(wanted + 1, bucket_count - home);
  const uint64_t step = segment.positions() >> segment.bucket_bits();
  const uint64_t end = (position & ~(step - 1)) + homes * step;

  Offset blocks[kMostSegmentBlocks];
  size_t found = 0;
  for (size_t index = 0; index < bucket_count; ++index) {
    const Bucket& bucket = segment.buckets(base)[(home + index) & segment.mask()];
    found += gather_bucket(base, bucket, false, blocks + found);
    if (index + 1 >= homes && load<uint32_t>(bucket.overflows) == 0) break;
  }
  for (const Offset block : std::span(blocks, found)) {
    if (const uint64_t own = hash_of(block) >> 32; own >= position && own < end) visit(block);
  }
  return end;
}

uint64_t Table::scan_segment(const char* base, uint64_t position, Hasher hash_of, Visitor visit) const {
  const Segment segment = this->segment(base, position << 32);
  const bool whole = position % segment.positions() == 0;
  Offset blocks[kMostSegmentBlocks];
  for (const Offset block : std::span(blocks, gather(base, segment, false, blocks))) {
    if (whole || hash_of(block) >> 32 >= position) visit(block);
  }
  return segment.end_after(position);
}

uint64_t Table::scan_from_cursor(const char* base, uint64_t position, size_t count, Hasher hash_of,
                                 Visitor visit) const {
  // Deletions can leave long stretches empty, so the steps are limited too.
  constexpr size_t kMostSteps = 16;
  size_t visited = 0;
  size_t fruitless_steps = 0;
  while (position < kEnd && visited < count && fruitless_steps < kMostSteps) {
    const size_t before = visited;
    position = scan(base, position, count - visited, hash_of, [&](Offset block) {
      ++visited;
      visit(block);
    });
    fruitless_steps = visited == before ? fruitless_steps + 1 : 0;
  }
  return position < kEnd ? position : 0;
}

void Table::for_each(const char* base, Visitor visit) const {
  const auto unneeded = [](Offset) { return uint64_t{0}; };
  for (uint64_t position = 0; position != kEnd;) position = scan_segment(base, position, unneeded, visit);
}

void Table::for_each_own_block(const char* base, Visitor visit) const {
  if (depth() > 0) visit(directory_ & kOffsetMask);
  for (uint64_t position = 0; position != kEnd;) {
    const Segment segment = this->segment(base, position << 32);
    if (segment.word != 0) visit(segment.offset());
    position = segment.end_after(position);
  }
}

// Every place in the table is equally likely to be tried, so every block is equally likely to be found. A segment that
// many positions lead to is passed over in proportion. A table that is nearly all gaps settles for any block.
Offset Table::random_block(const char* base, Random& random) const {
  for (int tries = 0; tries < 256; ++tries) {
    const uint64_t bits = random.next();
    const Segment segment = this->segment(base, bits);
    if (top_bits(bits << segment.depth() << kFullBucketBits, depth() - segment.depth()) != 0) continue;
    const Bucket& bucket = segment.buckets(base)[segment.home(bits)];
    const unsigned place = (bits & 0xffff) * Bucket::kPlaces >> 16;
    if (bucket.tags[place] != 0) return bucket.block(place);
  }
  std::vector<Offset> blocks;
  sample(base, random.below(kEnd), 16, false, blocks);
  return blocks[random.below(blocks.size())];
}

uint64_t Table::sample(const char* base, uint64_t position, size_t count, bool marked_only,
                       std::vector<Offset>& out) const {
  const size_t goal = out.size() + std::min(count, marked_only ? marked_size_ : size_);
  while (out.size() < goal) {
    const DirectoryEntry& first = first_entry(base, position << 32);
    const Segment segment = first.segment;
    if (first.load.size == 0 || (marked_only && first.load.earliest == 0)) {
      position = segment.end_after(position) % kEnd;
      continue;
    }
    Offset blocks[Bucket::kPlaces];
    const size_t found = gather_bucket(base, segment.buckets(base)[segment.home(position << 32)], marked_only, blocks);
    out.insert(out.end(), blocks, blocks + found);
    position = ((position | ((segment.positions() >> segment.bucket_bits()) - 1)) + 1) % kEnd;
  }
  return position;
}

Table::Sweep Table::sweep(Transaction& transaction, uint64_t position, int64_t now, size_t most,
                          FunctionRef<int64_t(Offset)> deadline_of, std::vector<Offset>& due) const {
  const char* base = transaction.base();
  size_t count = 0;
  for (; position != kEnd; position = segment(base, position << 32).end_after(position)) {
    const DirectoryEntry& first = first_entry(base, position << 32);
    if (decode_deadline(first.load.earliest) >= now) continue;
    Offset blocks[kMostSegmentBlocks];
    count = gather(base, first.segment, true, blocks);
    // The due blocks count as later than any other, so that a mark always has a bound.
    uint64_t earliest = count > 0 ? 1 : 0;
    for (size_t index = 0; index < count; ++index) {
      if (const int64_t deadline = deadline_of(blocks[index]); deadline >= now) {
        earliest = std::max(earliest, encode_deadline(deadline));
      } else if (most-- > 0) {
        due.push_back(blocks[index]);
      } else {
        return {position, index};
      }
    }
    transaction.edit(first.load).earliest = earliest;
    if (const uint64_t next = first.segment.end_after(position); next != kEnd) return {next, count};
  }
  uint64_t earliest = 0;
  for (uint64_t each = 0; each != kEnd; each = segment(base, each << 32).end_after(each)) {
    earliest = std::max<uint64_t>(earliest, entry(base, directory_, each << 32).load.earliest);
  }
  transaction.set(earliest_, earliest);
  return {kEnd, count};
}

void Table::audit_own_blocks(const Audit& audit) const {
  audit.require(depth() <= kDeepest, "a table's directory is too deep");
  if (depth() > 0) audit.require_block(directory_ & kOffsetMask, sizeof(DirectoryEntry) << depth());
  for (const auto& [segment, load] : std::span(entries(audit.base(), directory_), size_t{1} << depth())) {
    audit.require(segment.depth() <= depth() && segment.bucket_bits() <= kFullBucketBits,
                  "a table's segment is malformed");
    if (segment.word != 0) audit.require_block(segment.offset(), sizeof(Bucket) << segment.bucket_bits());
  }
}

void Table::audit(Audit& audit, Hasher hash_of, FunctionRef<int64_t(Offset)> deadline_of) const {
  const char* base = audit.base();
  uint64_t total = 0;
  uint64_t marked = 0;
  for (uint64_t position = 0; position != kEnd;) {
    const DirectoryEntry& first = entry(base, directory_, position << 32);
    const Segment segment = first.segment;
    audit.require(
        segment.depth() <= depth() && segment.bucket_bits() <= kFullBucketBits && position % segment.positions() == 0,
        "a table's directory is malformed");
    for (const DirectoryEntry& alias : std::span(&first, size_t{1} << (depth() - segment.depth()))) {
      audit.require(alias.segment.word == segment.word, "a table's directory disagrees with itself");
    }
    Offset blocks[kMostSegmentBlocks];
    const size_t count = gather(base, segment, false, blocks);
    audit.require(count == first.load.size, "a table segment's count is wrong");
    for (const Offset block : std::span(blocks, count)) {
      const uint64_t hash = hash_of(block);
      const Place place = locate(base, this->segment(base, hash), hash, [&](Offset other) { return other == block; });
      audit.require(place.block == block, "a key cannot be found by its hash");
      const uint64_t deadline = encode_deadline(deadline_of(block));
      const bool has_mark = segment.buckets(base)[place.bucket].marked(place.index);
      audit.require(has_mark == (deadline != 0) && deadline <= first.load.earliest && deadline <= earliest_,
                    "a deadline is unknown to its table");
      marked += has_mark ? 1 : 0;
    }
    total += count;
    position = segment.end_after(position);
  }
  audit.require(total == size_ && marked == marked_size_, "a table's count is wrong");
}

}  // namespace shmdis::shm

#include "partition/values/hyperloglog.h"

#include <fmt/core.h>

#include <cmath>
#include <numbers>

#include "partition/values/string_value.h"
#include "shm/cpu.h"

namespace shmdis::partition {
namespace {

using namespace std::string_view_literals;

constexpr int kIndexBits = 14;
constexpr size_t kRegisterCount = size_t{1} << kIndexBits;
constexpr int kRankBits = 64 - kIndexBits;
static_assert(sizeof(Registers) == kRegisterCount);

constexpr std::string_view kMagic = "HYLL";
constexpr size_t kFormOffset = 4;
constexpr char kDense = 0;
constexpr char kSparse = 1;
constexpr size_t kEstimateOffset = 8;
constexpr uint64_t kStale = uint64_t{1} << 63;
constexpr size_t kHeaderBytes = 16;
constexpr size_t kDenseBytes = kHeaderBytes + kRegisterCount * 6 / 8;
constexpr std::string_view kEmptySketch = "HYLL\1\0\0\0\0\0\0\0\0\0\0\0\x7f\xff"sv;

constexpr uint8_t kMostSparseRank = 32;
constexpr size_t kLongestRankRun = 4;
constexpr size_t kLongestShortZeroRun = 64;

// Austin Appleby's MurmurHash64A, with the seed that the format fixes.
uint64_t murmur_hash(std::string_view bytes) {
  constexpr uint64_t kSeed = 0xadc83b19;
  constexpr uint64_t kMultiplier = 0xc6a4a7935bd1e995;
  const auto fold = [](uint64_t word) { return word ^ word >> 47; };
  uint64_t hash = kSeed ^ bytes.size() * kMultiplier;
  for (; bytes.size() >= 8; bytes.remove_prefix(8)) {
    hash = (hash ^ fold(load<uint64_t>(bytes.data()) * kMultiplier) * kMultiplier) * kMultiplier;
  }
  for (size_t index = 0; index < bytes.size(); ++index)
    hash ^= uint64_t{static_cast<uint8_t>(bytes[index])} << 8 * index;
  return fold(fold(bytes.empty() ? hash : hash * kMultiplier) * kMultiplier);
}

// The register that an element falls in, and the least that it then holds.
std::pair<size_t, uint8_t> place_of(std::string_view element) {
  const uint64_t hash = murmur_hash(element);
  return {hash % kRegisterCount, std::countr_zero(hash >> kIndexBits | uint64_t{1} << kRankBits) + 1};
}

struct Run {
  size_t length;  // 0 if the bytes end inside it
  uint8_t rank;
  uint8_t size_bytes;
};

constexpr auto kRunByFirstByte = [] {
  std::array<std::pair<uint8_t, uint8_t>, 256> runs{};
  for (unsigned byte = 0; byte < 0x40; ++byte) runs[byte] = {byte + 1, 0};
  for (unsigned byte = 0x80; byte < 0x100; ++byte) runs[byte] = {(byte & 3) + 1, (byte >> 2 & 31) + 1};
  return runs;
}();

[[gnu::always_inline]] inline Run run_at(std::string_view bytes, size_t offset) {
  if (offset >= bytes.size()) return {};
  const auto byte = static_cast<uint8_t>(bytes[offset]);
  const auto [length, rank] = kRunByFirstByte[byte];
  if (length != 0) [[likely]] {
    return {length, rank, 1};
  }
  if (offset + 1 == bytes.size()) return {};
  return {((byte & 0x3fU) << 8 | static_cast<uint8_t>(bytes[offset + 1])) + 1, 0, 2};
}

// Returns the end. A run of no length takes no bytes.
char* write_run(char* to, uint8_t rank, size_t length) {
  if (length == 0) return to;
  if (rank == 0 && length > kLongestShortZeroRun) *to++ = static_cast<char>(0x40 | (length - 1) >> 8);
  *to++ = static_cast<char>(rank == 0 ? length - 1 : 0x80 | (rank - 1) << 2 | (length - 1));
  return to;
}

// Visits the rank, first register and length of each run, and returns whether they cover the registers exactly.
template <class Visitor>
bool for_each_run(std::string_view bytes, const Visitor& visit) {
  size_t first = 0;
  for (size_t offset = kHeaderBytes; offset < bytes.size();) {
    const Run run = run_at(bytes, offset);
    if (run.length == 0 || first + run.length > kRegisterCount) return false;
    visit(run.rank, first, run.length);
    first += run.length;
    offset += run.size_bytes;
  }
  return first == kRegisterCount;
}

// The dense form is converted 32 registers, which are 24 bytes, at a time. Those bytes lie in the middle of a vector,
// so that none has to move between its halves.
using ByteVector = uint8_t __attribute__((vector_size(32)));
using WordVector = uint32_t __attribute__((vector_size(32)));
constexpr size_t kPackedBytes = 24;
constexpr size_t kSpareBytes = 4;  // on either side of them

SHMDIS_ALSO_FOR("avx2") void merge_dense(const char* packed, Registers& registers) {
  const auto merge = [&](size_t index, const char* from) __attribute__((always_inline)) {
    ByteVector bytes;
    ByteVector before;
    std::memcpy(&bytes, from, sizeof bytes);
    std::memcpy(&before, &registers[index], sizeof before);
    const auto fours = reinterpret_cast<WordVector>(
        __builtin_shufflevector(bytes, bytes, 4, 5, 6, 6, 7, 8, 9, 9, 10, 11, 12, 12, 13, 14, 15, 15, 16, 17, 18, 18,
                                19, 20, 21, 21, 22, 23, 24, 24, 25, 26, 27, 27));
    const WordVector twos = (fours & 0xfff) | (fours << 4 & 0xfff0000);
    const auto ranks = reinterpret_cast<ByteVector>((twos & 0x3f003f) | (twos << 2 & 0x3f003f00));
    const ByteVector after = ranks > before ? ranks : before;
    std::memcpy(&registers[index], &after, sizeof after);
  };
  // The header comes before the first bytes, but nothing after the last.
  constexpr size_t kLast = kRegisterCount - sizeof(ByteVector);
  for (size_t index = 0; index < kLast; index += sizeof(ByteVector), packed += kPackedBytes) {
    merge(index, packed - kSpareBytes);
  }
  char last[sizeof(ByteVector)] = {};
  std::memcpy(last + kSpareBytes, packed, kPackedBytes);
  merge(kLast, last);
}

// Also writes kSpareBytes past the end.
SHMDIS_ALSO_FOR("avx2") void pack_dense(const Registers& registers, char* packed) {
  for (size_t index = 0; index < kRegisterCount; index += sizeof(WordVector), packed += kPackedBytes) {
    WordVector ranks;
    std::memcpy(&ranks, &registers[index], sizeof ranks);
    const WordVector twos = (ranks & 0x3f003f) | (ranks >> 2 & 0xfc00fc0);
    const auto fours = reinterpret_cast<ByteVector>((twos & 0xfff) | (twos >> 4 & 0xfff000));
    const ByteVector bytes = __builtin_shufflevector(fours, fours, 0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14, 0, 0, 0, 0,
                                                     16, 17, 18, 20, 21, 22, 24, 25, 26, 28, 29, 30, 16, 16, 16, 16);
    std::memcpy(packed, &bytes, sizeof bytes / 2);
    std::memcpy(packed + kPackedBytes / 2, reinterpret_cast<const char*>(&bytes) + sizeof bytes / 2, sizeof bytes / 2);
  }
}

// The estimator, with its functions sigma and tau, is the improved one in Otmar Ertl's "New cardinality estimation
// algorithms for HyperLogLog sketches". Each series is summed until it stops changing.
using Histogram = std::array<uint32_t, 64>;

double sigma(double x) {
  if (x == 1) return INFINITY;
  for (double sum = x, weight = 1;; weight *= 2) {
    x *= x;
    const double next = sum + x * weight;
    if (next == sum) return sum;
    sum = next;
  }
}

double tau(double x) {
  if (x == 0 || x == 1) return 0;
  for (double sum = 1 - x, weight = 0.5;; weight /= 2) {
    x = std::sqrt(x);
    const double next = sum - (1 - x) * (1 - x) * weight;
    if (next == sum) return sum / 3;
    sum = next;
  }
}

uint64_t estimate_from(const Histogram& histogram) {
  constexpr double kAlpha = 0.5 / std::numbers::ln2;
  constexpr double kCount = kRegisterCount;
  double sum = kCount * tau((kCount - histogram[kRankBits + 1]) / kCount);
  for (int rank = kRankBits; rank > 0; --rank) sum = (sum + histogram[rank]) / 2;
  sum += kCount * sigma(histogram[0] / kCount);
  return static_cast<uint64_t>(std::llround(kAlpha * kCount * kCount / sum));
}

}  // namespace

void Registers::add(std::string_view element) {
  const auto [index, rank] = place_of(element);
  (*this)[index] = std::max((*this)[index], rank);
}

uint64_t Registers::estimate() const {
  // Neighbours are often equal, so they are counted apart, and no increment waits for the one before.
  std::array<Histogram, 8> parts{};
  for (size_t index = 0; index < size(); index += parts.size()) {
#pragma GCC unroll 8
    for (size_t part = 0; part < parts.size(); ++part) ++parts[part][(*this)[index + part]];
  }
  Histogram histogram{};
  for (const Histogram& part : parts) {
    for (size_t rank = 0; rank < histogram.size(); ++rank) histogram[rank] += part[rank];
  }
  return estimate_from(histogram);
}

bool HyperLogLog::is_sketch(std::string_view value) {
  if (value.size() < kHeaderBytes || !value.starts_with(kMagic)) return false;
  return value[kFormOffset] == kSparse || (value[kFormOffset] == kDense && value.size() == kDenseBytes);
}

bool HyperLogLog::is_dense() const { return !bytes().empty() && bytes()[kFormOffset] == kDense; }

bool HyperLogLog::merge_into(Registers& registers) const {
  if (bytes().empty()) return true;
  if (is_dense()) {
    merge_dense(bytes().data() + kHeaderBytes, registers);
    return true;
  }
  return for_each_run(bytes(), [&](uint8_t rank, size_t first, size_t length) {
    if (rank == 0) return;
    for (uint8_t& held : std::span(registers).subspan(first, length)) held = std::max(held, rank);
  });
}

std::optional<std::string> HyperLogLog::describe_runs() const {
  std::string text;
  const bool whole = for_each_run(bytes(), [&](uint8_t rank, size_t first, size_t length) {
    if (first != 0) text += ' ';
    text += rank != 0 ? fmt::format("v:{},{}", rank, length)
                      : fmt::format("{}:{}", length > kLongestShortZeroRun ? 'Z' : 'z', length);
  });
  return whole ? std::optional(text) : std::nullopt;
}

std::optional<uint64_t> HyperLogLog::count() {
  if (!item_) return 0;
  auto estimate = load<uint64_t>(bytes().data() + kEstimateOffset);
  if ((estimate & kStale) == 0) return estimate;
  if (is_dense()) {
    Registers registers{};
    merge_dense(bytes().data() + kHeaderBytes, registers);
    estimate = registers.estimate();
  } else {
    Histogram histogram{};
    const auto tally = [&](uint8_t rank, size_t /*first*/, size_t length) { histogram[rank] += length; };
    if (!for_each_run(bytes(), tally)) return std::nullopt;
    estimate = estimate_from(histogram);
  }
  store(item_.overwrite(kEstimateOffset, sizeof estimate), estimate);
  return estimate;
}

HyperLogLog::Outcome HyperLogLog::add(std::span<const std::string_view> elements) {
  bool changed = !item_;
  if (!item_) start_draft();
  for (const std::string_view element : elements) {
    const auto [index, rank] = place_of(element);
    const Outcome outcome = raise(index, rank);
    if (outcome == Outcome::corrupt) return outcome;
    changed = changed || outcome == Outcome::changed;
  }
  if (!changed) return Outcome::unchanged;
  save();
  return Outcome::changed;
}

void HyperLogLog::assign(const Registers& registers, bool dense) {
  start_draft();
  // The sparse form depends on the order of its changes, so these are made as Redis makes them: one by one, ascending.
  for (size_t index = 0; index < kRegisterCount && !dense; ++index) {
    while (index + 2 * sizeof(uint64_t) <= kRegisterCount && load<uint64_t>(&registers[index]) == 0)
      index += sizeof(uint64_t);
    if (registers[index] == 0) continue;
    raise(index, registers[index]);
    dense = is_dense();
  }
  if (dense) draft_dense(registers);
  save();
}

void HyperLogLog::make_dense(const Registers& registers) {
  draft_dense(registers);
  store_draft();
}

void HyperLogLog::start_draft() {
  if (!draft_.empty()) return;
  const std::string_view value = item_ ? item_.value() : kEmptySketch;
  draft_.reserve(value.size() + 64);
  draft_ = value;
}

void HyperLogLog::store_draft() {
  if (draft_.empty()) return;
  item_.assign(Type::string, draft_, item_.deadline_ms());
  mark_edited(item_);
  draft_.clear();
}

void HyperLogLog::save() {
  store_draft();
  const auto estimate = load<uint64_t>(bytes().data() + kEstimateOffset);
  if ((estimate & kStale) == 0) store(item_.overwrite(kEstimateOffset, sizeof estimate), estimate | kStale);
}

HyperLogLog::Outcome HyperLogLog::raise(size_t index, uint8_t rank) {
  if (!is_dense()) return raise_sparse(index, rank);
  // The two bytes that end with the register's last bit.
  const size_t offset = kHeaderBytes + (index * 6 + 5) / 8 - 1;
  const size_t shift = kHeaderBytes * 8 + index * 6 - offset * 8;
  const auto pair = load<uint16_t>(bytes().data() + offset);
  const unsigned held = pair >> shift & 63;
  if (held >= rank) return Outcome::unchanged;
  store(draft_.empty() ? item_.overwrite(offset, sizeof pair) : &draft_[offset],
        static_cast<uint16_t>(pair + ((rank - held) << shift)));
  return Outcome::changed;
}

HyperLogLog::Outcome HyperLogLog::raise_sparse(size_t index, uint8_t rank) {
  const std::string_view bytes = this->bytes();
  if (rank <= kMostSparseRank) {
    const bool resumes = resume_.offset != 0 && resume_.first + run_at(bytes, resume_.offset).length <= index;
    Place place = resumes ? resume_ : Place{kHeaderBytes, 0};
    Place previous = place;
    Run run = run_at(bytes, place.offset);
    for (; run.length != 0 && place.first + run.length <= index; run = run_at(bytes, place.offset)) {
      previous = std::exchange(place, {place.offset + run.size_bytes, place.first + run.length});
    }
    if (run.length == 0) return Outcome::corrupt;
    resume_ = previous;
    if (run.rank >= rank) return Outcome::unchanged;

    char pieces[5];
    char* end = write_run(pieces, run.rank, index - place.first);
    end = write_run(end, rank, 1);
    end = write_run(end, run.rank, place.first + run.length - index - 1);
    const auto size = static_cast<size_t>(end - pieces);
    if (size <= run.size_bytes || bytes.size() + size - run.size_bytes <= most_sparse_bytes_) {
      start_draft();
      draft_.replace(place.offset, run.size_bytes, pieces, size);
      join_runs(previous.offset);
      return Outcome::changed;
    }
  }
  Registers registers{};
  if (!merge_into(registers)) return Outcome::corrupt;
  registers[index] = rank;
  draft_dense(registers);
  return Outcome::changed;
}

// Joins neighbours of one rank, looking exactly as far as Redis does.
void HyperLogLog::join_runs(size_t offset) {
  for (int steps = 0; steps < 5; ++steps) {
    const Run run = run_at(draft_, offset);
    const Run next = run_at(draft_, offset + run.size_bytes);
    if (run.rank != 0 && run.rank == next.rank && run.length + next.length <= kLongestRankRun) {
      write_run(&draft_[offset], run.rank, run.length + next.length);
      draft_.erase(offset + 1, 1);
    } else {
      offset += run.size_bytes;
    }
  }
}

void HyperLogLog::draft_dense(const Registers& registers) {
  start_draft();
  draft_.resize(kDenseBytes + kSpareBytes);
  draft_[kFormOffset] = kDense;
  pack_dense(registers, &draft_[kHeaderBytes]);
  draft_.resize(kDenseBytes);
}

}  // namespace shmdis::partition

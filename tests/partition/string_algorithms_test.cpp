// The word-wise algorithms on strings, against models that take a bit or a cell at a time.
#include <gtest/gtest.h>

#include "partition/values/bitmap.h"
#include "partition/values/hyperloglog.h"
#include "partition/values/subsequence.h"
#include "tests/support/random.h"
#include "tests/support/store.h"

namespace shmdis::test {
namespace {

using namespace partition;

// Mostly one filler, so that searches have far to go.
std::string random_bytes(Random& random, int size) {
  std::string bytes(size, random.percent(50) ? '\0' : '\xff');
  for (int marks = size == 0 ? 0 : random.percent(50) ? 2 : size; marks > 0; --marks) {
    bytes[random.below(size)] = static_cast<char>(random.next());
  }
  return bytes;
}

bool bit_at(std::string_view bytes, uint64_t index) {
  return index / 8 < bytes.size() && (bytes[index / 8] >> (7 - index % 8) & 1) != 0;
}

TEST(Bitmap, CountsFindsReadsAndWritesAnyRange) {
  Random random(1);
  for (int round = 0; round < 2000; ++round) {
    const std::string bytes = random_bytes(random, random.between(1, round % 2 == 0 ? 20 : 600));
    const uint64_t first = random.below(bytes.size() * 8);
    const uint64_t end = first + 1 + random.below(bytes.size() * 8 - first);
    uint64_t count = 0;
    std::optional<uint64_t> found[2];
    for (uint64_t index = end; index-- > first;) {
      count += bit_at(bytes, index);
      found[bit_at(bytes, index)] = index;
    }
    ASSERT_EQ(count_set_bits(bytes, first, end), count);
    ASSERT_EQ(find_bit(bytes, false, first, end), found[0]);
    ASSERT_EQ(find_bit(bytes, true, first, end), found[1]);

    const unsigned width = random.between(1, 64);
    uint64_t field = 0;
    for (unsigned index = 0; index < width; ++index) field = field << 1 | bit_at(bytes, first + index);
    ASSERT_EQ(read_bits(bytes, first, width), field);
    std::string flipped = bytes + std::string(8, '\0');
    write_bits(flipped.data(), first, width, ~field);
    for (uint64_t index = first - first % 8; index < first + width + 8; ++index) {
      ASSERT_EQ(bit_at(flipped, index) != bit_at(bytes, index), index >= first && index < first + width);
    }
  }
}

TEST(Bitmap, CombinesSourcesOfAnySizesOverTheFirst) {
  Random random(2);
  for (int round = 0; round < 96; ++round) {
    const int size = random.between(1, round < 80 ? 300 : 9000);
    std::vector<std::string> sources(random.between(1, 4));
    for (std::string& source : sources) source = random_bytes(random, random.between(0, size));
    std::string result = sources[0] + std::string(size - sources[0].size(), '?');
    std::vector<std::string_view> views(sources.begin(), sources.end());
    views[0] = {result.data(), sources[0].size()};
    combine_bits(static_cast<BitOperator>(round % 8), views, result);
    for (int index = 0; index < size * 8; ++index) {
      size_t set = 0;
      for (const std::string& source : sources) set += bit_at(source, index);
      const bool first = bit_at(sources[0], index);
      const bool by_operator[] = {set == sources.size(), set > 0,           set % 2 == 1,    set == 0, set == 1,
                                  first && set == 1,     !first && set > 0, first && set > 1};
      ASSERT_EQ(bit_at(result, index), by_operator[round % 8]) << "round " << round << ", bit " << index;
    }
  }
}

TEST(Subsequence, IsTheOneThatTheFullTableLeadsTo) {
  Random random(3);
  for (int round = 0; round < 100; ++round) {
    std::string first(random.below(200), 'a');
    std::string second(random.below(200), 'a');
    for (char& letter : first) letter = static_cast<char>(random.below(2 + round));
    for (char& letter : second) letter = static_cast<char>(random.below(2 + round));
    std::vector table(first.size() + 1, std::vector<int>(second.size() + 1));
    for (size_t i = 0; i < first.size(); ++i) {
      for (size_t j = 0; j < second.size(); ++j) {
        table[i + 1][j + 1] = first[i] == second[j] ? table[i][j] + 1 : std::max(table[i][j + 1], table[i + 1][j]);
      }
    }
    std::vector<std::pair<size_t, size_t>> expected;
    for (size_t i = first.size(), j = second.size(); i > 0 && j > 0;) {
      if (first[i - 1] == second[j - 1]) {
        expected.emplace_back(--i, --j);
      } else {
        --(table[i - 1][j] > table[i][j - 1] ? i : j);
      }
    }
    std::vector<std::pair<size_t, size_t>> actual;
    for (const CommonRun& run : longest_common_subsequence(first, second)) {
      for (size_t at = run.size; at-- > 0;) actual.emplace_back(run.first_offset + at, run.second_offset + at);
    }
    ASSERT_EQ(actual, expected) << "round " << round;
  }
}

HyperLogLog::Outcome add_numbers(Item item, int first, int end) {
  std::vector<std::string> numbers;
  for (int number = first; number < end; ++number) numbers.push_back(std::to_string(number));
  return HyperLogLog(item, 3000).add(std::vector<std::string_view>(numbers.begin(), numbers.end()));
}

TEST(HyperLogLog, EstimatesCloselyAndChangesAtomicallyInBothForms) {
  ScratchStore store;
  int added = 0;
  for (const int total : {10, 11, 1000, 50'000, 50'100}) {
    store.expect_atomic([&](Keyspace& keyspace) { add_numbers(item(keyspace, "k"), added, total); }, 10);
    added = total;
    store.run([&] {
      Item key = store.item("k");
      HyperLogLog sketch(key, 3000);
      EXPECT_EQ(sketch.is_dense(), total > 1000);
      EXPECT_NEAR(sketch.count().value(), total, total * 0.02);
      EXPECT_EQ(add_numbers(key, 0, total), HyperLogLog::Outcome::unchanged);
    });
  }
}

TEST(HyperLogLog, FindsEveryTruncationCorrupt) {
  ScratchStore store;
  store.run([&] { add_numbers(store.item("k"), 0, 40); });
  const std::string whole = store.get("k").value();
  for (size_t size = 16; size < whole.size(); ++size) {
    store.set("k", whole.substr(0, size));
    store.run([&] {
      Item key = store.item("k");
      Registers registers{};
      EXPECT_FALSE(HyperLogLog(key, 3000).merge_into(registers)) << size;
      EXPECT_FALSE(HyperLogLog(key, 3000).count()) << size;
      EXPECT_EQ(add_numbers(key, 0, 5000), HyperLogLog::Outcome::corrupt) << size;
    });
  }
}

}  // namespace
}  // namespace shmdis::test

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "partition/values/geo.h"
#include "partition/values/set_value.h"
#include "partition/values/sorted_set_algebra.h"
#include "partition/values/sorted_set_value.h"
#include "tests/support/random.h"
#include "tests/support/store.h"

namespace shmdis::test {
namespace {

using namespace partition;
using Listing = std::vector<std::pair<double, std::string>>;

Listing copy_of(std::span<const ScoredMember> views) {
  Listing elements;
  for (const ScoredMember& each : views) elements.emplace_back(each.score, each.member);
  return elements;
}

Listing contents(Item key) {
  const SortedSetValue set(key);
  return copy_of(set.elements({0, set.size()}));
}

void add_numbered(Item key, int count) {
  for (int index = 0; index < count; ++index) {
    SortedSetValue(key).add("m" + std::to_string(index), index >> 1, {});
  }
}

// Every width and scale of the packed form, with many ties.
double draw_score(Random& random) {
  if (random.percent(10)) return random.pick(std::array{HUGE_VAL, -HUGE_VAL, 0x1p53, -0x1p53, 5e-324, 1e-7, M_PI});
  if (random.percent(40)) return random.between(-3, 3);
  return static_cast<double>(static_cast<int64_t>(random.next()) >> random.below(64)) / std::pow(10, random.below(8));
}

class SortedSetModel {
 public:
  SortedSetModel(int names, int padded_percent) : names_(names), padded_percent_(padded_percent) {}

  const Listing& elements() const { return elements_; }

  void change(SortedSetValue& set) {
    using Kind = SortedSetValue::Outcome::Kind;
    const std::string member = draw_member();
    const int choice = random_.below(1000);
    if (choice < 780) {
      const double score = draw_score(random_);
      const std::optional<double> old = forget(member);
      EXPECT_EQ(set.add(member, score, {}).kind, !old ? Kind::added : *old == score ? Kind::same : Kind::changed);
      scores_[member] = score;
      elements_.emplace(place_of(member), score, member);
    } else if (choice < 990) {
      EXPECT_EQ(set.erase(member), forget(member).has_value());
    } else {
      const RankRange range = draw_range();
      set.erase(range);
      for (size_t index = 0; index < range.count; ++index) forget(std::string(elements_[range.first].second));
    }
  }

  void check(const SortedSetValue& set) {
    ASSERT_EQ(set.size(), elements_.size());
    const std::string member = draw_member();
    const auto ranked = set.rank(member);
    ASSERT_EQ(ranked.has_value(), scores_.contains(member));
    ASSERT_EQ(set.score(member), ranked ? std::optional(scores_[member]) : std::nullopt);
    ASSERT_TRUE(!ranked || elements_[ranked->rank] == std::pair(ranked->score, member));

    const double score = draw_score(random_);
    constexpr auto kScore = &Listing::value_type::first;
    ASSERT_EQ(set.count_below(score, false),
              std::ranges::lower_bound(elements_, score, {}, kScore) - elements_.begin());
    ASSERT_EQ(set.count_below(score, true), std::ranges::upper_bound(elements_, score, {}, kScore) - elements_.begin());

    const RankRange range = draw_range();
    const bool reversed = random_.percent(50);
    size_t seen = 0;
    set.for_each(range, reversed, [&](std::string_view each, double its_score) {
      const auto& expected = elements_[range.first + (reversed ? range.count - 1 - seen : seen)];
      EXPECT_TRUE(expected.first == its_score && expected.second == each);
      ++seen;
    });
    ASSERT_EQ(seen, range.count);
  }

 private:
  std::string draw_member() {
    const int id = random_.below(names_);
    const size_t padding_bytes = id % 100 < padded_percent_ ? id * 7 % 400 : id % 3;
    return id == 1 ? "" : std::to_string(id) + std::string(padding_bytes, '\xff');
  }
  RankRange draw_range() {
    const size_t first = random_.below(elements_.size() + 1);
    return {first, std::min<size_t>(random_.below(70), elements_.size() - first)};
  }
  Listing::iterator place_of(const std::string& member) {
    return std::ranges::lower_bound(elements_, std::pair(scores_.at(member), member));
  }
  std::optional<double> forget(const std::string& member) {
    if (!scores_.contains(member)) return std::nullopt;
    elements_.erase(place_of(member));
    return scores_.extract(member).mapped();
  }

  int names_;
  int padded_percent_;
  Random random_{3};
  std::map<std::string, double> scores_;
  Listing elements_;
};

TEST(SortedSet, FollowsAModelInEveryForm) {
  struct Case {
    int names;
    int padded_percent;
    bool becomes_large;
  };
  // The last grows enough to move into a heap of its own.
  for (const Case& each : {Case{3, 0, false}, {120, 0, false}, {20, 100, true}, {600, 0, true}, {9000, 100, true}}) {
    SCOPED_TRACE(each.names);
    ScratchStore store;
    SortedSetModel model(each.names, each.padded_percent);
    bool was_large = false;
    for (int step = 1; step <= 6000; ++step) {
      store.run([&] {
        Item key = store.item("z");
        SortedSetValue set(key);
        model.change(set);
        model.check(set);
        EXPECT_EQ(static_cast<bool>(key), set.size() != 0);
        was_large |= set.is_large();
      });
      ASSERT_FALSE(HasFailure()) << "at step " << step;
      if (step % 1000 != 0) continue;
      store.run([&] { EXPECT_EQ(contents(store.item("z")), model.elements()); });
      ASSERT_TRUE(store.audit());
    }
    EXPECT_EQ(was_large, each.becomes_large);
  }
}

TEST(SortedSet, CountsScansAndSamplesMembersOfEqualScore) {
  for (const size_t size : {50, 2000}) {
    ScratchStore store;
    store.run([&] {
      Item key = store.item("z");
      SortedSetValue set(key);
      const auto name = [](size_t index) { return std::to_string(10'000 + index); };
      for (size_t index = 0; index < size; ++index) set.add(name(index * 7 % size), 0, {});
      for (size_t index = 0; index < size; ++index) {
        ASSERT_EQ(set.count_below(name(index), false), index);
        ASSERT_EQ(set.count_below(name(index), true), index + 1);
      }
      std::set<std::string_view> seen;
      const auto note = [&](std::string_view member, double) { EXPECT_TRUE(seen.insert(member).second); };
      uint64_t cursor = 0;
      while ((cursor = set.scan(cursor, 10, note)) != 0) continue;
      EXPECT_EQ(seen.size(), size);
      for (const size_t count : {size_t{2}, size / 10, size - 1, size}) {
        seen.clear();
        set.sample(count, false, note);
        EXPECT_EQ(seen.size(), count);
      }
    });
  }
}

TEST(SortedSet, CombinesWithPlainSetsAndStoresOverAnOperand) {
  ScratchStore store;
  store.run([&] {
    add_numbered(store.item("z"), 4);
    Item plain = store.item("s");
    SetValue(plain).add_all(std::array<std::string_view, 3>{"m1", "m3", "7"});
    const auto operands = [&] { return std::vector<WeightedItem>{{store.item("z"), 2}, {plain, 10}}; };
    std::vector<WeightedItem> both = operands();
    EXPECT_EQ(copy_of(SortedSetAlgebra().subtract(both)), (Listing{{0, "m0"}, {1, "m2"}}));
    EXPECT_EQ(copy_of(SortedSetAlgebra().intersect(both, Aggregate::min)), (Listing{{0, "m1"}, {2, "m3"}}));
    EXPECT_EQ(SortedSetAlgebra::count_common(both, SIZE_MAX), 2);
    EXPECT_EQ(SortedSetAlgebra::count_common(both, 1), 1);
    SortedSetValue(plain).assign(SortedSetAlgebra().unite(both, Aggregate::sum));
    EXPECT_EQ(contents(plain), (Listing{{0, "m0"}, {2, "m2"}, {10, "7"}, {10, "m1"}, {12, "m3"}}));
  });
  EXPECT_TRUE(store.audit());
}

TEST(SortedSet, SurvivesADeathAtEveryStepOfEachWrite) {
  using Write = void (*)(Item&);
  static constexpr Write kWrites[] = {
      [](Item& key) { SortedSetValue(key).add("new", 2.5, {}); },
      [](Item& key) { SortedSetValue(key).add("new", 1e9, {.increment = true}); },
      [](Item& key) { SortedSetValue(key).add("new", -1, {}); },
      [](Item& key) { SortedSetValue(key).erase("new"); },
      [](Item& key) {
        SortedSetValue(key).erase(RankRange{2, 9});
      },
      [](Item& key) { SortedSetValue(key).add(std::string(300, 'x'), 1, {}); },
      [](Item& key) {
        SortedSetValue(key).assign(SortedSetValue(key).elements({1, SortedSetValue(key).size() - 1}));
      },
      [](Item& key) {
        SortedSetValue(key).erase(RankRange{0, SortedSetValue(key).size()});
      },
      [](Item& key) { SortedSetValue(key).add("first", 1, {}); },
  };
  const auto describe = [](Keyspace& keyspace) { return testing::PrintToString(contents(item(keyspace, "z"))); };
  for (const int size : {16, 150}) {
    ScratchStore store;
    store.run([&] { add_numbered(store.item("z"), size); });
    for (const Write& write : kWrites) {
      SCOPED_TRACE(testing::Message() << "write " << &write - kWrites << " on " << size);
      const auto operation = [&](Keyspace& keyspace) {
        Item key = item(keyspace, "z");
        write(key);
      };
      ASSERT_NO_FATAL_FAILURE(store.expect_atomic(operation, describe, 100));
    }
  }
}

TEST(Geo, EncodesAndMeasuresKnownPlaces) {
  const GeoPoint london{-0.1276, 51.5072};
  const GeoPoint paris{2.3522, 48.8566};
  EXPECT_TRUE(london.geohash().starts_with("gcpvj0"));
  EXPECT_LT(GeoPoint::from_score(london.score()).meters_to(london), 0.5);
  EXPECT_NEAR(london.meters_to(paris), 343'600, 300);
  EXPECT_FALSE((GeoPoint{0, 86}.is_valid()));
}

TEST(Geo, SearchFindsWhatMeasuringEveryMemberDoes) {
  Random random(5);
  const auto draw = [&] { return GeoPoint{random.between(-17'999, 17'999) / 1e2, random.between(-6000, 6000) / 1e2}; };
  ScratchStore store;
  store.run([&] {
    Item key = store.item("places");
    SortedSetValue set(key);
    for (int index = 0; index < 3000; ++index) set.add(std::to_string(index), draw().score(), {});
    size_t total = 0;
    for (int round = 0; round < 200; ++round) {
      const GeoArea area{.center = draw(), .radius = std::exp2(random.between(6, 11)), .unit_meters = 1000};
      size_t inside = 0;
      set.for_each([&](std::string_view, double score) {
        inside += area.center.meters_to(GeoPoint::from_score(score)) <= area.radius * 1000 ? 1 : 0;
      });
      ASSERT_EQ(area.search(set, SIZE_MAX).size(), inside);
      ASSERT_EQ(area.search(set, 2).size(), std::min<size_t>(inside, 2));
      total += inside;
    }
    EXPECT_GT(total, 1000);
  });
}

}  // namespace
}  // namespace shmdis::test

// Sets, in each of their forms.
#include <map>
#include <set>

#include "partition/values/set_algebra.h"
#include "partition/values/set_value.h"
#include "tests/partition/elements.h"

namespace shmdis::test::elements {
namespace {

using partition::SetValue;

Names sorted(Names names) {
  std::sort(names.begin(), names.end());
  return names;
}

void fill_set(ScratchStore& store, std::string_view key, const Names& members) {
  store.run([&] {
    Item item = store.item(key);
    members.empty() ? item.remove() : SetValue(item).assign(views(members));
  });
}

TEST(Set, MatchesAModel) {
  struct SetWorkload {
    int names;
    int text_percent;
    std::string_view last_form;
  };
  for (const SetWorkload workload : {SetWorkload{4, 30, "listpack"},
                                     {500, 0, "intset"},
                                     {120, 2, "listpack"},
                                     {400, 1, "hashtable"},
                                     {4000, 0, "hashtable"}}) {
    SCOPED_TRACE(workload.names);
    ScratchStore store;
    Random random(workload.names);
    Names names;
    while (std::ssize(names) < workload.names) {
      names.push_back((random.percent(workload.text_percent) ? "+" : "") + random_integer(random));
    }
    names[0] = workload.text_percent > 0 ? "text" : "0";
    std::set<std::string> model;
    std::set<std::string_view> forms;
    for (int round = 0; round < 60; ++round) {
      store.run([&] {
        Item item = store.item("k");
        SetValue set(item);
        for (int step = 0; step < 10 + workload.names / 10; ++step) {
          const std::string& name = names[random.below(names.size())];
          ASSERT_EQ(set.contains(name), model.contains(name));
          if (round % 20 > 14 && random.percent(50)) {
            const size_t count = random.between(1, 12);
            const size_t left = model.size() - std::min(count, model.size());
            set.pop(count, [&](std::string_view member) { model.erase(std::string(member)); });
            ASSERT_EQ(model.size(), left);
          } else if (random.percent(20)) {
            ASSERT_EQ(set.erase(name), model.erase(name) == 1);
          } else {
            ASSERT_EQ(set.add(name), model.insert(name).second);
          }
          store.transaction().settle();
          forms.insert(encoding(item));
        }
        const Names members = names_in(set);
        ASSERT_EQ(static_cast<bool>(item), !model.empty());
        ASSERT_EQ(sorted(members), Names(model.begin(), model.end()));
        const auto rising = [](const std::string& one, const std::string& other) {
          return parse_integer(one) < parse_integer(other);
        };
        ASSERT_TRUE(!set.integers() || std::is_sorted(members.begin(), members.end(), rising));
      });
      ASSERT_FALSE(HasFailure()) << "round " << round;
      ASSERT_TRUE(store.audit());
    }
    EXPECT_TRUE(forms.contains(workload.last_form));
    EXPECT_EQ(forms.contains("hashtable"), workload.last_form == "hashtable");
  }
}

TEST(Set, KeepsItsDeadlineThroughEveryForm) {
  ScratchStore store;
  store.run([&] {
    Item item = store.item("k");
    SetValue(item).add("1");
    item.set_deadline(kSoonMs);
    for (const auto& [member, form] : {std::pair<std::string, std::string>{"5000000000", "intset"},
                                       {"a", "listpack"},
                                       {std::string(65, 'b'), "hashtable"}}) {
      SetValue(item).add(member);
      EXPECT_EQ(encoding(item), form);
      EXPECT_EQ(item.deadline_ms(), kSoonMs);
    }
    SetValue(item).assign(views(numbered("m", 200)));
    EXPECT_EQ(item.deadline_ms(), kNoDeadline);
  });
  EXPECT_TRUE(store.audit());
}

TEST(Set, SamplesFairly) {
  for (const Names& members : {numbered("", 20), numbered("m", 20), numbered("m", 200)}) {
    ScratchStore store;
    fill_set(store, "k", members);
    for (const size_t count : {1, 2, 10, 19, 50}) {
      std::map<std::string, int> times;
      const size_t taken = std::min(count, members.size());
      store.run([&] {
        Item item = store.item("k");
        for (size_t total = 0; total < 200 * members.size(); total += taken) {
          std::set<std::string> chosen;
          SetValue(item).sample(count, [&](const Element& member) { EXPECT_TRUE(chosen.emplace(member.name).second); });
          ASSERT_EQ(chosen.size(), taken);
          for (const std::string& member : chosen) ++times[member];
        }
      });
      ASSERT_EQ(times.size(), members.size());
      for (const auto& [member, seen] : times) EXPECT_NEAR(seen, 200, 100) << member;  // seven standard deviations
    }
  }
}

TEST(Set, AScanMeetsEveryMemberThatStaysWhileTheSetGrowsMovesAndShrinks) {
  ScratchStore store;
  const Names staying = numbered("s", 500);
  const Names passing = numbered("a-member-that-comes-and-goes-", 10000);
  fill_set(store, "k", staying);
  Names seen;
  uint64_t cursor = 0;
  size_t step = 0;
  do {
    store.run([&] {
      Item item = store.item("k");
      SetValue set(item);
      cursor = set.scan(cursor, 20, [&](const Element& member) {
        if (member.name.starts_with('s')) seen.emplace_back(member.name);
      });
      for (const size_t end = std::min(step + 1000, 2 * passing.size()); step < end; ++step) {
        step < passing.size() ? set.add(passing[step]) : set.erase(passing[step - passing.size()]);
      }
    });
  } while (cursor != 0);
  EXPECT_EQ(step, 2 * passing.size());
  EXPECT_EQ(sorted(seen), sorted(staying));
  EXPECT_TRUE(store.audit());
}

TEST(Set, AlgebraMatchesAModel) {
  ScratchStore store;
  const std::vector<Names> contents = {{},
                                       numbered("", 30, 2),
                                       numbered("", 300, 3),
                                       numbered("", 900),
                                       {"6", "m6", "", "0"},
                                       {"0", "12", "m0"},
                                       numbered("m", 200, 3)};
  const Names keys = numbered("k", std::ssize(contents));
  for (size_t index = 0; index < keys.size(); ++index) fill_set(store, keys[index], contents[index]);
  Random random(1);
  for (int round = 0; round < 200; ++round) {
    store.run([&] {
      std::vector<Item> sets;
      std::map<std::string, size_t> times;
      const int first = random.below(keys.size());
      const bool small_others = random.percent(20);
      for (int index = first, left = random.between(1, random.percent(70) ? 3 : 10); left > 0; --left) {
        sets.push_back(store.item(keys[index]));
        for (const std::string& member : contents[index]) ++times[member];
        index = small_others ? random.between(4, 5) : random.below(keys.size());
      }
      const auto members_where = [&](const Names& candidates, size_t least, size_t most) {
        Names members;
        std::copy_if(candidates.begin(), candidates.end(), std::back_inserter(members),
                     [&](const std::string& member) { return times[member] >= least && times[member] <= most; });
        return sorted(members);
      };
      const auto result_of = [&](auto operation) {
        Names members;
        std::vector<Item> operands = sets;
        operation(operands, [&](std::string_view member) { members.emplace_back(member); });
        return sorted(members);
      };
      Names all;
      for (const auto& [member, count] : times) all.push_back(member);
      const Names common = members_where(all, sets.size(), sets.size());
      EXPECT_EQ(result_of(partition::unite), all);
      EXPECT_EQ(result_of(partition::intersect), common);
      EXPECT_EQ(result_of(partition::subtract), members_where(contents[first], 1, 1));
      for (const size_t most : {size_t{1}, size_t{150}, SIZE_MAX})
        EXPECT_EQ(partition::count_common(sets, most), std::min(most, common.size()));
    });
  }
}

TEST(Set, EveryWriteIsAtomic) {
  constexpr ElementWrite kWrites[] = {
      {"add", [](Item& key) { SetValue(key).add("-1"); }},
      {"widen", [](Item& key) { SetValue(key).add("5000000000"); }},
      {"erase", [](Item& key) { SetValue(key).erase("-1"); }},
      {"add text", [](Item& key) { SetValue(key).add("text"); }},
      kCopy,
      {"pop all", [](Item& key) { SetValue(key).pop(SIZE_MAX, [](std::string_view) {}); }},
      {"create",
       [](Item& key) {
         SetValue(key).add_all(views({"3", "1", "2"}));
       }},
      {"replace",
       [](Item& key) {
         SetValue(key).assign(views({"a", std::string(70, 'b')}));
       }},
  };
  for (const Names& members : {numbered("", 10), numbered("", 511), numbered("m", 10), numbered("m", 560)}) {
    ScratchStore store;
    fill_set(store, "k", members);
    for (const ElementWrite& write : kWrites) expect_atomic(store, write, members.size() > 10 ? 50 : 200);
  }
}

}  // namespace
}  // namespace shmdis::test::elements

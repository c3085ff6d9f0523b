// Hashes and sets, in each of their forms.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <map>
#include <set>

#include "partition/reclaim.h"
#include "partition/values/hash_value.h"
#include "partition/values/set_algebra.h"
#include "partition/values/set_value.h"
#include "tests/support/random.h"
#include "tests/support/store.h"

namespace shmdis::test {
namespace {

using partition::Element;
using partition::Elements;
using partition::HashValue;
using partition::Item;
using partition::Keyspace;
using partition::kNoDeadline;
using partition::SetValue;
using Names = std::vector<std::string>;
using Fields = std::map<std::string, std::pair<std::string, int64_t>>;

constexpr int64_t kSoonMs = ScratchStore::kStartMs + 10;

std::string_view encoding(const Item& item) {
  return item ? partition::value_type(item.type()).encoding(item) : "none";
}

Names names_in(const Elements& elements) {
  Names names;
  elements.for_each([&](const Element& element) { names.emplace_back(element.name); });
  return names;
}

Fields fields_in(const Elements& elements) {
  Fields fields;
  elements.for_each([&](const Element& element) {
    fields[std::string(element.name)] = {std::string(element.value), element.deadline_ms};
  });
  return fields;
}

Names sorted(Names names) {
  std::sort(names.begin(), names.end());
  return names;
}

Names numbered(std::string_view prefix, int count, int step = 1) {
  Names names;
  for (int index = 0; index < count; ++index) names.push_back(fmt::format("{}{}", prefix, index * step));
  return names;
}

std::vector<std::string_view> views(const Names& names) { return {names.begin(), names.end()}; }

void fill_set(ScratchStore& store, std::string_view key, const Names& members) {
  store.run([&] {
    Item item = store.item(key);
    members.empty() ? item.remove() : SetValue(item).assign(views(members));
  });
}

// Every third field gets the deadline.
void fill_hash(ScratchStore& store, int count, size_t value_bytes, int64_t deadline_ms = kNoDeadline) {
  store.run([&] {
    Item item = store.item("k");
    for (int index = 0; index < count; ++index) {
      HashValue(item).set(
          {fmt::format("f{}", index), std::string(value_bytes, 'v'), index % 3 == 0 ? deadline_ms : kNoDeadline});
    }
  });
}

std::string random_integer(Random& random) {
  return std::to_string(static_cast<int64_t>(random.next()) >> random.below(64));
}

struct Workload {
  int names;
  int longest_bytes;
  std::string_view last_form;  // which the run must reach
};

TEST(Hash, MatchesAModel) {
  for (const Workload workload : {Workload{3, 64, "listpackex"},
                                  {40, 64, "listpackex"},
                                  {500, 64, "listpackex"},
                                  {40, 20000, "hashtable"},
                                  {6000, 64, "hashtable"}}) {
    SCOPED_TRACE(workload.names);
    ScratchStore store;
    Random random(workload.names);
    Fields model;
    Names order;
    std::set<std::string_view> forms;
    for (int round = 0; round < 60; ++round) {
      store.advance_clock(random.below(20));
      std::erase_if(model, [&](const auto& field) { return field.second.second < store.now_ms(); });
      const int erase_percent = round % 30 < 22 ? 10 : 95;
      store.run([&] {
        Item item = store.item("k");
        HashValue hash(item);
        std::erase_if(order, [&](const std::string& name) { return !model.contains(name); });
        for (int step = 0; step < 20 + workload.names / 8; ++step) {
          const int number = random.below(workload.names);
          const std::string name = number == 0 ? "" : fmt::format("{:0{}}", number, number % 64 + 1);
          const std::optional<Element> found = hash.find(name);
          ASSERT_EQ(found.has_value(), model.contains(name));
          const int64_t deadline_ms = random.percent(25) ? store.now_ms() + random.below(300) : kNoDeadline;
          if (random.percent(erase_percent)) {
            ASSERT_EQ(hash.erase(name), model.erase(name) == 1);
            if (!item || !item.has_body()) std::erase(order, name);
          } else if (found && random.percent(40)) {
            ASSERT_EQ(found->value, model[name].first);
            hash.set({name, found->value, model[name].second = deadline_ms});
          } else {
            const std::string value =
                random.percent(40)
                    ? random_integer(random)
                    : std::string(random.percent(50) ? 32 : random.below(workload.longest_bytes + 1), 'a' + step % 26);
            ASSERT_EQ(hash.set({name, value, deadline_ms}), !found);
            model[name] = {value, deadline_ms};
            if (!found && !item.has_body()) order.push_back(name);
          }
          store.transaction().settle();
          forms.insert(encoding(item));
        }
        ASSERT_EQ(static_cast<bool>(item), !model.empty());
        ASSERT_EQ(hash.size(), model.size());
        if (round % 4 == 0) {
          ASSERT_TRUE(fields_in(hash) == model);
        }
        if (item && item.has_body()) order.clear();
        ASSERT_TRUE((item && item.has_body()) || names_in(hash) == order);
      });
      ASSERT_FALSE(HasFailure()) << "round " << round;
      ASSERT_TRUE(store.audit());
    }
    EXPECT_TRUE(forms.contains(workload.last_form));
    EXPECT_EQ(forms.contains("hashtable"), workload.last_form == "hashtable");
  }
}

TEST(Hash, SetsManyFieldsInOrderAndTheLastValueWins) {
  ScratchStore store;
  store.run([&] {
    Item item = store.item("k");
    HashValue hash(item);
    EXPECT_EQ(hash.set_all(views({"b", "1", "a", "2", "b", "-0", "c", "007"})), 3U);
    EXPECT_FALSE(hash.add({"a", "other"}));
    EXPECT_EQ(names_in(hash), (Names{"b", "a", "c"}));
    EXPECT_EQ(fields_in(hash),
              (Fields{{"a", {"2", kNoDeadline}}, {"b", {"-0", kNoDeadline}}, {"c", {"007", kNoDeadline}}}));
  });
}

TEST(Hash, ExpiresFieldsInSmallStepsWithNobodyReading) {
  for (const int count : {1, 300, 6000}) {
    ScratchStore store(1);
    fill_hash(store, count, 8, kSoonMs);
    const partition::Partition& partition = *store.database().partitions;
    store.advance_clock(11);
    int steps = 0;
    for (; partition::has_due_keys(partition, store.keyspace()); ++steps)
      partition::sweep_step(store.keyspace(), store.database(), partition);
    EXPECT_EQ(partition.expired_parts, (count + 2) / 3U);
    EXPECT_EQ(steps > 20, count == 6000);
    EXPECT_EQ(partition.data.table.size(), count > 1 ? 1U : 0U);
    EXPECT_EQ(partition.data.part_deadline_keys, 0U);
    EXPECT_TRUE(store.audit());
  }
}

TEST(Hash, ADeadlineThatWasPutOffPassesUnseen) {
  ScratchStore store(1);
  fill_hash(store, 600, 8, kSoonMs);
  fill_hash(store, 600, 8, kSoonMs + 1000);
  const uint64_t changes = store.database().partitions->changes;
  store.advance_clock(11);
  store.run([&] { EXPECT_EQ(store.item("k").entry().part_deadline_ms(), kSoonMs + 1000); });
  EXPECT_EQ(store.database().partitions->changes, changes);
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

// Reads without expiring anything.
std::string describe_elements(Keyspace& keyspace) {
  std::string text = describe_keys(keyspace);
  for (const std::string_view name : {"k", "copy"}) {
    const partition::Key key = keyspace.key(name);
    const partition::Database& database = keyspace.database(0);
    const partition::Partition& partition = database.route(key);
    keyspace.lock(partition);
    Item item(keyspace, database, partition, partition.data, key, keyspace.search(partition.data, key));
    uint64_t sum = 0;
    HashValue(item).for_each([&](const Element& element) {
      sum += shm::hash_bytes(element.name, shm::hash_bytes(element.value, element.deadline_ms));
    });
    text += std::to_string(sum);
  }
  return text;
}

struct ElementWrite {
  std::string_view name;
  void (*apply)(Item& item);
};

void expect_atomic(ScratchStore& store, const ElementWrite& write, uint64_t most_kills = 60) {
  SCOPED_TRACE(write.name);
  store.expect_atomic(
      [&](Keyspace& keyspace) {
        Item key = item(keyspace, "k");
        write.apply(key);
      },
      &describe_elements, most_kills);
}

constexpr ElementWrite kCopy = {"copy", [](Item& key) { item(key.keyspace(), "copy").copy_from(key); }};
constexpr ElementWrite kEraseAll = {"erase all", [](Item& key) {
                                      for (const std::string& name : names_in(HashValue(key)))
                                        HashValue(key).erase(name);
                                    }};

TEST(Hash, EveryWriteIsAtomic) {
  constexpr ElementWrite kWrites[] = {
      {"add",
       [](Item& key) {
         HashValue(key).set({"new", "value"});
       }},
      {"overwrite",
       [](Item& key) {
         HashValue(key).set({"new", "VALUE"});
       }},
      {"shorten",
       [](Item& key) {
         HashValue(key).set({"f1", "-300"});
       }},
      {"lengthen",
       [](Item& key) {
         HashValue(key).set({"f1", std::string(64, 'w')});
       }},
      {"give a deadline",
       [](Item& key) {
         HashValue(key).set({"new", "value", kSoonMs});
       }},
      {"bring it forward",
       [](Item& key) {
         HashValue(key).set({"new", "value", kSoonMs - 1});
       }},
      {"take it away",
       [](Item& key) {
         HashValue(key).set({"new", "value"});
       }},
      {"erase", [](Item& key) { HashValue(key).erase("f1"); }},
      {"erase, then fill the gap",
       [](Item& key) {
         HashValue(key).erase("new");
         key.keyspace().transaction().settle();
         HashValue(key).set({"NEW", "other"});
       }},
      kCopy,
      {"add a long value",
       [](Item& key) {
         HashValue(key).set({"long", std::string(200, 'x')});
       }},
      kEraseAll,
      {"create",
       [](Item& key) {
         HashValue(key).set_all(views({"a", "1", "b", "2"}));
       }},
  };
  // Missing, packed in its entry, packed in an extent, and a table.
  for (const int count : {0, 10, 300, 600}) {
    ScratchStore store;
    fill_hash(store, count, 60);
    for (const ElementWrite& write : kWrites) expect_atomic(store, write, count > 10 ? 50 : 200);
  }
}

TEST(Hash, ExpiryIsAtomic) {
  for (const int count : {1, 30, 600}) {
    ScratchStore store;
    fill_hash(store, count, 8, kSoonMs);
    store.advance_clock(11);
    expect_atomic(store, {"look", [](Item&) {}});
  }
}

TEST(Hash, MovingToAHeapOfItsOwnIsAtomic) {
  ScratchStore store;
  fill_hash(store, 40, 6000, kSoonMs);
  expect_atomic(store, {"grow", [](Item& key) {
                          for (const std::string& name : numbered("g", 8))
                            HashValue(key).set({name, std::string(6000, 'g')});
                        }});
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
}  // namespace shmdis::test

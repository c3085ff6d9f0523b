// Hashes, in each of their forms.
#include <map>
#include <set>

#include "partition/reclaim.h"
#include "tests/partition/elements.h"

namespace shmdis::test::elements {
namespace {

using Fields = std::map<std::string, std::pair<std::string, int64_t>>;

Fields fields_in(const Elements& elements) {
  Fields fields;
  elements.for_each([&](const Element& element) {
    fields[std::string(element.name)] = {std::string(element.value), element.deadline_ms};
  });
  return fields;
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

}  // namespace
}  // namespace shmdis::test::elements

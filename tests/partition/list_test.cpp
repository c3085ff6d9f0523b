#include <deque>

#include "partition/values/list_value.h"
#include "tests/support/random.h"
#include "tests/support/store.h"

namespace shmdis::test {
namespace {

using partition::End;
using partition::Item;
using partition::Keyspace;
using partition::ListValue;
using Model = std::deque<std::string>;

Model contents(const ListValue& list) {
  Model found;
  list.for_each([&](std::string_view text) { found.emplace_back(text); });
  return found;
}

std::string describe_list(Keyspace& keyspace) {
  Item key = item(keyspace, "list");
  std::string text;
  ListValue(key).for_each([&](std::string_view element) { text.append(element).push_back(','); });
  return text;
}

// Every kind of element, at sizes near the bounds between them, and with many repeats.
std::string draw_element(Random& random, int long_percent) {
  if (random.percent(long_percent)) {
    return std::string(random.pick(std::array{109, 110, 255, 256, 1500, 2047, 2048, 20000}), 'x');
  }
  if (random.percent(30)) return std::to_string(static_cast<int64_t>(random.next()) >> random.below(64));
  return random.percent(50) ? std::to_string(random.between(-2, 3)) : std::string(random.below(5) * 12, 'a');
}

void change_both(Random& random, int long_percent, size_t most_size, ListValue& list, Model& model) {
  const End end = random.percent(50) ? End::front : End::back;
  const std::string text = draw_element(random, long_percent);
  const int choice = model.empty() ? 0 : random.below(100);
  const size_t index = random.below(model.size() + (model.empty() ? 1 : 0));
  if (choice < 30) {
    std::vector<std::string> texts(random.percent(80) ? 1 : random.below(most_size / 10) + 1);
    for (std::string& each : texts) {
      each = draw_element(random, long_percent);
      model.insert(end == End::front ? model.begin() : model.end(), each);
    }
    list.push(end, std::vector<std::string_view>(texts.begin(), texts.end()));
  } else if (choice < 55) {
    const size_t count = model.size() > most_size || random.percent(2) ? index + 1 : 1;
    const auto check = [&](std::string_view got) { EXPECT_EQ(got, end == End::front ? model.front() : model.back()); };
    count == 1 && choice % 2 == 0 ? list.pop(end, check) : list.drop(end, count);
    model.erase(end == End::front ? model.begin() : model.end() - count,
                end == End::front ? model.begin() + count : model.end());
  } else if (choice < 70) {
    list.set(index, text);
    model[index] = text;
  } else if (choice < 90) {
    list.insert(index + choice % 2, text);
    model.insert(model.begin() + index + choice % 2, text);
  } else {
    const std::string unwanted = random.percent(80) ? model[index] : text;
    const size_t most = random.percent(20) ? SIZE_MAX : random.between(1, 4);
    size_t removed = 0;
    if (end == End::back) std::ranges::reverse(model);
    std::erase_if(model, [&](const std::string& each) { return each == unwanted && removed < most && ++removed; });
    if (end == End::back) std::ranges::reverse(model);
    EXPECT_EQ(list.remove(end, unwanted, most), removed);
  }
}

TEST(List, FollowsAModelInBothForms) {
  ScratchStore store;
  Random random(1);
  std::array<int, 2> forms_seen{};
  for (const auto& shape : {std::pair{12, 10}, {60, 0}, {400, 30}, {3000, 1}, {3000, 0}}) {
    const int most_size = shape.first;
    const int long_percent = shape.second;
    Model model;
    for (int step = 0; step < 3000 && !HasFailure(); ++step) {
      store.run([&] {
        Item key = store.item("list");
        ListValue list(key);
        change_both(random, long_percent, most_size, list, model);
        ASSERT_EQ(list.size(), model.size());
        ASSERT_EQ(static_cast<bool>(key), !model.empty());
        if (!key) return;
        ++forms_seen[key.has_body() ? 1 : 0];
        size_t index = random.below(model.size());
        list.for_each(End::back, model.size() - 1 - index, std::min<size_t>(index + 1, 20),
                      [&](std::string_view text) { ASSERT_EQ(text, model[index--]); });
        if (step % 50 != 0) return;
        ASSERT_TRUE(contents(list) == model);
        Item copy = store.item("copy");
        copy.copy_from(key);
        ASSERT_TRUE(contents(ListValue(copy)) == model);
      });
      if (step % 100 != 0) continue;
      EXPECT_TRUE(store.audit());
    }
    store.remove("list");
  }
  EXPECT_GT(std::ranges::min(forms_seen), 1000);
}

TEST(List, SparseNodesAreJoinedAndADrainedListIsPackedAgain) {
  ScratchStore store;
  store.run([&] {
    Item key = store.item("list");
    ListValue list(key);
    for (int index = 0; index < 5000; ++index) list.push(End::back, std::string(32, index % 20 == 0 ? 'k' : 'x'));
    const size_t full_bytes = key.memory_bytes();
    EXPECT_LT(full_bytes, 5000 * 35);
    EXPECT_EQ(list.remove(End::front, std::string(32, 'x'), SIZE_MAX), 4750);
    EXPECT_LT(key.memory_bytes(), full_bytes / 5);
    list.drop(End::front, 249);
    EXPECT_FALSE(key.has_body());
  });
  EXPECT_TRUE(store.audit());
}

TEST(List, EveryKindOfWriteSurvivesADeathAtAnyStep) {
  const std::string medium(900, 'm');
  const std::string external(20000, 'e');
  const std::function<void(ListValue&)> writes[] = {
      [&](ListValue& list) { list.push(End::front, "first"); },
      [&](ListValue& list) { list.push(End::back, "12345"); },
      [&](ListValue& list) { list.insert(list.size() / 2, "inside"); },
      [&](ListValue& list) { list.set(list.size() / 3, "set"); },
      [&](ListValue& list) { list.remove(End::back, "inside", 1); },
      [&](ListValue& list) { list.pop(End::back, [](std::string_view) {}); },
      [&](ListValue& list) {
        list.drop(End::front, 1);
        list.push(End::front, "over what was dropped");
      },
      [&](ListValue& list) { list.push(End::front, std::vector<std::string_view>(6, medium)); },
      [&](ListValue& list) { list.insert(list.size() / 2, medium); },
      [&](ListValue& list) { list.set(list.size() / 2, external); },
      [&](ListValue& list) { list.remove(End::front, medium, SIZE_MAX); },
      [&](ListValue& list) { list.drop(End::front, list.size() - 1); },
      [&](ListValue& list) { list.drop(End::back, 1); },
  };
  // The largest is just small enough to be in its partition's heap, and moves to its own.
  for (const int size : {4, 300, 7300}) {
    ScratchStore store;
    store.run([&] {
      Item key = store.item("list");
      for (int index = 0; index < size; ++index) ListValue(key).push(End::back, std::string(32, 'a' + index % 26));
    });
    for (const auto& write : writes) {
      SCOPED_TRACE(testing::Message() << "size " << size << ", write " << &write - writes);
      const auto operation = [&](Keyspace& keyspace) {
        Item key = item(keyspace, "list");
        ListValue list(key);
        write(list);
      };
      store.expect_atomic(operation, &describe_list, size < 1000 ? 200 : 20);
    }
  }
}

}  // namespace
}  // namespace shmdis::test

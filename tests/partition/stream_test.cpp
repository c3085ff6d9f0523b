#include <fmt/core.h>

#include <map>

#include "partition/values/stream_editor.h"
#include "tests/support/random.h"
#include "tests/support/store.h"

namespace shmdis::test {
namespace {

using partition::Item;
using partition::Keyspace;
using partition::kGreatestId;
using partition::kLeastId;
using partition::References;
using partition::StreamEditor;
using partition::StreamEntry;
using partition::StreamId;
using partition::StreamValue;
namespace stream = partition::stream;
using EntryFields = std::vector<std::string>;
using Entries = std::vector<std::pair<StreamId, EntryFields>>;

constexpr StreamEditor::NodeLimits kUsualNodes{4096, 100};

struct Delivery {
  std::string consumer;
  int64_t time_ms;

  bool operator==(const Delivery&) const = default;
};

// A stream whose one group has read everything.
struct StreamModel {
  std::map<StreamId, EntryFields> entries;
  std::map<StreamId, Delivery> pending;
};

EntryFields fields_of(const StreamEntry& entry) {
  EntryFields fields;
  entry.for_each_field([&](std::string_view name, std::string_view value) {
    fields.emplace_back(name);
    fields.emplace_back(value);
  });
  return fields;
}

Entries range_of(const StreamValue& value, const StreamId& least, const StreamId& greatest, bool reversed) {
  Entries found;
  const auto visit = [&](const StreamEntry& entry) {
    found.emplace_back(entry.id, fields_of(entry));
    return true;
  };
  reversed ? value.for_each_reversed(least, greatest, visit) : value.for_each(least, greatest, visit);
  if (reversed) std::ranges::reverse(found);
  return found;
}

void append(StreamEditor& editor, const StreamId& id, const EntryFields& fields,
            const StreamEditor::NodeLimits& limits) {
  editor.append(id, std::vector<std::string_view>(fields.begin(), fields.end()), limits);
}

// An empty name releases the entry.
void deliver(const StreamEditor& editor, const StreamId& id, std::string_view name, int64_t time_ms) {
  const stream::Group& group = *editor.group("group");
  const stream::Consumer* consumer = group.consumers.find(editor.base(), name);
  if (consumer == nullptr && !name.empty()) consumer = &editor.edit(group).add_consumer(name, time_ms);
  editor.edit(group).deliver(id, group.pending.find(editor.base(), id), consumer, time_ms, 1);
}

void create_with_group(Item& key) {
  StreamEditor::create(key, {100, 3});
  StreamEditor(key).add_group("group", {kGreatestId, 0});
}

// An id near those that the stream has, and often one of them.
StreamId draw_id(Random& random, const StreamModel& model) {
  if (model.entries.empty()) return {1, 1};
  const uint64_t first_ms = model.entries.begin()->first.ms;
  const StreamId id{first_ms + random.below(model.entries.rbegin()->first.ms - first_ms + 1), random.next() % 3};
  return random.percent(80) && id <= model.entries.rbegin()->first ? model.entries.lower_bound(id)->first : id;
}

void add_to_both(Random& random, const StreamEditor::NodeLimits& limits, StreamEditor& editor, StreamModel& model) {
  StreamId id = editor.last_id();
  id.sequence += random.percent(95) ? 1 : 1U << 21;
  if (random.percent(40)) id = {id.ms + random.between(1, 200), random.next() % 3};
  EntryFields fields{"name", std::string(random.percent(99) ? random.below(40) : random.below(20'000), 'v')};
  if (random.percent(30)) fields[1] = std::to_string(static_cast<int64_t>(random.next()) >> random.below(64));
  if (random.percent(15)) fields.insert(fields.end(), {std::string(random.below(3) * 64, 'n'), "more"});
  append(editor, id, fields, limits);
  model.entries[id] = fields;
}

void erase_from_both(const StreamId& id, References references, StreamEditor& editor, StreamModel& model) {
  if (references == References::remove) model.pending.erase(id);
  auto expected = StreamEditor::Erasure::still_needed;
  if (references != References::respect || !model.pending.contains(id)) {
    expected = model.entries.erase(id) != 0 ? StreamEditor::Erasure::erased : StreamEditor::Erasure::missing;
  }
  EXPECT_EQ(editor.erase(id, references), expected);
}

void trim_both(const partition::StreamTrim& trim, StreamEditor& editor, StreamModel& model) {
  const size_t removed = editor.trim(trim);
  size_t expected = 0;
  while (model.entries.size() > trim.kept_size && (!trim.whole_nodes || expected < removed) &&
         model.entries.begin()->first < trim.least_kept_id.value_or(kGreatestId)) {
    if (trim.references == References::remove) model.pending.erase(model.entries.begin()->first);
    model.entries.erase(model.entries.begin());
    ++expected;
  }
  EXPECT_EQ(removed, expected);
}

void change_both(Random& random, const StreamEditor::NodeLimits& limits, size_t most_size, StreamEditor& editor,
                 StreamModel& model) {
  const StreamId id = draw_id(random, model);
  const auto references = static_cast<References>(random.below(3));
  const stream::Group& group = *editor.group("group");
  const std::string name = random.pick(std::array{"", "a", "consumer-1", "consumer-2"});
  const int choice = random.below(100);
  if (choice < 35) {
    for (int count = random.between(1, 4); count > 0; --count) add_to_both(random, limits, editor, model);
  } else if (choice < 50) {
    erase_from_both(id, references, editor, model);
  } else if (choice < 55) {
    const References trimmed = references == References::respect ? References::keep : references;
    trim_both({most_size, std::nullopt, random.percent(50), 0, trimmed}, editor, model);
  } else if (choice < 56 && model.entries.size() >= most_size) {
    trim_both({0, id, random.percent(50)}, editor, model);
  } else if (choice < 60) {
    // Back to the last entry, behind any that were deleted after it.
    editor.set_history(model.entries.empty() ? editor.last_id() : model.entries.rbegin()->first, 0, kLeastId);
  } else if (choice < 90) {
    model.pending[id] = {name, name.empty() ? 0 : random.below(50)};
    deliver(editor, id, name, model.pending[id].time_ms);
  } else if (choice < 99) {
    EXPECT_EQ(editor.edit(group).forget(id), model.pending.erase(id) != 0);
  } else if (const stream::Consumer* consumer = group.consumers.find(editor.base(), name)) {
    editor.edit(group).remove_consumer(*consumer);
    std::erase_if(model.pending, [&](const auto& each) { return each.second.consumer == name; });
  }
}

void expect_same(const StreamValue& value, const StreamModel& model) {
  EXPECT_TRUE(range_of(value, kLeastId, kGreatestId, false) == Entries(model.entries.begin(), model.entries.end()));
  std::map<StreamId, Delivery> pending;
  value.group("group")->pending.for_each(value.base(), [&](const stream::Pending& each) {
    pending[each.id] = {std::string(each.consumer_name(value.base())), each.delivery.time_ms};
  });
  EXPECT_TRUE(pending == model.pending);
}

TEST(Stream, FollowsAModel) {
  ScratchStore store;
  Random random(1);
  using Shape = std::pair<size_t, StreamEditor::NodeLimits>;
  for (const Shape& shape : {Shape{6, {0, 2}}, {300, {200, 0}}, {1500, kUsualNodes}, {1500, {0, 0}}}) {
    StreamModel model;
    store.run([&] {
      Item key = store.item("stream");
      create_with_group(key);
      // In the second half the ids are too large for the index to tell them apart without looking.
      StreamEditor(key).set_history({shape.first < 1000 ? 0 : uint64_t{1} << 60, 0}, 0, kLeastId);
    });
    for (int step = 0; step < 3000 && !HasFailure(); ++step) {
      store.run([&] {
        Item key = store.item("stream");
        StreamEditor editor(key);
        change_both(random, shape.second, shape.first, editor, model);
        ASSERT_EQ(editor.size(), model.entries.size());
        const StreamId least = draw_id(random, model);
        const StreamId greatest{least.ms + random.below(500), least.sequence};
        ASSERT_EQ(editor.find(least).has_value(), model.entries.contains(least));
        ASSERT_TRUE(range_of(editor, least, greatest, random.percent(50)) ==
                    Entries(model.entries.lower_bound(least), model.entries.upper_bound(greatest)));
        if (step % 200 != 0) return;
        expect_same(editor, model);
        Item copy = store.item("copy");
        copy.copy_from(key);
        expect_same(StreamValue(copy), model);
      });
      if (step % 100 != 0) continue;
      EXPECT_TRUE(store.audit());
    }
    store.remove("stream");
  }
}

TEST(Stream, ReceiptsLapseAndGiveWayToNewerOnes) {
  ScratchStore store;
  const auto add = [&](std::string_view producer, std::string_view message) {
    bool is_new = false;
    store.run([&] {
      Item key = store.item("stream");
      if (!key) create_with_group(key);
      StreamEditor editor(key);
      const stream::Receipts& receipts = editor.root().receipts;
      is_new = !receipts.recall(editor.arena(), store.now_ms(), producer, message);
      if (!is_new) return;
      append(editor, {static_cast<uint64_t>(store.now_ms()), editor.size()}, {"a", "b"}, kUsualNodes);
      receipts.add(editor.arena(), producer, message, editor.last_id());
    });
    return is_new;
  };
  for (const char* message : {"1", "2", "3", "4"}) EXPECT_TRUE(add("p", message));
  EXPECT_TRUE(add("idle", "2"));
  store.advance_clock(99'000);
  EXPECT_FALSE(add("p", "2"));
  EXPECT_TRUE(add("p", "1"));
  store.advance_clock(1'000);
  EXPECT_FALSE(add("p", "1"));
  EXPECT_TRUE(add("p", "3"));
  EXPECT_TRUE(add("p", "4"));
  store.run([&] { EXPECT_EQ(StreamValue(store.item("stream")).root().receipts.producers.size(), 1); });
  EXPECT_TRUE(store.audit());
}

std::string describe_stream(Keyspace& keyspace) {
  const StreamValue value(item(keyspace, "stream"));
  const char* base = value.base();
  std::string text = fmt::format("{} {} {};", value.size(), value.last_id().ms, value.root().counters.added);
  value.for_each(kLeastId, kGreatestId, [&](const StreamEntry& entry) {
    text += std::to_string(entry.id.ms);
    entry.for_each_field([&](std::string_view name, std::string_view bytes) { text.append(name).append(bytes); });
    return true;
  });
  value.root().groups.for_each(base, [&](const stream::Group& group) {
    text += fmt::format(";{} {}", group.name(), group.consumers.size());
    group.for_each_by_time(base, [&](const stream::Pending& each) {
      text += fmt::format(",{} {} {}", each.id.ms, each.consumer_name(base), each.delivery.time_ms);
      return true;
    });
  });
  value.root().receipts.for_each(base, 0, [&](const stream::Producer& producer, const stream::Receipt& receipt) {
    text.append(producer.name()).append(receipt.name());
  });
  return text;
}

TEST(Stream, EveryKindOfWriteSurvivesADeathAtAnyStep) {
  const auto add = [](StreamEditor& editor, size_t size_bytes) {
    append(editor, {editor.last_id().ms + 1, 0}, {"field", std::string(size_bytes, 'a' + size_bytes % 26)},
           kUsualNodes);
  };
  const std::function<void(StreamEditor&)> writes[] = {
      [&](StreamEditor& editor) { add(editor, 5); },
      [&](StreamEditor& editor) { add(editor, 900); },
      [&](StreamEditor& editor) {
        editor.erase(editor.last_id(), References::keep);
        editor.set_history(editor.back().value_or(StreamEntry{}).id, 7, kLeastId);
        add(editor, 11);
      },
      [&](StreamEditor& editor) { add(editor, 20'000); },
      [&](StreamEditor& editor) {
        for (uint64_t ms = 1; ms <= 4; ++ms) deliver(editor, {ms, 0}, "first", 100);
      },
      [&](StreamEditor& editor) {
        deliver(editor, {2, 0}, "second", 50);
      },
      [&](StreamEditor& editor) {
        deliver(editor, {3, 0}, "", 0);
      },
      [&](StreamEditor& editor) {
        editor.erase({1, 0}, References::remove);
      },
      [&](StreamEditor& editor) { editor.root().receipts.add(editor.arena(), "producer", "message", kGreatestId); },
      [&](StreamEditor& editor) {
        editor.root().receipts.set_limits(editor.arena(), {1, 1});
      },
      [&](StreamEditor& editor) {
        editor.trim({editor.size() / 2, std::nullopt, false, 0, References::respect});
      },
      [&](StreamEditor& editor) {
        const stream::Group& group = *editor.group("group");
        editor.edit(group).remove_consumer(*group.consumers.find(editor.base(), "first"));
      },
      [&](StreamEditor& editor) { editor.add_group("other", {}); },
      [&](StreamEditor& editor) { editor.remove_group(*editor.group("group")); },
      [&](StreamEditor& editor) { editor.trim({}); },
  };
  // The largest is just small enough to be in its partition's heap, and moves to its own.
  for (const int size : {6, 300, 6000}) {
    ScratchStore store;
    store.run([&] {
      Item key = store.item("stream");
      create_with_group(key);
      StreamEditor editor(key);
      for (int index = 0; index < size; ++index) add(editor, 32);
    });
    for (const auto& write : writes) {
      SCOPED_TRACE(testing::Message() << "size " << size << ", write " << &write - writes);
      const auto operation = [&](Keyspace& keyspace) {
        Item key = item(keyspace, "stream");
        StreamEditor editor(key);
        write(editor);
      };
      store.expect_atomic(operation, &describe_stream, size < 100 ? 200 : 10);
    }
  }
}

}  // namespace
}  // namespace shmdis::test

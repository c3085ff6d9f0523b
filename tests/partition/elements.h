// What the tests of hashes and of sets share.
#pragma once

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "partition/values/hash_value.h"
#include "tests/support/random.h"
#include "tests/support/store.h"

namespace shmdis::test::elements {

using partition::Element;
using partition::Elements;
using partition::HashValue;
using partition::Item;
using partition::Keyspace;
using partition::kNoDeadline;
using Names = std::vector<std::string>;

inline constexpr int64_t kSoonMs = ScratchStore::kStartMs + 10;

inline std::string_view encoding(const Item& item) {
  return item ? partition::value_type(item.type()).encoding(item) : "none";
}

inline Names names_in(const Elements& elements) {
  Names names;
  elements.for_each([&](const Element& element) { names.emplace_back(element.name); });
  return names;
}

inline Names numbered(std::string_view prefix, int count, int step = 1) {
  Names names;
  for (int index = 0; index < count; ++index) names.push_back(fmt::format("{}{}", prefix, index * step));
  return names;
}

inline std::vector<std::string_view> views(const Names& names) { return {names.begin(), names.end()}; }

inline std::string random_integer(Random& random) {
  return std::to_string(static_cast<int64_t>(random.next()) >> random.below(64));
}

// Reads without expiring anything.
inline std::string describe_elements(Keyspace& keyspace) {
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

inline void expect_atomic(ScratchStore& store, const ElementWrite& write, uint64_t most_kills = 60) {
  SCOPED_TRACE(write.name);
  store.expect_atomic(
      [&](Keyspace& keyspace) {
        Item key = item(keyspace, "k");
        write.apply(key);
      },
      &describe_elements, most_kills);
}

inline constexpr ElementWrite kCopy = {"copy", [](Item& key) { item(key.keyspace(), "copy").copy_from(key); }};

}  // namespace shmdis::test::elements

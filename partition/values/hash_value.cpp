#include "partition/values/hash_value.h"

#include "partition/keyspace.h"
#include "partition/values/packed_elements.h"

namespace shmdis::partition {

size_t HashValue::set_all(std::span<const std::string_view> names_and_values) {
  const size_t count = names_and_values.size() / 2;
  const auto field = [&](size_t index) {
    return Element{names_and_values[2 * index], names_and_values[2 * index + 1]};
  };
  size_t done = 0;
  if (!item() && count > 1 && count <= most_packed()) {
    // As much of a new hash as can be is written at once, so that it does not pass through every size of block.
    PackedElements::Builder builder(Type::hash);
    while (done < count && PackedElements::fits(field(done)) && builder.add(field(done))) ++done;
    if (done > 0) builder.assign_to(item(), kNoDeadline);
  }
  size_t added = done;
  for (; done < count; ++done) added += set(field(done)) ? 1 : 0;
  return added;
}

bool HashValue::is_hidden(const Element& field) const {
  const Keyspace& keyspace = item().keyspace();
  return keyspace.deadlines() == Deadlines::hidden && field.deadline_ms < keyspace.now_ms();
}

void HashValue::for_each(ElementVisitor visit) const {
  if (!hides_any()) return Elements::for_each(visit);
  Elements::for_each([&](const Element& field) {
    if (!is_hidden(field)) visit(field);
  });
}

uint64_t HashValue::scan(uint64_t cursor, size_t count, ElementVisitor visit) const {
  if (!hides_any()) return Elements::scan(cursor, count, visit);
  return Elements::scan(cursor, count, [&](const Element& field) {
    if (!is_hidden(field)) visit(field);
  });
}

bool HashValue::hides_all() const {
  bool found = false;
  uint64_t cursor = 0;
  do {
    cursor = scan(cursor, 1, [&](const Element&) { found = true; });
  } while (cursor != 0 && !found);
  return !found;
}

std::vector<HashValue::Field> HashValue::visible_fields() const {
  std::vector<Field> fields;
  for_each([&](const Element& field) {
    fields.push_back({std::string(field.name), std::string(field.value), field.deadline_ms});
  });
  return fields;
}

void HashValue::sample(size_t count, ElementVisitor visit) const {
  if (!hides_any()) return Elements::sample(count, visit);
  for (std::vector<Field> left = visible_fields(); count > 0 && !left.empty(); --count, left.pop_back()) {
    std::swap(left[item().keyspace().random().below(left.size())], left.back());
    visit({left.back().name, left.back().value, left.back().deadline_ms});
  }
}

void HashValue::draw(size_t count, ElementVisitor visit) const {
  if (!hides_any()) return Elements::draw(count, visit);
  for (const std::vector<Field> fields = visible_fields(); count > 0; --count) {
    const Field& field = fields[item().keyspace().random().below(fields.size())];
    visit({field.name, field.value, field.deadline_ms});
  }
}

}  // namespace shmdis::partition

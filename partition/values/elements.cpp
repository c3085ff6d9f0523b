#include "partition/values/elements.h"

#include "partition/keyspace.h"
#include "partition/values/element_table.h"
#include "partition/values/packed_elements.h"
#include "partition/values/packed_integers.h"
#include "shm/audit.h"
#include "shm/sampling.h"

namespace shmdis::partition {
namespace {

// Looking at this many elements in search of expired ones costs about as much as erasing one.
constexpr size_t kLooksPerErasure = 16;

const ElementTable* table_of(const Item& item) {
  return item && item.has_body() ? &item.body<ElementTable>() : nullptr;
}

// Calls `use` with a view of the value, in whichever packed form it has.
template <class Use>
[[gnu::always_inline]] inline auto with_packed(const Item& item, const Use& use) {
  const std::string_view bytes = item.value();
  return PackedIntegers::is_form_of(bytes) ? use(PackedIntegers(bytes)) : use(PackedElements(bytes));
}

// Item::edit_body may move the table, which leaves an earlier search of it stale.
[[gnu::always_inline]] inline BodyEdit<ElementTable> edit_table(Item& item, std::string_view name,
                                                                ElementTable::Place& place) {
  const ElementTable* searched = &item.body<ElementTable>();
  const BodyEdit<ElementTable> edit = item.edit_body<ElementTable>();
  if (&edit.root != searched) place = edit.root.locate(item.keyspace().base(), name);
  return edit;
}

void audit_elements(shm::Audit& audit, const Item& item) {
  if (const ElementTable* table = table_of(item)) {
    table->audit(audit, item.keyspace().transaction());
  } else if (item.value().size() > 1 && item.type() == Type::set && PackedIntegers::is_form_of(item.value())) {
    PackedIntegers::audit(item.value());
  } else {
    PackedElements::audit(item.value());
  }
  const auto check = [&](const Element& element) {
    shm::Audit::require(element.deadline_ms >= item.entry().part_deadline_ms(),
                        "a field's deadline is unknown to its key");
    shm::Audit::require(item.type() == Type::hash || (element.value.empty() && !element.has_deadline()),
                        "a set's member has a value");
  };
  if (const ElementTable* table = table_of(item)) return table->for_each(audit.base(), check);
  with_packed(item, [&](const auto& packed) { packed.for_each(check); });
}

std::string_view encoding_of(const Item& item) {
  if (item.has_body()) return "hashtable";
  if (PackedIntegers::is_form_of(item.value())) return "intset";
  return item.entry().part_deadline_ms() == kNoDeadline ? "listpack" : "listpackex";
}

constexpr ValueType describe(std::string_view name, decltype(ValueType::expire_parts) expire_parts) {
  return {.name = name,
          .root_bytes = sizeof(ElementTable),
          .for_each_block = ElementTable::for_each_block,
          .clone = ElementTable::clone,
          .audit = audit_elements,
          .expire_parts = expire_parts,
          .encoding = encoding_of,
          .foresee = ElementTable::foresee};
}

}  // namespace

constinit const ValueType Elements::kHashType = describe("hash", expire);
constinit const ValueType Elements::kSetType = describe("set", nullptr);

const char* Elements::base() const { return item_.keyspace().base(); }

size_t Elements::size() const {
  if (const ElementTable* table = table_of(item_)) return table->size();
  return with_packed(item_, [](const auto& packed) { return packed.size(); });
}

bool Elements::contains(std::string_view name) const {
  if (const ElementTable* table = table_of(item_)) return table->locate(base(), name).block != 0;
  return with_packed(item_, [&](const auto& packed) { return packed.locate(name).has_value(); });
}

std::optional<Element> Elements::find(std::string_view name) const {
  if (const ElementTable* table = table_of(item_)) {
    const shm::Offset block = table->locate(base(), name).block;
    return block != 0 ? std::optional(ElementTable::at(base(), block)) : std::nullopt;
  }
  const PackedElements packed(item_.value());
  const auto place = packed.locate(name);
  return place ? std::optional(packed.at(*place, digits_)) : std::nullopt;
}

void Elements::for_each(ElementVisitor visit) const {
  if (const ElementTable* table = table_of(item_)) return table->for_each(base(), visit);
  with_packed(item_, [&](const auto& packed) { packed.for_each(visit); });
}

uint64_t Elements::scan(uint64_t cursor, size_t count, ElementVisitor visit) const {
  if (const ElementTable* table = table_of(item_)) return table->scan(base(), cursor, count, visit);
  for_each(visit);
  return 0;
}

void Elements::draw(size_t count, ElementVisitor visit) const {
  shm::Random& random = item_.keyspace().random();
  if (const ElementTable* table = table_of(item_)) {
    return shm::draw_blocks(
        base(), count, [&] { return table->random_block(base(), random); },
        [&](shm::Offset block) { visit(ElementTable::at(base(), block)); });
  }
  with_packed(item_, [&](const auto& packed) {
    for (size_t drawn = 0; drawn < count; ++drawn) visit(packed.at(random.below(packed.size()), digits_));
  });
}

void Elements::sample(size_t count, ElementVisitor visit) const {
  const size_t total = size();
  if (count >= total) return for_each(visit);
  if (count == 1) return draw(1, visit);
  shm::Random& random = item_.keyspace().random();
  const ElementTable* table = table_of(item_);
  if (table == nullptr) {
    return with_packed(item_, [&](const auto& packed) {
      shm::choose_indexes(random, count, total, [&](size_t index) { visit(packed.at(index, digits_)); });
    });
  }
  if (count > total / 8) {
    size_t left = total;
    return for_each([&](const Element& element) {
      if (random.below(left--) >= count) return;
      --count;
      visit(element);
    });
  }
  shm::SeenBlocks seen(count);
  const auto draw_new = [&] {
    while (true) {
      if (const shm::Offset block = table->random_block(base(), random); seen.insert(block)) return block;
    }
  };
  shm::draw_blocks(base(), count, draw_new, [&](shm::Offset block) { visit(ElementTable::at(base(), block)); });
}

bool Elements::put(const Element& element, bool replace) {
  if (table_of(item_) != nullptr) return put_in_table(element, replace);
  const PackedElements packed(item_.value());
  const auto place = packed.locate(element.name);
  if (place && !replace) return false;
  if (!PackedElements::fits(element) || (!place && packed.size() >= most_packed())) {
    unpack();
    return put_in_table(element, replace);
  }
  const int64_t old_deadline_ms = place ? packed.deadline_at(*place) : kNoDeadline;
  if (place) {
    packed.replace(item_, *place, element);
  } else if (item_) {
    packed.append(item_, element);
  } else {
    PackedElements::create(item_, type_, element);
  }
  track_deadline(old_deadline_ms, element.deadline_ms);
  return !place;
}

bool Elements::put_in_table(const Element& element, bool replace) {
  ElementTable::Place place = item_.body<ElementTable>().locate(base(), element.name);
  const bool is_new = place.block == 0;
  if (!is_new && !replace) return false;
  const int64_t old_deadline_ms = is_new ? kNoDeadline : ElementTable::at(base(), place.block).deadline_ms;
  const auto [arena, table] = edit_table(item_, element.name, place);
  table.put(arena, place, element);
  track_deadline(old_deadline_ms, element.deadline_ms);
  return is_new;
}

bool Elements::erase(std::string_view name) {
  int64_t deadline_ms = kNoDeadline;
  if (const ElementTable* table = table_of(item_)) {
    ElementTable::Place place = table->locate(base(), name);
    if (place.block == 0) return false;
    deadline_ms = ElementTable::at(base(), place.block).deadline_ms;
    if (table->size() == 1) {
      item_.remove();
    } else {
      const BodyEdit<ElementTable> edit = edit_table(item_, name, place);
      edit.root.erase(edit.arena, place);
    }
  } else {
    const bool found = with_packed(item_, [&]<class Packed>(const Packed& packed) {
      const auto place = packed.locate(name);
      if (!place) return false;
      if constexpr (std::is_same_v<Packed, PackedElements>) deadline_ms = packed.deadline_at(*place);
      packed.size() == 1 ? item_.remove() : packed.erase(item_, *place);
      return true;
    });
    if (!found) return false;
  }
  if (item_) track_deadline(deadline_ms, kNoDeadline);
  return true;
}

void Elements::unpack() {
  const std::string bytes(item_.value());
  ElementTable::start(item_, type_);
  const auto add = [&](const Element& element) { put_in_table(element, false); };
  PackedIntegers::is_form_of(bytes) ? PackedIntegers(bytes).for_each(add) : PackedElements(bytes).for_each(add);
}

// The key's part deadline is exactly the earliest of a packed value's, and no later than the earliest of a table's.
[[gnu::always_inline]] inline void Elements::track_deadline(int64_t old_ms, int64_t new_ms) {
  if (old_ms == new_ms) return;
  const int64_t known_ms = item_.entry().part_deadline_ms();
  if (new_ms < known_ms) return item_.set_part_deadline(new_ms);
  if (item_.has_body() ? item_.body<ElementTable>().earliest_deadline() == kNoDeadline : old_ms == known_ms)
    renew_part_deadline();
}

void Elements::renew_part_deadline() {
  const ElementTable* table = table_of(item_);
  item_.set_part_deadline(table != nullptr ? table->earliest_deadline()
                                           : PackedElements(item_.value()).earliest_deadline());
}

size_t Elements::expire(Item& item, size_t most, NameVisitor expired) {
  Keyspace& keyspace = item.keyspace();
  Elements fields(item, Type::hash);
  size_t erased = 0;
  if (!item.has_body()) {
    erased = PackedElements(item.value()).erase_expired(item, keyspace.now_ms(), expired);
  } else {
    std::vector<shm::Offset> due;
    for (size_t looked = 0; item && erased < most && looked / kLooksPerErasure < most; due.clear()) {
      const auto& table = item.body<ElementTable>();
      if (table.earliest_deadline() >= keyspace.now_ms()) break;
      looked += table.sweep(keyspace.transaction(), keyspace.now_ms(), most - erased, due);
      for (const shm::Offset block : due) {
        const std::string_view name = ElementTable::at(keyspace.base(), block).name;
        expired(name);
        fields.erase(name);
      }
      erased += due.size();
    }
  }
  if (item) fields.renew_part_deadline();
  return erased;
}

}  // namespace shmdis::partition

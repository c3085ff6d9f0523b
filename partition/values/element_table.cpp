#include "partition/values/element_table.h"

#include "shm/audit.h"

namespace shmdis::partition {
namespace {

// Past this, writing a new block is cheaper than journalling the old value.
constexpr size_t kMostRewrittenValueBytes = 512;

// The start of an element's block. WideSizes follow if need be, then the name, the value and any deadline.
struct ElementNode {
  static constexpr size_t kMostNarrowBytes = 127;
  struct [[gnu::packed]] WideSizes {
    uint64_t name : 40;
    uint64_t value : 40;
  };

  uint8_t name_size : 7;
  uint8_t wide : 1;
  uint8_t value_size : 7;
  uint8_t timed : 1;

  static bool needs_wide(const Element& element) {
    return (element.name.size() | element.value.size()) > kMostNarrowBytes;
  }
  static size_t size_for(const Element& element) {
    return sizeof(ElementNode) + (needs_wide(element) ? sizeof(WideSizes) : 0) + element.name.size() +
           element.value.size() + (element.has_deadline() ? Element::kDeadlineBytes : 0);
  }

  [[nodiscard, gnu::always_inline]] Element element() const {
    const char* name = reinterpret_cast<const char*>(this + 1);
    size_t name_bytes = name_size;
    size_t value_bytes = value_size;
    if (wide != 0) [[unlikely]] {
      const auto sizes = load<WideSizes>(name);
      name += sizeof sizes;
      name_bytes = sizes.name;
      value_bytes = sizes.value;
    }
    const std::string_view value(name + name_bytes, value_bytes);
    return {{name, name_bytes}, value, timed != 0 ? Element::read_deadline(value.end()) : kNoDeadline};
  }
};
static_assert(sizeof(ElementNode) == 2 && sizeof(ElementNode::WideSizes) == 10);

[[gnu::always_inline]] inline Element element_at(const char* base, shm::Offset block) {
  return reinterpret_cast<const ElementNode*>(base + block)->element();
}

shm::Offset make_node(const shm::Arena& arena, const Element& element) {
  const shm::Offset block = arena.allocate(ElementNode::size_for(element));
  char* bytes = arena.transaction().fresh<char>(block);
  const bool wide = ElementNode::needs_wide(element);
  store(bytes, ElementNode{static_cast<uint8_t>(element.name.size()), wide, static_cast<uint8_t>(element.value.size()),
                           element.has_deadline()});
  bytes += sizeof(ElementNode);
  if (wide) bytes = copy_bytes(bytes, bytes_of(ElementNode::WideSizes{element.name.size(), element.value.size()}));
  bytes = copy_bytes(copy_bytes(bytes, element.name), element.value);
  if (element.has_deadline()) element.write_deadline(bytes);
  return block;
}

auto deadline_reader(const char* base) {
  return [base](shm::Offset block) { return element_at(base, block).deadline_ms; };
}

}  // namespace

auto ElementTable::hasher(const char* base) const {
  return [this, base](shm::Offset block) { return shm::hash_bytes(element_at(base, block).name, seed_); };
}

void ElementTable::start(Item& item, Type type) {
  const auto [arena, root] = item.start_body<ElementTable>(type);
  arena.transaction().set(root.seed_, item.key().digest);
}

ElementTable::Place ElementTable::locate(const char* base, std::string_view name) const {
  const uint64_t hash = shm::hash_bytes(name, seed_);
  const auto is_it = [&](shm::Offset block) __attribute__((always_inline)) {
    return equal_bytes(element_at(base, block).name, name);
  };
  return {hash, table_.find(base, hash, is_it)};
}

Element ElementTable::at(const char* base, shm::Offset block) { return element_at(base, block); }

void ElementTable::for_each(const char* base, ElementVisitor visit) const {
  table_.for_each(base, [&](shm::Offset block) { visit(element_at(base, block)); });
}

uint64_t ElementTable::scan(const char* base, uint64_t cursor, size_t count, ElementVisitor visit) const {
  return table_.scan_from_cursor(base, cursor, count, hasher(base),
                                 [&](shm::Offset block) { visit(element_at(base, block)); });
}

void ElementTable::put(const shm::Arena& arena, const Place& place, const Element& element) const {
  shm::Transaction& transaction = arena.transaction();
  const char* base = transaction.base();
  if (place.block == 0)
    return table_.insert(arena, place.hash, make_node(arena, element), element.deadline_ms, hasher(base));

  const Element old = element_at(base, place.block);
  const bool same_value = element.value.data() == old.value.data();
  if (element.value.size() != old.value.size() || element.has_deadline() != old.has_deadline() ||
      (element.value.size() > kMostRewrittenValueBytes && !same_value)) {
    table_.replace(transaction, place.hash, place.block, make_node(arena, element), element.deadline_ms);
    return arena.free(place.block);
  }
  if (!same_value) copy_bytes(transaction.edit_bytes(old.value.data(), old.value.size()), element.value);
  if (element.deadline_ms == old.deadline_ms) return;
  element.write_deadline(transaction.edit_bytes(old.value.end(), Element::kDeadlineBytes));
  // The table need not hear of a deadline that only moves later.
  if (element.deadline_ms < old.deadline_ms)
    table_.replace(transaction, place.hash, place.block, place.block, element.deadline_ms);
}

void ElementTable::erase(const shm::Arena& arena, const Place& place) const {
  table_.erase(arena, place.hash, place.block, hasher(arena.transaction().base()));
  arena.free(place.block);
}

size_t ElementTable::sweep(shm::Transaction& transaction, int64_t now_ms, size_t most,
                           std::vector<shm::Offset>& due) const {
  const shm::Table::Sweep step =
      table_.sweep(transaction, sweep_position_, now_ms, most, deadline_reader(transaction.base()), due);
  transaction.set(sweep_position_, step.position % shm::Table::kEnd);
  return step.examined;
}

void ElementTable::for_each_block(const char* base, const void* root, FunctionRef<void(shm::Offset)> visit) {
  const shm::Table& table = static_cast<const ElementTable*>(root)->table_;
  table.for_each(base, visit);
  table.for_each_own_block(base, visit);
}

void ElementTable::foresee(const void* root, std::string_view name, shm::Prefetcher& prefetcher) {
  const auto& self = *static_cast<const ElementTable*>(root);
  prefetcher.add(self.table_, shm::hash_bytes(name, self.seed_));
}

void ElementTable::clone(const void* from_root, const shm::Arena& arena, const void* to_root) {
  const auto& from = *static_cast<const ElementTable*>(from_root);
  const auto& to = *static_cast<const ElementTable*>(to_root);
  shm::Transaction& transaction = arena.transaction();
  transaction.set(to.seed_, from.seed_);
  to.table_.copy_from(arena, from.table_,
                      [&](shm::Offset block) { return make_node(arena, element_at(transaction.base(), block)); });
}

void ElementTable::audit(shm::Audit& audit, const shm::Transaction& transaction) const {
  const char* base = audit.base();
  shm::Audit::require(size() > 0 && sweep_position_ < shm::Table::kEnd, "a large hash or set is malformed");
  table_.for_each(base, [&](shm::Offset block) {
    shm::Audit::require(shm::block_bytes_for(ElementNode::size_for(element_at(base, block))) ==
                            shm::block_bytes(transaction.page_infos(), block),
                        "an element does not fit its block");
  });
  table_.audit(audit, hasher(base), deadline_reader(base));
  table_.for_each(base, [&](shm::Offset block) {
    shm::Audit::require(locate(base, element_at(base, block).name).block == block, "an element is there twice");
  });
}

}  // namespace shmdis::partition

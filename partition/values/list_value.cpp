#include "partition/values/list_value.h"

#include "shm/audit.h"

namespace shmdis::partition {
namespace {

using list::Chain;
using list::Cursor;
using list::Encoded;
using list::Node;
using list::Nodes;
using list::Patch;
using list::Root;

// Each change to a packed list copies it, so only a list of a few elements may be long.
constexpr size_t kMostPackedBytes = 1024;
constexpr size_t kFewElements = 16;
constexpr size_t kMostPackedBytesOfFew = 8192;
// A chain's only node is packed again once it is this many times too large.
constexpr size_t kSparseNodeRatio = 16;

bool stays_packed(size_t run_bytes, size_t count) {
  return run_bytes <= (count <= kFewElements ? kMostPackedBytesOfFew : kMostPackedBytes);
}

}  // namespace

[[gnu::always_inline]] inline Nodes ListValue::nodes(Node& packed) const {
  if (item_.has_body()) return root().nodes(base_);
  const std::string_view run = packed_run();
  const auto run_bytes = static_cast<uint16_t>(run.size());
  packed = {static_cast<shm::Offset>(run.data() - base_), 0, 0, run_bytes, static_cast<Count>(size()), run_bytes};
  return {&packed, 1};
}

// `visit` takes an list::Element, and returns false to stop.
template <class Visit>
void ListValue::walk(End from, size_t skipped, size_t count, const Visit& visit) const {
  if (count == 0) return;
  Node packed;
  const Nodes nodes = this->nodes(packed);
  const bool forward = from == End::front;
  const list::Place place = locate(nodes, forward ? skipped : element_count(nodes) - 1 - skipped);
  const Node* node = &nodes[place.node];
  Cursor cursor = Cursor::seek(node->run(base_), node->count, forward ? place.index : place.index + 1);
  if (forward) {
    for (; count > 0; --count) {
      if (cursor.after() == 0) cursor = Cursor::first((++node)->run(base_));
      if (!visit(cursor.forward())) return;
    }
  } else {
    for (; count > 0; --count) {
      if (cursor.before == 0) cursor = Cursor::last((--node)->run(base_));
      if (!visit(cursor.backward())) return;
    }
  }
}

void ListValue::for_each(End from, size_t skipped, size_t count, Visitor visit) const {
  walk(from, skipped, count, [&](const list::Element& element) {
    list::Element::Digits digits;
    visit(element.text(base_, digits));
    return true;
  });
}

void ListValue::search(End from, size_t count, std::string_view text, FunctionRef<bool(size_t)> found) const {
  const Encoded wanted(text);
  const size_t last = size() - 1;
  size_t passed = 0;
  walk(from, 0, count, [&](const list::Element& element) {
    const size_t distance = passed++;
    return !wanted.matches(base_, element) || found(from == End::front ? distance : last - distance);
  });
}

void ListValue::push(End end, std::span<const std::string_view> texts) {
  if (texts.empty()) return;
  if (!item_ || !item_.has_body()) {
    if (push_packed(end, texts)) return;
    make_chain();
  }
  for (const std::string_view text : texts) edit_chain().push(end, Encoded(text));
}

void ListValue::assign(std::span<const std::string_view> texts) {
  constexpr std::array<char, sizeof(Count) + 1> kEmptyList{};
  item_.assign(Type::list, bytes_of(kEmptyList), kNoDeadline);
  push(End::back, texts);
}

bool ListValue::push_packed(End end, std::span<const std::string_view> texts) {
  constexpr std::string_view kEmptyRun("\0", 1);
  const std::string_view run = item_ ? packed_run() : kEmptyRun;
  const size_t count = size() + texts.size();
  size_t growth = 0;
  for (const std::string_view text : texts) {
    const Encoded element(text);
    growth += element.run_bytes();
    if (element.is_external() || !stays_packed(run.size() + growth, count)) return false;
  }
  const Cursor place = end == End::front ? Cursor::first(run) : Cursor::last(run);
  list::Tag before = place.before;
  const list::Tag after = place.after();
  char* link = splice_packed(static_cast<size_t>(place.link - run.data()), 1, 1 + growth, count);
  for (size_t index = 0; index < texts.size(); ++index) {
    const Encoded element(texts[end == End::front ? texts.size() - 1 - index : index]);
    link = element.write(link, before, after);
    before = element.tag();
  }
  return true;
}

char* ListValue::splice_packed(size_t offset, size_t removed, size_t inserted, size_t new_count) {
  if (offset != 0) {
    store(item_.overwrite(0, sizeof(Count)), static_cast<Count>(new_count));
    return item_.splice(sizeof(Count) + offset, removed, inserted);
  }
  char* bytes = item_ ? item_.splice(0, sizeof(Count) + removed, sizeof(Count) + inserted)
                      : item_.assign_uninitialised(Type::list, sizeof(Count) + inserted, kNoDeadline);
  store(bytes, static_cast<Count>(new_count));
  return bytes + sizeof(Count);
}

void ListValue::pop(End end, Visitor visit) {
  if (item_.has_body()) {
    const Nodes nodes = root().nodes(base_);
    if ((end == End::front ? nodes.front() : nodes.back()).count > 1) {
      const BodyEdit<Root> edit = item_.edit_body<Root>();
      list::Element::Digits digits;
      visit(Chain(edit.arena, edit.root).pop_within_node(end).text(base_, digits));
      if (edit.root.node_count == 1) shrink_chain();
      return;
    }
  }
  for_each(end, 0, 1, visit);
  drop(end, 1);
}

void ListValue::drop(End end, size_t count) {
  if (count == 0) return;
  const size_t size = this->size();
  if (count == size) return item_.remove();
  if (item_.has_body()) {
    edit_chain().drop(end, count);
    return shrink_chain();
  }
  const std::string_view run = packed_run();
  const Patch patch = end == End::front ? Patch(run, Cursor::first(run), Cursor::seek(run, size, count), nullptr)
                                        : Patch(run, Cursor::seek(run, size, size - count), Cursor::last(run), nullptr);
  patch.write(splice_packed(patch.offset, patch.removed, patch.inserted, size - count));
}

void ListValue::put(size_t index, bool replace, std::string_view text) {
  const size_t size = this->size();
  if (!replace && (index == 0 || index == size)) return push(index == 0 ? End::front : End::back, text);
  const Encoded element(text);
  if (!item_.has_body()) {
    const std::string_view run = packed_run();
    const Cursor from = Cursor::seek(run, size, index);
    Cursor to = from;
    if (replace) to.forward();
    const Patch patch(run, from, to, &element);
    const size_t count = replace ? size : size + 1;
    if (!element.is_external() && stays_packed(run.size() - patch.removed + patch.inserted, count)) {
      return patch.write(splice_packed(patch.offset, patch.removed, patch.inserted, count));
    }
    make_chain();
  }
  edit_chain().put(index, replace, element);
}

size_t ListValue::remove(End from, std::string_view text, size_t most) {
  if (most == 0) return 0;
  // Removal goes forwards, from the first of the matches that are to go.
  const size_t size = this->size();
  size_t first = size;
  size_t seen = 0;
  search(from, size, text, [&](size_t index) {
    first = index;
    return from == End::back && ++seen < most;
  });
  if (first == size) return 0;
  if (from == End::back) most = seen;
  if (most == 1 && (first == 0 || first == size - 1)) {
    drop(first == 0 ? End::front : End::back, 1);
    return 1;
  }
  const Encoded unwanted(text);
  if (item_.has_body()) {
    const size_t removed = edit_chain().remove_matches(first, unwanted, most);
    removed == size ? item_.remove() : shrink_chain();
    return removed;
  }
  Node packed;
  std::string kept;
  const size_t removed =
      copy_without(base_, nodes(packed).front(), first, unwanted, most, kept, [](const list::Element&) {});
  if (removed == size) {
    item_.remove();
  } else {
    copy_bytes(splice_packed(0, packed.run_bytes(), kept.size(), size - removed), kept);
  }
  return removed;
}

[[gnu::always_inline]] inline Chain ListValue::edit_chain() {
  const BodyEdit<Root> edit = item_.edit_body<Root>();
  return {edit.arena, edit.root};
}

void ListValue::make_chain() {
  const size_t count = size();
  const std::string run(count != 0 ? packed_run() : "");
  const BodyEdit<Root> edit = item_.start_body<Root>(Type::list);
  if (count != 0) Chain(edit.arena, edit.root).start_with(run, count);
}

void ListValue::shrink_chain() {
  const Root& root = this->root();
  if (root.node_count != 1 || root.external_count != 0) return;
  const Node& node = root.nodes(base_).front();
  if (node.run_bytes() * kSparseNodeRatio > node.capacity) return;
  char* bytes = item_.assign_uninitialised(Type::list, sizeof(Count) + node.run_bytes(), item_.deadline_ms());
  store(bytes, node.count);
  copy_bytes(bytes + sizeof(Count), node.run(base_));
}

void audit_list(shm::Audit& audit, const Item& item) {
  using shm::Audit;
  Item copy = item;
  const ListValue list(copy);
  const shm::PageInfo* infos = item.keyspace().transaction().page_infos();
  Audit::require(item.has_body() || item.value().size() > sizeof(ListValue::Count), "a packed list is too short");
  Node packed;
  const Nodes nodes = list.nodes(packed);
  Audit::require(!nodes.empty(), "a list is empty");
  int64_t position = nodes.front().position;
  size_t external_count = 0;
  for (const Node& node : nodes) {
    Audit::require(node.position == position && node.count != 0, "a list's nodes are misnumbered");
    Audit::require(node.begin < node.end && node.end <= node.capacity &&
                       (!item.has_body() || node.capacity == shm::block_bytes(infos, node.block)),
                   "a list's node does not fit its block");
    position += node.count;
    const std::string_view run = node.run(audit.base());
    Cursor cursor = Cursor::first(run);
    size_t count = 0;
    for (; cursor.link < &run.back() && cursor.after() != 0; ++count) {
      external_count += cursor.forward().tag == list::kExternalTag ? 1 : 0;
    }
    Audit::require(count == node.count && cursor.link == &run.back() && cursor.after() == 0,
                   "a list's elements do not fill their node");
  }
  Audit::require(external_count == (item.has_body() ? list.root().external_count : 0),
                 "a list's count of long elements is wrong");
}

constinit const ValueType kListType{
    .name = "list",
    .root_bytes = sizeof(Root),
    .for_each_block =
        [](const char* base, const void* root, FunctionRef<void(shm::Offset)> visit) {
          Chain::for_each_block(base, *static_cast<const Root*>(root), visit);
        },
    .clone =
        [](const void* from, const shm::Arena& arena, const void* to) {
          Chain(arena, *static_cast<const Root*>(to)).copy_from(*static_cast<const Root*>(from));
        },
    .audit = audit_list,
    .encoding = [](const Item& item) -> std::string_view { return item.has_body() ? "quicklist" : "listpack"; },
};

}  // namespace shmdis::partition

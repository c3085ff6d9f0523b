#include "partition/values/list_chain.h"

#include <algorithm>
#include <vector>

namespace shmdis::partition::list {
namespace {

constexpr size_t kLeastNodeBytes = 512;
constexpr size_t kMostNodeBytes = shm::kLargestSpanBlockBytes;
constexpr size_t kLeastDirectoryBytes = 256;

// Powers of two, so that the heap of nodes sees few sizes.
size_t capacity_for(size_t run_bytes) { return std::clamp(std::bit_ceil(run_bytes), kLeastNodeBytes, kMostNodeBytes); }

// A new node at an end has room for about a quarter of the list, up to a bound that keeps a search within it short.
size_t wanted_bytes(const Node& neighbour, size_t list_size) {
  return std::max<size_t>(neighbour.run_bytes() / neighbour.count, 16) * std::min<size_t>(list_size / 4, 120);
}

void for_each_external(Cursor from, const char* last_link, FunctionRef<void(const Element&)> visit) {
  while (from.link != last_link) {
    if (const Element element = from.forward(); element.tag == kExternalTag) visit(element);
  }
}

void shift_positions(Node* nodes, size_t count, int64_t change) {
  for (Node& node : std::span(nodes, count)) node.position += change;
}

}  // namespace

Place locate(Nodes nodes, size_t index) {
  if (index < nodes.front().count) return {0, index};
  const int64_t position = nodes.front().position + static_cast<int64_t>(index);
  const Node* node = &nodes.back();
  if (position < node->position) node = &*std::ranges::upper_bound(nodes, position, {}, &Node::position) - 1;
  return {static_cast<size_t>(node - nodes.data()), static_cast<size_t>(position - node->position)};
}

size_t copy_without(const char* base, const Node& node, size_t index, const Encoded& unwanted, size_t most,
                    std::string& kept, FunctionRef<void(const Element&)> removed) {
  const std::string_view run = node.run(base);
  const char* copied = run.data();  // the last link that `kept` holds
  size_t count = 0;
  kept.assign(1, *copied);
  for (Cursor cursor = Cursor::seek(run, node.count, index); count < most && cursor.link != &run.back();) {
    const char* link = cursor.link;
    const Element element = cursor.forward();
    if (!unwanted.matches(base, element)) continue;
    kept.append(copied + 1, link + 1);
    kept.back() = static_cast<char>(kept.back() ^ *cursor.link);
    copied = cursor.link;
    removed(element);
    ++count;
  }
  if (count != 0) kept.append(copied + 1, run.end());
  return count;
}

void Chain::start_with(std::string_view run, size_t count) {
  const Node node = new_node(run, count, capacity_for(run.size()));
  replace_nodes(0, 0, {&node, 1});
}

void Chain::push(End end, Encoded element) {
  if (element.is_external()) store_external(element);
  const Nodes nodes = this->nodes();
  if (nodes.empty()) return add_node(end, element);
  const size_t size = element.run_bytes();
  const Node& node = end == End::front ? nodes.front() : nodes.back();
  if (size > (end == End::front ? node.begin : static_cast<size_t>(node.capacity - node.end))) {
    return add_node(end, element);
  }
  const std::string_view run = node.run(transaction_.base());
  // Journalling the free room means reading it, a cache miss. There is need only if an earlier change may have freed
  // it.
  const char* first = end == End::front ? run.data() - size : &run.back();
  char* bytes = transaction_.fresh<char>(transaction_.offset_of(first));
  if (transaction_.is_empty()) {
    transaction_.edit(end == End::front ? run.front() : run.back());
  } else {
    transaction_.edit_bytes(first, size + 1);
  }
  Node& edited = transaction_.edit(node);
  ++edited.count;
  if (end == End::front) {
    --edited.position;
    edited.begin -= size;
    element.write(bytes, 0, run.front());
  } else {
    edited.end += size;
    element.write(bytes, run.back(), 0);
  }
}

void Chain::add_node(End end, const Encoded& element) {
  const Nodes nodes = this->nodes();
  const size_t size = element.run_bytes() + 1;
  const size_t wanted =
      nodes.empty() ? 0 : wanted_bytes(end == End::front ? nodes.front() : nodes.back(), element_count(nodes));
  Node node = new_node({}, 1, capacity_for(std::max(size, wanted)));
  node.begin = static_cast<uint16_t>(end == End::front ? node.capacity - size : 0);
  node.end = static_cast<uint16_t>(node.begin + size);
  element.write(transaction_.fresh<char>(node.block + node.begin), 0, 0);
  replace_nodes(end == End::front ? 0 : nodes.size(), 0, {&node, 1});
}

[[gnu::always_inline]] inline void Chain::cut(Node& node, End end, const Cursor& edge, size_t count) const {
  const std::string_view run = node.run(transaction_.base());
  node.count -= count;
  if (end == End::front) {
    free_externals(Cursor::first(run), edge.link);
    node.position += static_cast<int64_t>(count);
    node.begin += edge.link - run.data();
    transaction_.set(*edge.link, static_cast<char>(edge.after()));
  } else {
    free_externals(edge, &run.back());
    node.end -= &run.back() - edge.link;
    transaction_.set(*edge.link, static_cast<char>(edge.before));
  }
}

Element Chain::pop_within_node(End end) {
  Node& node = transaction_.edit(end == End::front ? nodes().front() : nodes().back());
  const std::string_view run = node.run(transaction_.base());
  Cursor edge = end == End::front ? Cursor::first(run) : Cursor::last(run);
  const Element element = end == End::front ? edge.forward() : edge.backward();
  cut(node, end, edge, 1);
  return element;
}

void Chain::drop(End end, size_t count) {
  const Nodes nodes = this->nodes();
  const auto nth = [&](size_t index) -> const Node& {
    return nodes[end == End::front ? index : nodes.size() - 1 - index];
  };
  size_t whole = 0;
  for (; count != 0 && count >= nth(whole).count; ++whole) {
    const std::string_view run = nth(whole).run(transaction_.base());
    free_externals(Cursor::first(run), &run.back());
    arena_.free(nth(whole).block);
    count -= nth(whole).count;
  }
  if (count != 0) {
    Node& node = transaction_.edit(nth(whole));
    const std::string_view run = node.run(transaction_.base());
    cut(node, end, Cursor::seek(run, node.count, end == End::front ? count : node.count - count), count);
  }
  if (whole != 0) replace_nodes(end == End::front ? 0 : nodes.size() - whole, whole, {});
}

void Chain::put(size_t index, bool replace, Encoded element) {
  if (element.is_external()) store_external(element);
  const Place place = locate(nodes(), index);
  Node node = nodes()[place.node];
  const std::string_view run = node.run(transaction_.base());
  const Cursor from = Cursor::seek(run, node.count, place.index);
  Cursor to = from;
  if (replace) {
    free_external(to.forward());
  } else {
    ++node.count;
  }
  const Patch patch(run, from, to, &element);
  if (char* gap = splice(node, patch.offset, patch.removed, patch.inserted)) {
    patch.write(gap);
    return replace_nodes(place.node, 1, {&node, 1});
  }
  std::string patched(run);
  patch.write(&patched.replace(patch.offset, patch.removed, patch.inserted, '\0')[patch.offset]);
  split(place.node, patched, node.count);
}

// Replaces a node by two that share this run, or by one if the run's last element is most of it.
void Chain::split(size_t index, std::string_view run, size_t count) {
  Cursor middle = Cursor::first(run);
  size_t first_count = 0;
  for (; middle.link < run.data() + run.size() / 2; ++first_count) middle.forward();
  const auto cut = static_cast<size_t>(middle.link - run.data());
  std::array<Node, 2> halves{new_node(run.substr(0, cut + 1), first_count, capacity_for(cut + 1))};
  *transaction_.fresh<Tag>(halves[0].block + cut) = middle.before;
  if (first_count < count) {
    halves[1] = new_node(run.substr(cut), count - first_count, capacity_for(run.size() - cut));
    *transaction_.fresh<Tag>(halves[1].block) = middle.after();
  }
  arena_.free(nodes()[index].block);
  replace_nodes(index, 1, Nodes(halves).first(first_count < count ? 2 : 1));
}

size_t Chain::remove_matches(size_t index, const Encoded& unwanted, size_t most) {
  const char* base = transaction_.base();
  const Nodes nodes = this->nodes();
  const Place start = locate(nodes, index);
  // The neighbours of the nodes that change are taken in too, so that sparse ones can be joined.
  const size_t first = std::max<size_t>(start.node, 1) - 1;
  std::vector<Node> left(&nodes[first], &nodes[start.node]);
  std::string kept;
  size_t total = 0;
  size_t next = start.node;
  for (bool done = false; next < nodes.size() && !done; ++next) {
    done = total == most;
    Node node = nodes[next];
    const size_t removed = copy_without(base, node, next == start.node ? start.index : 0, unwanted, most - total, kept,
                                        [&](const Element& element) { free_external(element); });
    total += removed;
    node.count -= removed;
    if (removed != 0 && node.count != 0) {
      node.end = static_cast<uint16_t>(node.begin + kept.size());
      copy_bytes(transaction_.edit_bytes(node.run(base).data(), kept.size()), kept);
    }
    const bool sparse = node.run_bytes() < node.capacity / 4U;
    if (node.count == 0 || (sparse && !left.empty() && append_run(left.back(), node))) {
      arena_.free(node.block);
    } else {
      left.push_back(node);
    }
  }
  replace_nodes(first, next - first, left);
  return total;
}

bool Chain::append_run(Node& node, const Node& next) const {
  const char last_link = node.run(transaction_.base()).back();
  char* gap = splice(node, node.run_bytes() - 1, 1, next.run_bytes());
  if (gap == nullptr) return false;
  copy_bytes(gap, next.run(transaction_.base()));
  *gap = static_cast<char>(*gap ^ last_link);
  node.count += next.count;
  return true;
}

Node Chain::new_node(std::string_view run, size_t count, size_t capacity) const {
  const shm::Offset block = arena_.allocate(capacity);
  copy_bytes(transaction_.fresh<char>(block), run);
  return {
      block, 0, 0, static_cast<uint16_t>(run.size()), static_cast<uint16_t>(count), static_cast<uint16_t>(capacity)};
}

char* Chain::splice(Node& node, size_t offset, size_t removed, size_t inserted) const {
  const std::string_view run = node.run(transaction_.base());
  if (inserted == removed) return transaction_.edit_bytes(run.data() + offset, inserted);
  const auto growth = static_cast<ptrdiff_t>(inserted - removed);
  const size_t tail = run.size() - offset - removed;
  const bool room_after = growth <= node.capacity - node.end;
  if (growth <= node.begin && (offset < tail || !room_after)) {
    char* head = transaction_.edit_bytes(run.data() - growth, offset + inserted);
    std::memmove(head, run.data(), offset);
    node.begin -= growth;
    return head + offset;
  }
  if (!room_after) return nullptr;
  char* gap = transaction_.edit_bytes(run.data() + offset, inserted + tail);
  std::memmove(gap + inserted, gap + removed, tail);
  node.end += growth;
  return gap;
}

void Chain::replace_nodes(size_t index, size_t removed, Nodes added) {
  const Nodes old = nodes();
  const size_t tail = old.size() - index - removed;
  int64_t position = 0;
  if (!old.empty()) position = index < old.size() ? old[index].position : old.back().position + old.back().count;
  int64_t growth = 0;
  for (const Node& node : added) growth += node.count;
  for (const Node& node : old.subspan(index, removed)) growth -= node.count;
  const auto more = static_cast<ptrdiff_t>(added.size() - removed);
  const size_t node_count = index + added.size() + tail;
  const auto edit = [&](const Node* first, size_t count) {
    return reinterpret_cast<Node*>(transaction_.edit_bytes(reinterpret_cast<const char*>(first), count * sizeof(Node)));
  };

  const bool at_front = index < tail;
  const ptrdiff_t room = at_front ? root_.first : root_.capacity - root_.first - root_.node_count;
  Node* gap = nullptr;
  if (more == 0 && growth == 0) {
    gap = edit(old.data() + index, added.size());
  } else if (more > room || (node_count + 4) * 8 < root_.capacity) {
    gap = move_directory(index, removed, added.size(), growth);
  } else if (at_front) {
    Node* head = edit(old.data() - more, index + added.size());
    std::memmove(head, old.data(), index * sizeof(Node));
    shift_positions(head, index, -growth);
    position -= growth;
    gap = head + index;
    if (more != 0) transaction_.edit(root_.first) -= more;
  } else {
    gap = edit(old.data() + index, added.size() + tail);
    std::memmove(gap + added.size(), gap + removed, tail * sizeof(Node));
    shift_positions(gap + added.size(), tail, growth);
  }
  if (more != 0) transaction_.set(root_.node_count, static_cast<uint32_t>(node_count));
  for (const Node& node : added) {
    *gap = node;
    gap++->position = position;
    position += node.count;
  }
}

// Copies the Nodes that stay to the middle of a new directory, and returns the gap for those that are added.
Node* Chain::move_directory(size_t index, size_t removed, size_t added, int64_t growth) {
  const Nodes old = nodes();
  const size_t count = old.size() - removed + added;
  const size_t size_bytes = std::max(std::bit_ceil((count + count / 4 + 4) * sizeof(Node)), kLeastDirectoryBytes);
  if (root_.directory != 0) arena_.free(root_.directory);
  Root& root = transaction_.edit(root_);
  root.directory = arena_.allocate(size_bytes);
  root.capacity = static_cast<uint32_t>(size_bytes / sizeof(Node));
  root.first = static_cast<uint32_t>((root.capacity - count) / 2);
  Node* gap = std::ranges::copy(old.first(index), transaction_.fresh<Node>(root.directory) + root.first).out;
  std::ranges::copy(old.subspan(index + removed), gap + added);
  shift_positions(gap + added, old.size() - index - removed, growth);
  return gap;
}

void Chain::store_external(Encoded& element) const {
  const shm::Offset block = arena_.allocate(element.text().size());
  copy_bytes(transaction_.fresh<char>(block), element.text());
  element.set_block(block);
  ++transaction_.edit(root_.external_count);
}

void Chain::free_external(const Element& element) const {
  if (element.tag != kExternalTag) return;
  arena_.free(element.external().block);
  --transaction_.edit(root_.external_count);
}

void Chain::free_externals(Cursor from, const char* last_link) const {
  if (root_.external_count == 0) return;
  for_each_external(from, last_link, [&](const Element& element) { free_external(element); });
}

void Chain::for_each_block(const char* base, const Root& root, FunctionRef<void(shm::Offset)> visit) {
  if (root.directory != 0) visit(root.directory);
  for (const Node& node : root.nodes(base)) {
    visit(node.block);
    if (root.external_count == 0) continue;
    const std::string_view run = node.run(base);
    for_each_external(Cursor::first(run), &run.back(), [&](const Element& each) { visit(each.external().block); });
  }
}

void Chain::copy_from(const Root& source) {
  const char* base = transaction_.base();
  std::vector<Node> copies;
  copies.reserve(source.node_count);
  for (const Node& node : source.nodes(base)) {
    const std::string_view run = copies.emplace_back(new_node(node.run(base), node.count, node.capacity)).run(base);
    if (source.external_count == 0) continue;
    for_each_external(Cursor::first(run), &run.back(), [&](const Element& element) {
      External external = element.external();
      const std::string_view text(base + external.block, external.size);
      external.block = arena_.allocate(text.size());
      copy_bytes(transaction_.fresh<char>(external.block), text);
      store(transaction_.fresh<char>(transaction_.offset_of(element.payload.data())), external);
    });
  }
  transaction_.set(root_.external_count, source.external_count);
  replace_nodes(0, 0, copies);
}

}  // namespace shmdis::partition::list

#include "partition/values/stream_node.h"

namespace shmdis::partition::stream {
namespace {

// The first record's id differs from the node's by two zeros.
constexpr size_t kFirstNamesOffset = 2;

// The sequence number is stored whole once the time differs.
StreamId read_id(const StreamId& first, const char*& from) {
  const uint64_t ms = read_varint(from);
  return {first.ms + ms, read_varint(from) + (ms == 0 ? first.sequence : 0)};
}

bool has_first_names(const Node& node, StreamFields fields) {
  const char* names = node.records() + kFirstNamesOffset;
  if (2 * read_varint(names) != fields.size()) return false;
  for (size_t index = 0; index < fields.size(); index += 2) {
    if (!equal_bytes(StreamEntry::read_string(names), fields[index])) return false;
  }
  return true;
}

// These two take every other string.
size_t strings_bytes(StreamFields fields, size_t first) {
  size_t size = 0;
  for (size_t index = first; index < fields.size(); index += 2) {
    size += varint_bytes(fields[index].size()) + fields[index].size();
  }
  return size;
}

char* write_strings(char* to, StreamFields fields, size_t first) {
  for (size_t index = first; index < fields.size(); index += 2) {
    to = copy_bytes(write_varint(to, fields[index].size()), fields[index]);
  }
  return to;
}

}  // namespace

StreamId Node::id(size_t index) const {
  const char* record = records() + slot(index).offset;
  return read_id(first_id, record);
}

StreamEntry Node::entry(size_t index) const {
  const Slot slot = this->slot(index);
  const char* record = records() + slot.offset;
  const StreamId id = read_id(first_id, record);
  const char* names = slot.shares_names != 0 ? records() + kFirstNamesOffset : record;
  const size_t field_count = read_varint(names);
  if (slot.shares_names == 0) {
    record = names;
    for (size_t left = field_count; left > 0; --left) StreamEntry::read_string(record);
  }
  return {id, field_count, names, record};
}

size_t Node::count_below(const StreamId& id) const {
  size_t low = 0;
  for (size_t high = id <= first_id ? 0 : fill.count; low < high;) {
    const size_t middle = (low + high) / 2;
    if (this->id(middle) < id) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

const Node& Node::copy_to(char* block, size_t block_bytes) const {
  const size_t slot_bytes = fill.count * sizeof(Slot);
  std::memcpy(block, this, sizeof(Node) + fill.record_bytes);
  std::memcpy(block + block_bytes - slot_bytes, &slot(fill.count - 1), slot_bytes);
  Node& copy = *reinterpret_cast<Node*>(block);
  copy.capacity = static_cast<uint32_t>(block_bytes);
  return copy;
}

Record::Record(const Node* node, const StreamId& id, StreamFields fields) : fields_(fields) {
  if (node != nullptr) {
    const StreamId& first = node->first_id;
    difference_ = {id.ms - first.ms, id.sequence - (id.ms == first.ms ? first.sequence : 0)};
    shares_names_ = has_first_names(*node, fields);
  }
  size_bytes_ = varint_bytes(difference_.ms) + varint_bytes(difference_.sequence) + strings_bytes(fields, 1);
  if (!shares_names_) size_bytes_ += varint_bytes(fields.size() / 2) + strings_bytes(fields, 0);
}

void Record::write(char* to) const {
  to = write_varint(write_varint(to, difference_.ms), difference_.sequence);
  if (!shares_names_) to = write_strings(write_varint(to, fields_.size() / 2), fields_, 0);
  write_strings(to, fields_, 1);
}

}  // namespace shmdis::partition::stream

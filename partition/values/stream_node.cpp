#include "partition/values/stream_node.h"

namespace shmdis::partition {
namespace stream {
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

uint64_t head_of(std::string_view value) {
  const int64_t number = parse_integer(value).value_or(-1);
  return number >= 0 ? 2 * static_cast<uint64_t>(number) + 1 : 2 * value.size();
}

size_t bytes_after(uint64_t head) { return head % 2 != 0 ? 0 : head / 2; }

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
  size_bytes_ = varint_bytes(difference_.ms) + varint_bytes(difference_.sequence);
  if (!shares_names_) size_bytes_ += varint_bytes(fields.size() / 2);
  for (size_t index = 0; index < fields.size(); index += 2) {
    if (!shares_names_) size_bytes_ += varint_bytes(fields[index].size()) + fields[index].size();
    const uint64_t head = head_of(fields[index + 1]);
    size_bytes_ += varint_bytes(head) + bytes_after(head);
  }
}

void Record::write(char* to) const {
  to = write_varint(write_varint(to, difference_.ms), difference_.sequence);
  if (!shares_names_) {
    to = write_varint(to, fields_.size() / 2);
    for (size_t index = 0; index < fields_.size(); index += 2) {
      to = copy_bytes(write_varint(to, fields_[index].size()), fields_[index]);
    }
  }
  for (size_t index = 1; index < fields_.size(); index += 2) {
    const uint64_t head = head_of(fields_[index]);
    to = copy_bytes(write_varint(to, head), {fields_[index].data(), bytes_after(head)});
  }
}

}  // namespace stream

const char* StreamEntry::end() const {
  const char* next = values;
  for (size_t left = field_count; left > 0; --left) {
    const uint64_t head = read_varint(next);
    next += stream::bytes_after(head);
  }
  return next;
}

}  // namespace shmdis::partition

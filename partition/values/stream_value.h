#pragma once

#include "partition/keyspace.h"
#include "partition/value_type.h"
#include "partition/values/stream_groups.h"
#include "partition/values/stream_node.h"
#include "partition/values/stream_receipts.h"

namespace shmdis::partition {

extern const ValueType kStreamType;

namespace stream {

struct Root {
  struct Counters {
    uint64_t size;
    uint64_t added;    // how many entries it has ever had
    StreamId last_id;  // new entries must have a greater one
  };

  Counters counters;
  StreamId greatest_deleted_id;  // trimming does not count
  shm::Offset last_node;
  IdIndex<Node> nodes;
  NameIndex<Group> groups;
  Receipts receipts;
};
static_assert(sizeof(Root) == 128);

}  // namespace stream

// Reads the stream in an Item that holds one. A stream always has a body, and stays when it has no entries.
// To change it, use a StreamEditor instead.
class StreamValue {
 public:
  // Returns false to stop.
  using Visitor = FunctionRef<bool(const StreamEntry&)>;

  explicit StreamValue(const Item& item) : StreamValue(item.keyspace().base(), item.body<stream::Root>()) {}

  [[nodiscard]] const char* base() const { return base_; }
  [[nodiscard]] const stream::Root& root() const { return root_; }
  [[nodiscard]] size_t size() const { return root_.counters.size; }
  [[nodiscard]] const StreamId& last_id() const { return root_.counters.last_id; }

  // Both visit the entries from `least` to `greatest` inclusive.
  void for_each(const StreamId& least, const StreamId& greatest, Visitor visit) const;
  void for_each_reversed(const StreamId& least, const StreamId& greatest, Visitor visit) const;
  [[nodiscard]] std::optional<StreamEntry> find(const StreamId& id) const;
  [[nodiscard]] std::optional<StreamEntry> front() const;
  [[nodiscard]] std::optional<StreamEntry> back() const;
  // The least id if there are no entries.
  [[nodiscard]] StreamId first_id() const;

  [[nodiscard]] const stream::Group* group(std::string_view name) const { return root_.groups.find(base_, name); }
  // Whether some group has yet to read this id.
  [[nodiscard]] bool is_unread(const StreamId& id) const;
  // Whether some group has yet to read or acknowledge this id.
  [[nodiscard]] bool is_needed(const StreamId& id) const;

  // Where entries have been deleted from the middle these two may not know a count, exactly when Redis does not.
  // How many entries a group has yet to read.
  [[nodiscard]] std::optional<int64_t> lag(const stream::Progress& progress) const;
  // A group's progress once it has read its next entry, which has this id. `first` is first_id().
  [[nodiscard]] stream::Progress advance(const stream::Progress& progress, const StreamId& id,
                                         const StreamId& first) const;

 protected:
  struct Place {
    const stream::Node* node;
    size_t index;
  };

  StreamValue(const char* base, const stream::Root& root) : base_(base), root_(root) {}
  // Of an entry that is not deleted.
  [[nodiscard]] std::optional<Place> locate(const StreamId& id) const;

 private:
  // The last node that starts at or before the id, or else the first.
  [[nodiscard]] shm::Tree::Cursor seek_node(const StreamId& id) const;
  [[nodiscard]] bool can_count_on(const stream::Progress& progress) const;
  [[nodiscard]] int64_t count_added_up_to(const StreamId& id, const StreamId& first) const;

  const char* base_;
  const stream::Root& root_;
};

}  // namespace shmdis::partition

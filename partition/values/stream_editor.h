#pragma once

#include "partition/values/stream_value.h"

namespace shmdis::partition {

// What deleting an entry does about the groups that refer to it.
enum class References : uint8_t {
  keep,     // it may stay pending
  remove,   // it stops being pending
  respect,  // it is not deleted while a group has yet to read or acknowledge it
};

struct StreamTrim {
  // Entries go while the stream is larger than this and their ids are below that.
  uint64_t kept_size = 0;
  std::optional<StreamId> least_kept_id;
  bool whole_nodes = false;
  uint64_t most = 0;  // stop at the node that could remove more than this in all; 0 for no limit
  References references = References::keep;
};

// Changes the stream in an Item. Making an editor may move the stream, so make one for each command, before looking
// at any of its parts; they then stay put. Changes throw OutOfMemory.
//
// To rebuild a stream: `create`, `append` each entry, `set_history`, then add its groups and receipts.
//
// As in Redis, watchers hear of changes to the entries, but not of what groups do with them.
class StreamEditor : public StreamValue {
 public:
  // When a node is closed and another begun. 0 is no limit, but a node also closes at 16 KB.
  struct NodeLimits {
    uint64_t size_bytes;
    uint64_t entries;
  };
  enum class Erasure : int8_t { missing = -1, erased = 1, still_needed = 2 };

  // Puts an empty stream at a missing key.
  static void create(Item& item, const stream::Receipts::Limits& limits);
  explicit StreamEditor(Item& item) : StreamEditor(item, item.open_body<stream::Root>()) {}

  // The id must be greater than last_id().
  void append(const StreamId& id, StreamFields fields, const NodeLimits& limits);
  Erasure erase(const StreamId& id, References references);
  // Returns how many entries went.
  size_t trim(const StreamTrim& trim);
  // `last_id` must not be less than any entry's.
  void set_history(const StreamId& last_id, uint64_t added, const StreamId& greatest_deleted_id);

  // The name must be new.
  const stream::Group& add_group(std::string_view name, const stream::Progress& progress);
  void remove_group(const stream::Group& group);
  [[nodiscard]] stream::GroupEditor edit(const stream::Group& group) const { return {arena_, group}; }
  // For the changes that stream::Receipts makes.
  [[nodiscard]] const shm::Arena& arena() const { return arena_; }
  // Call one of these after a change through `edit` or `arena`. The second also wakes blocked readers.
  void count_change() const { item_.count_change(); }
  void announce_change() const { item_.changed(); }

 private:
  StreamEditor(Item& item, const BodyEdit<stream::Root>& body)
      : StreamValue(item.keyspace().base(), body.root),
        item_(item),
        arena_(body.arena),
        transaction_(body.arena.transaction()) {}

  bool append_to_last_node(const StreamId& id, StreamFields fields, const NodeLimits& limits);
  void append_node(const StreamId& id, StreamFields fields);
  const stream::Node& resize_last_node(size_t size_bytes);
  void cut_last_node(const StreamId& last_id);
  void trim_entries(const stream::Node& node, const StreamTrim& trim);
  // Deals with the references to an entry that is to be deleted. False if it must stay.
  bool settle_references(const StreamId& id, References references);
  void mark_deleted(const stream::Node& node, size_t index);
  void remove_node(const stream::Node& node);

  Item& item_;
  shm::Arena arena_;
  shm::Transaction& transaction_;
};

}  // namespace shmdis::partition

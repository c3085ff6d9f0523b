#pragma once

#include "partition/catalog.h"
#include "partition/entry.h"

namespace shmdis::partition {

class Keyspace;

// A body and the arena through which it changes.
template <class Root>
struct BodyEdit {
  shm::Arena arena;
  const Root& root;
};

// A key, present or not, in a partition that the transaction holds. Every change to a key goes through here, which is
// where watchers hear of it. Changes throw OutOfMemory, or Busy if a snapshot must take the key first.
//
// An Item lasts for one command and borrows its key's name. Do not change a key through one Item and go on using
// another for the same key. A view of a value stays valid for the command unless that value changes, and bytes that
// are passed in must not be a view of the value that they change.
class Item {
 public:
  Item(Keyspace& keyspace, const Database& database, const Partition& partition, const Space& space, const Key& key,
       const Entry* entry)
      : keyspace_(&keyspace), database_(&database), partition_(&partition), space_(&space), key_(key), entry_(entry) {}

  explicit operator bool() const { return entry_ != nullptr; }
  [[nodiscard]] const Key& key() const { return key_; }
  [[nodiscard]] const Database& database() const { return *database_; }
  [[nodiscard]] const Partition& partition() const { return *partition_; }
  [[nodiscard]] Keyspace& keyspace() const { return *keyspace_; }
  [[nodiscard]] bool is_data() const { return space_ == &partition_->data; }
  [[nodiscard]] bool is_same_key(const Item& other) const {
    return space_ == other.space_ && key_.name == other.key_.name;
  }

  // These need the key to be present.
  [[nodiscard]] const Entry& entry() const { return *entry_; }
  [[nodiscard]] Type type() const { return entry_->type; }
  [[nodiscard]] bool has_body() const { return entry_->form == Form::body; }
  [[nodiscard]] size_t memory_bytes() const;

  [[nodiscard]] int64_t deadline_ms() const { return entry_ != nullptr ? entry_->deadline_ms() : kNoDeadline; }
  // The bytes of a string or a packed collection. Empty if the key is missing.
  [[nodiscard]] std::string_view value() const {
    if (entry_ == nullptr) return {};
    return entry_->form == Form::inside ? entry_->stored() : outside_value();
  }

  // Replaces whatever the key held.
  void assign(Type type, std::string_view bytes, int64_t deadline_ms) {
    copy_bytes(assign_uninitialised(type, bytes.size(), deadline_ms), bytes);
  }
  char* assign_uninitialised(Type type, size_t size, int64_t deadline_ms);
  // The same for a string; see Entry::FullPrefix.
  void assign_annotated(std::string_view bytes, int64_t deadline_ms, uint64_t annotation);
  // Replaces `removed` bytes at `offset` by `inserted` bytes, which the caller fills in. The key must be present.
  char* splice(size_t offset, size_t removed, size_t inserted);
  char* overwrite(size_t offset, size_t size) { return splice(offset, size, size); }
  void set_deadline(int64_t deadline_ms);
  // Has ValueType::expire_parts called once this time has passed. It may be early, but never late. Watchers do not
  // hear of it.
  void set_part_deadline(int64_t part_deadline_ms);
  void set_access(uint32_t access) const { shm::poke(entry_->access, access); }
  void remove();

  // Both replace this key's value and deadline with those of another key.
  void copy_from(const Item& source);
  void move_from(Item& source);

  template <class Root>
  [[nodiscard]] const Root& body() const {
    return *reinterpret_cast<const Root*>(&body_header() + 1);
  }
  // Replaces the value with a body whose root is all zeros. The key keeps its deadlines, and a view of the old value
  // stays valid for the command.
  // `expected_bytes` is about how much is to be put in it at once, so that a large body need not move afterwards.
  template <class Root>
  BodyEdit<Root> start_body(Type type, size_t expected_bytes = 0) {
    const shm::Arena arena = start_body(type, sizeof(Root), expected_bytes);
    return {arena, body<Root>()};
  }
  // Call this for each element that changes, and only for a real change. It may move the whole body, so pointers into
  // it from before lead to a copy that can be read for the rest of the command but is no longer the value.
  template <class Root>
  BodyEdit<Root> edit_body() {
    const BodyEdit<Root> edit = open_body<Root>();
    changed();
    return edit;
  }
  // The same, for a caller that may change nothing. After a change it must call one of the two below.
  template <class Root>
  BodyEdit<Root> open_body() {
    const shm::Arena arena = prepare_body();
    return {arena, body<Root>()};
  }
  void changed() const;
  // For a change that watchers do not hear of.
  void count_change() const;
  // Visits a body's blocks, unless it has a heap of its own.
  void for_each_shared_block(FunctionRef<void(shm::Offset)> visit) const;
  // Copies a body to new blocks. That is not a change to the key.
  void move_body();

 private:
  friend class Keyspace;

  struct Shape {
    Type type;
    Form form;
    size_t stored_size;
    int64_t deadline_ms;
    int64_t part_deadline_ms = kNoDeadline;
    bool edited = false;
    bool is_change = true;  // to anything that a client can see
    uint64_t annotation = 0;
  };

  [[nodiscard]] shm::Transaction& transaction() const;
  [[nodiscard]] const shm::Budget& budget() const;
  [[nodiscard]] shm::Arena entries() const { return {transaction(), {&space_->entries, &budget()}}; }
  [[nodiscard]] shm::Arena nodes() const { return {transaction(), {&space_->nodes, &budget()}}; }
  [[nodiscard]] Shape shape() const;
  [[nodiscard]] std::string_view outside_value() const;
  [[nodiscard]] const BodyHeader& body_header() const;

  // Makes the entry this shape, in place or in a new block, and returns where its stored value goes.
  char* reshape(const Shape& shape);
  void reshape_keeping_value(const Shape& shape);
  void store_value(Shape shape, Form form, std::string_view stored);
  void store_bytes(const Shape& shape, std::string_view bytes);
  char* store_outside(const Shape& shape, size_t size, size_t capacity);
  void will_change() const;
  void count_part_deadline(int change) const;
  void free_value() const;
  void unlink();

  shm::Arena start_body(Type type, size_t root_bytes, size_t expected_bytes);
  shm::Arena prepare_body();
  [[nodiscard]] shm::Arena arena_of(const BodyHeader& header) const;
  [[nodiscard]] const BodyHeader& new_body(size_t root_bytes, bool own_heap) const;
  [[nodiscard]] shm::Offset clone_body(const Item& source) const;
  void free_body() const;

  Keyspace* keyspace_;
  const Database* database_;
  const Partition* partition_;
  const Space* space_;
  Key key_;
  const Entry* entry_;
};

}  // namespace shmdis::partition

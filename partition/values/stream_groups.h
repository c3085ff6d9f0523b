// A stream's consumer groups. An entry that a group has delivered is pending until it is acknowledged. Its one Pending
// block is in the group's index, in its consumer's index, and in the group's queue, which is in order of delivery time.
// An entry that was released has no consumer and the time 0, and those come first in the queue, oldest first.
#pragma once

#include "partition/values/stream_index.h"

namespace shmdis::partition::stream {

struct Pending {
  struct Delivery {
    shm::Offset consumer;  // 0 once released
    int64_t time_ms;
    int64_t count;
  };

  StreamId id;
  Delivery delivery;
  shm::Offset earlier;
  shm::Offset later;

  [[nodiscard]] const StreamId& key() const { return id; }
  [[nodiscard]] bool is_released() const { return delivery.consumer == 0; }
  [[nodiscard]] bool is_idle(int64_t now_ms, int64_t least_ms) const {
    return is_released() || least_ms <= 0 || now_ms - delivery.time_ms >= least_ms;
  }
  // Empty once released.
  [[nodiscard]] std::string_view consumer_name(const char* base) const;
  // The count after one more delivery.
  [[nodiscard]] int64_t next_count() const { return delivery.count + (delivery.count < INT64_MAX ? 1 : 0); }
};

struct Consumer : Named<Consumer> {
  static constexpr int64_t kNever = -1;

  int64_t seen_ms;    // when it last asked for entries
  int64_t active_ms;  // when it last got any
  IdIndex<Pending> pending;
};

// How far a group has read.
struct Progress {
  static constexpr int64_t kUnknown = -1;

  StreamId last_id;
  int64_t entries_read;  // how many entries had been added up to `last_id`
};

struct Group : Named<Group> {
  Progress progress;
  NameIndex<Consumer> consumers;
  IdIndex<Pending> pending;
  shm::Offset earliest;  // the ends of the queue
  shm::Offset latest;
  shm::Offset last_released;
  uint64_t released_count;

  // Goes along the queue until `visit` returns false.
  void for_each_by_time(const char* base, FunctionRef<bool(const Pending&)> visit) const;
  // Visits every block that the group owns, but not its own.
  void for_each_block(const char* base, FunctionRef<void(shm::Offset)> visit) const;
  void audit(shm::Audit& audit) const;
};
static_assert(sizeof(Pending) == 56 && sizeof(Consumer) == 40 && sizeof(Group) == 96);

// Changes one group. Get it from StreamEditor.
class GroupEditor {
 public:
  GroupEditor(const shm::Arena& arena, const Group& group)
      : arena_(arena), transaction_(arena.transaction()), group_(group) {}

  void set_progress(const Progress& progress) const { transaction_.set(group_.progress, progress); }

  // The name must be new.
  [[nodiscard]] const Consumer& add_consumer(std::string_view name, int64_t seen_ms) const;
  // Its pending entries go too.
  void remove_consumer(const Consumer& consumer) const;
  void set_seen(const Consumer& consumer, int64_t time_ms) const { transaction_.set(consumer.seen_ms, time_ms); }
  void set_active(const Consumer& consumer, int64_t time_ms) const { transaction_.set(consumer.active_ms, time_ms); }

  // Makes an id pending for a consumer, or released if that is null. `known` is its Pending, if it has one already.
  // Its place in the queue is sought from the latest end, so rebuild a group in order of time.
  void deliver(const StreamId& id, const Pending* known, const Consumer* consumer, int64_t time_ms,
               int64_t count) const;
  // Ends an id's being pending. False if it was not.
  bool forget(const StreamId& id) const;  // NOLINT(modernize-use-nodiscard)

  // Fills a new group with the consumers and pending entries of another.
  void copy_from(const Group& source) const;

 private:
  [[nodiscard]] const Pending& pending_at(shm::Offset block) const { return transaction_.at<Pending>(block); }
  [[nodiscard]] const Consumer& consumer_at(shm::Offset block) const { return transaction_.at<Consumer>(block); }
  void join(shm::Offset earlier, shm::Offset later) const;
  void enqueue(const Pending& pending) const;
  void dequeue(const Pending& pending) const;

  shm::Arena arena_;
  shm::Transaction& transaction_;
  const Group& group_;
};

}  // namespace shmdis::partition::stream

#include "partition/values/stream_groups.h"

namespace shmdis::partition::stream {

std::string_view Pending::consumer_name(const char* base) const {
  return is_released() ? "" : block_at<Consumer>(base, delivery.consumer).name();
}

void Group::for_each_by_time(const char* base, FunctionRef<bool(const Pending&)> visit) const {
  for (shm::Offset block = earliest; block != 0 && visit(block_at<Pending>(base, block));) {
    block = block_at<Pending>(base, block).later;
  }
}

void Group::for_each_block(const char* base, FunctionRef<void(shm::Offset)> visit) const {
  pending.for_each_block(base, visit);
  consumers.for_each_block(base, visit);
  consumers.for_each(base, [&](const Consumer& consumer) { consumer.pending.tree().for_each_block(base, visit); });
}

void Group::audit(shm::Audit& audit) const {
  using shm::Audit;
  const char* base = audit.base();
  pending.audit(audit);
  consumers.audit(audit);
  size_t owned = 0;
  consumers.for_each(base, [&](const Consumer& consumer) {
    consumer.pending.audit(audit);
    owned += consumer.pending.size();
    consumer.pending.for_each(base, [&](const Pending& each) {
      Audit::require(
          &block_at<Consumer>(base, each.delivery.consumer) == &consumer && pending.find(base, each.id) == &each,
          "a consumer has a pending entry that is not its own");
    });
  });
  size_t queued = 0;
  shm::Offset earlier = 0;
  shm::Offset released = 0;
  int64_t time_ms = 0;
  for_each_by_time(base, [&](const Pending& each) {
    Audit::require(pending.find(base, each.id) == &each && each.earlier == earlier &&
                       each.delivery.time_ms >= time_ms && each.is_released() == (queued++ < released_count),
                   "a group's queue of pending entries is out of order");
    earlier = static_cast<shm::Offset>(bytes_of(each).data() - base);
    released = each.is_released() ? earlier : released;
    time_ms = each.delivery.time_ms;
    return true;
  });
  Audit::require(
      queued == pending.size() && owned + released_count == queued && earlier == latest && released == last_released,
      "a group's counts of pending entries disagree");
}

const Consumer& GroupEditor::add_consumer(std::string_view name, int64_t seen_ms) const {
  Consumer& consumer = Consumer::create(arena_, group_.consumers, name);
  consumer.seen_ms = seen_ms;
  consumer.active_ms = Consumer::kNever;
  return consumer;
}

void GroupEditor::remove_consumer(const Consumer& consumer) const {
  consumer.pending.for_each(transaction_.base(), [&](const Pending& pending) {
    dequeue(pending);
    group_.pending.remove_and_free(arena_, pending);
  });
  consumer.pending.tree().for_each_block(transaction_.base(), [&](shm::Offset block) { arena_.free(block); });
  group_.consumers.remove_and_free(arena_, consumer);
}

void GroupEditor::deliver(const StreamId& id, const Pending* known, const Consumer* consumer, int64_t time_ms,
                          int64_t count) const {
  const Pending::Delivery delivery{consumer != nullptr ? transaction_.offset_of(consumer) : 0, time_ms, count};
  const shm::Offset old_consumer = known != nullptr ? known->delivery.consumer : 0;
  if (known != nullptr) {
    dequeue(*known);
    transaction_.set(known->delivery, delivery);
  } else {
    known = &(arena_.create<Pending>() = {id, delivery});
    group_.pending.insert(arena_, *known);
  }
  enqueue(*known);
  if (old_consumer == delivery.consumer) return;
  if (old_consumer != 0) consumer_at(old_consumer).pending.remove(arena_, *known);
  if (consumer != nullptr) consumer->pending.insert(arena_, *known);
}

bool GroupEditor::forget(const StreamId& id) const {
  const Pending* pending = group_.pending.find(transaction_.base(), id);
  if (pending == nullptr) return false;
  dequeue(*pending);
  if (!pending->is_released()) consumer_at(pending->delivery.consumer).pending.remove(arena_, *pending);
  group_.pending.remove_and_free(arena_, *pending);
  return true;
}

void GroupEditor::copy_from(const Group& source) const {
  const char* base = transaction_.base();
  set_progress(source.progress);
  source.consumers.for_each(
      base, [&](const Consumer& each) { set_active(add_consumer(each.name(), each.seen_ms), each.active_ms); });
  source.for_each_by_time(base, [&](const Pending& each) {
    const Consumer* consumer =
        each.is_released() ? nullptr : group_.consumers.find(base, consumer_at(each.delivery.consumer).name());
    deliver(each.id, nullptr, consumer, each.delivery.time_ms, each.delivery.count);
    return true;
  });
}

// Makes two blocks neighbours in the queue. Either may be 0, for its end.
void GroupEditor::join(shm::Offset earlier, shm::Offset later) const {
  transaction_.set(earlier != 0 ? pending_at(earlier).later : group_.earliest, later);
  transaction_.set(later != 0 ? pending_at(later).earlier : group_.latest, earlier);
}

void GroupEditor::enqueue(const Pending& pending) const {
  const shm::Offset block = transaction_.offset_of(&pending);
  shm::Offset earlier = group_.latest;
  if (pending.is_released()) {
    earlier = group_.last_released;
    transaction_.set(group_.last_released, block);
    ++transaction_.edit(group_.released_count);
  }
  while (earlier != 0 && pending_at(earlier).delivery.time_ms > pending.delivery.time_ms) {
    earlier = pending_at(earlier).earlier;
  }
  join(block, earlier != 0 ? pending_at(earlier).later : group_.earliest);
  join(earlier, block);
}

void GroupEditor::dequeue(const Pending& pending) const {
  if (pending.is_released()) {
    --transaction_.edit(group_.released_count);
    if (group_.last_released == transaction_.offset_of(&pending))
      transaction_.set(group_.last_released, pending.earlier);
  }
  join(pending.earlier, pending.later);
}

}  // namespace shmdis::partition::stream

#include "partition/values/stream_receipts.h"

namespace shmdis::partition::stream {
namespace {

// Before any receipt could lapse.
constexpr int64_t kDawnMs = 0;

void free_oldest(const shm::Arena& arena, const Producer& producer) {
  const auto& receipt = arena.transaction().at<Receipt>(producer.oldest);
  arena.transaction().set(producer.oldest, receipt.newer);
  producer.receipts.remove_and_free(arena, receipt);
}

}  // namespace

bool Receipts::has_lapsed(const Receipt& receipt, int64_t now_ms) const {
  const int64_t horizon_ms = now_ms - int64_t{limits.duration_seconds} * 1000;
  return horizon_ms >= 0 && receipt.entry_id.ms <= static_cast<uint64_t>(horizon_ms);
}

void Receipts::for_each(const char* base, int64_t now_ms, Visitor visit) const {
  producers.for_each(base, [&](const Producer& producer) {
    bool lapsed = true;  // they lapse in order, so one with an old id may outlast its time
    for (shm::Offset block = producer.oldest; block != 0;) {
      const auto& receipt = block_at<Receipt>(base, block);
      lapsed = lapsed && has_lapsed(receipt, now_ms);
      if (!lapsed) visit(producer, receipt);
      block = receipt.newer;
    }
  });
}

void Receipts::for_each_block(const char* base, FunctionRef<void(shm::Offset)> visit) const {
  producers.for_each_block(base, visit);
  producers.for_each(base, [&](const Producer& producer) { producer.receipts.for_each_block(base, visit); });
}

void Receipts::audit(shm::Audit& audit) const {
  const char* base = audit.base();
  producers.audit(audit);
  producers.for_each(base, [&](const Producer& producer) {
    producer.receipts.audit(audit);
    shm::Offset block = producer.oldest;
    for (size_t left = producer.receipts.size(); left > 0; --left) {
      const auto& receipt = block_at<Receipt>(base, block);
      shm::Audit::require(block != 0 && producer.receipts.find(base, receipt.name()) == &receipt &&
                              (block == producer.newest) == (left == 1),
                          "a producer's list of receipts is broken");
      block = receipt.newer;
    }
    shm::Audit::require(producer.receipts.size() != 0 && block == 0, "a producer's count of receipts is wrong");
  });
}

std::optional<StreamId> Receipts::recall(const shm::Arena& arena, int64_t now_ms, std::string_view producer_name,
                                         std::string_view message) const {
  const char* base = arena.transaction().base();
  const Producer* producer = producers.find(base, producer_name);
  if (producer == nullptr || !free_lapsed(arena, now_ms, *producer)) return std::nullopt;
  const Receipt* receipt = producer->receipts.find(base, message);
  return receipt != nullptr ? std::optional(receipt->entry_id) : std::nullopt;
}

void Receipts::add(const shm::Arena& arena, std::string_view producer_name, std::string_view message,
                   const StreamId& id) const {
  shm::Transaction& transaction = arena.transaction();
  const Producer* known = producers.find(transaction.base(), producer_name);
  const Producer& producer = known != nullptr ? *known : Producer::create(arena, producers, producer_name);
  Receipt& receipt = Receipt::create(arena, producer.receipts, message);
  receipt.entry_id = id;
  const shm::Offset block = transaction.offset_of(&receipt);
  transaction.set(known != nullptr ? transaction.at<Receipt>(producer.newest).newer : producer.oldest, block);
  transaction.set(producer.newest, block);
  ++transaction.edit(totals.added);
  if (producer.receipts.size() > limits.most_per_producer) free_oldest(arena, producer);
}

void Receipts::sweep(const shm::Arena& arena, int64_t now_ms, uint64_t turn) const {
  for (uint64_t rank = 2 * turn; rank < 2 * turn + 2 && producers.size() != 0; ++rank) {
    free_lapsed(arena, now_ms, producers.at(arena.transaction().base(), rank % producers.size()));
  }
}

bool Receipts::free_lapsed(const shm::Arena& arena, int64_t now_ms, const Producer& producer) const {
  while (producer.oldest != 0 && has_lapsed(arena.transaction().at<Receipt>(producer.oldest), now_ms)) {
    free_oldest(arena, producer);
  }
  if (producer.oldest != 0) return true;
  producer.receipts.tree().for_each_block(arena.transaction().base(), [&](shm::Offset block) { arena.free(block); });
  producers.remove_and_free(arena, producer);
  return false;
}

void Receipts::set_limits(const shm::Arena& arena, const Limits& new_limits) const {
  if (new_limits == limits) return;
  for_each_block(arena.transaction().base(), [&](shm::Offset block) { arena.free(block); });
  arena.transaction().set(*this, {{}, new_limits, totals});
}

void Receipts::copy_from(const shm::Arena& arena, const Receipts& source) const {
  set_limits(arena, source.limits);
  source.for_each(arena.transaction().base(), kDawnMs, [&](const Producer& producer, const Receipt& receipt) {
    add(arena, producer.name(), receipt.name(), receipt.entry_id);
  });
  arena.transaction().set(totals, source.totals);
}

}  // namespace shmdis::partition::stream

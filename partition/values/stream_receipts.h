// What makes XADD idempotent: for each producer, receipts that give the entry which each of its latest messages became.
// A receipt lapses a fixed time after its entry's id. Lapsed receipts are never seen, and later additions to the stream
// free them.
#pragma once

#include "partition/values/stream_index.h"

namespace shmdis::partition::stream {

struct Receipt : Named<Receipt> {
  StreamId entry_id;
  shm::Offset newer;
};

struct Producer : Named<Producer> {
  NameIndex<Receipt> receipts;  // never empty
  shm::Offset oldest;
  shm::Offset newest;
};

struct Receipts {
  struct Limits {
    uint32_t duration_seconds;
    uint32_t most_per_producer;

    bool operator==(const Limits&) const = default;
  };
  struct Totals {
    uint64_t added;
    uint64_t duplicates;
  };
  using Visitor = FunctionRef<void(const Producer&, const Receipt&)>;

  NameIndex<Producer> producers;
  Limits limits;
  Totals totals;

  // Visits the receipts that have not lapsed, a producer at a time and oldest first.
  void for_each(const char* base, int64_t now_ms, Visitor visit) const;
  void for_each_block(const char* base, FunctionRef<void(shm::Offset)> visit) const;
  void audit(shm::Audit& audit) const;

  // The entry that a message became, if it is remembered. Frees the producer's lapsed receipts first.
  [[nodiscard]] std::optional<StreamId> recall(const shm::Arena& arena, int64_t now_ms, std::string_view producer_name,
                                               std::string_view message) const;
  // `recall` must have found nothing. The producer's oldest receipt gives way if it has too many.
  void add(const shm::Arena& arena, std::string_view producer_name, std::string_view message, const StreamId& id) const;
  void count_duplicate(shm::Journal& journal) const { ++journal.edit(totals.duplicates); }
  // Frees the lapsed receipts of two producers, chosen by `turn`, which outpaces the one that an entry can add.
  void sweep(const shm::Arena& arena, int64_t now_ms, uint64_t turn) const;
  // A change of limits forgets every receipt.
  void set_limits(const shm::Arena& arena, const Limits& new_limits) const;
  // Fills empty receipts from others.
  void copy_from(const shm::Arena& arena, const Receipts& source) const;

 private:
  [[nodiscard]] bool has_lapsed(const Receipt& receipt, int64_t now_ms) const;
  // Returns false if the producer went too.
  bool free_lapsed(const shm::Arena& arena, int64_t now_ms, const Producer& producer) const;  // NOLINT(*-nodiscard)
};
static_assert(sizeof(Receipt) == 32 && sizeof(Producer) == 40 && sizeof(Receipts) == 40);

}  // namespace shmdis::partition::stream

// A store for tests that work below the protocol.
#pragma once

#include <gtest/gtest.h>

#include <memory>
#include <optional>
#include <string>

#include "partition/keyspace.h"
#include "shm/audit.h"
#include "tests/support/files.h"

namespace shmdis::test {

inline constexpr uint64_t kMiB = 1 << 20;

// A slot of its own in a store, with a keyspace that follows the clock of ScratchStore.
struct Attachment {
  Attachment(const shm::Segment& segment, uint32_t partition_count = 1);

  std::unique_ptr<shm::Transaction> transaction;
  partition::Keyspace keyspace;
};

// A key of database 0, as a writing command finds it. The name must outlive the item.
partition::Item item(partition::Keyspace& keyspace, std::string_view name);

// Every key of every database with its type, deadlines and bytes, in order. It does not look inside bodies.
std::string describe_keys(partition::Keyspace& keyspace);

// A new store under /dev/shm, removed afterwards. Its clock stands still until `advance_clock` moves it.
class ScratchStore {
 public:
  using Operation = FunctionRef<void(partition::Keyspace&)>;
  using Describer = FunctionRef<std::string(partition::Keyspace&)>;
  static constexpr int64_t kStartMs = 1'800'000'000'000;

  explicit ScratchStore(uint32_t partition_count = 4);

  const shm::Segment& segment() const { return segment_; }
  shm::Transaction& transaction() const { return *own_.transaction; }
  partition::Keyspace& keyspace() { return own_.keyspace; }
  const partition::Catalog& catalog() const { return own_.keyspace.catalog(); }
  const partition::Database& database(uint32_t index = 0) { return own_.keyspace.open(index); }
  uint64_t used_pages() const { return catalog().main.budget.used_pages; }

  int64_t now_ms() const { return own_.keyspace.now_ms(); }
  void advance_clock(int64_t elapsed_ms);

  // Runs `work` as one transaction.
  void run(FunctionRef<void()> work) { own_.keyspace.transact(work); }
  // For use inside `run`.
  partition::Item item(std::string_view name) { return test::item(own_.keyspace, name); }
  // Each of these is a transaction on database 0.
  void set(std::string_view name, std::string_view value, int64_t deadline_ms = partition::kNoDeadline);
  std::optional<std::string> get(std::string_view name);
  void remove(std::string_view name);

  // Checks every structure, first recovering the dead. `claim_more` accounts for what the catalog does not lead to.
  testing::AssertionResult audit(FunctionRef<void(shm::Audit&)> claim_more);
  testing::AssertionResult audit();

  // Runs `operation` in a child that is killed at its first journalled step, calls `check`, puts the store back as it
  // was, and so on for each step, or an even sample of `most_kills`. The first and last children run to the end, and
  // the store stays as the last leaves it. The operation runs its own transactions. Stops at the test's first failure.
  void kill_at_each_step(Operation operation, Operation check, uint64_t most_kills = 200);
  // Fails the test unless `operation`, as one transaction, changes the description, an abort restores it, and a death
  // at any step leaves the old one or the new. Audits each time. The store ends up with the operation done.
  void expect_atomic(Operation operation, Describer describe, uint64_t most_kills = 200);
  void expect_atomic(Operation operation, uint64_t most_kills = 200);

  // Runs `operation` in a child that is killed at this step, counting from 1. Returns how many steps it reached.
  uint64_t run_in_child(Operation operation, uint64_t fatal_step = UINT64_MAX);

 private:
  ScratchDirectory directory_{"/dev/shm"};
  shm::Segment segment_;
  Attachment own_;
};

}  // namespace shmdis::test

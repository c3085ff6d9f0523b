#include "tests/support/store.h"

#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <set>

#include "partition/audit.h"

namespace shmdis::test {
namespace {

// A fork costs ten times as much under the sanitizers.
constexpr uint64_t kMostSanitizedKills = 7;

using partition::Keyspace;

int64_t clock_ms = ScratchStore::kStartMs;

struct Steps {
  uint64_t reached;
  uint64_t fatal;
};

Steps& steps_shared_with_children() {
  static void* const page = mmap(nullptr, sizeof(Steps), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  return *static_cast<Steps*>(page);
}

void count_step() {
  Steps& steps = steps_shared_with_children();
  if (++steps.reached == steps.fatal) raise(SIGKILL);
}

// A copy of a store in which no transaction is running.
class Snapshot {
 public:
  explicit Snapshot(const shm::Segment& segment) {
    const shm::Offset data_start = segment.control().header.data_start;
    const size_t pages = segment.control().pool.frontier - shm::page_of(data_start);
    const auto save = [&](shm::Offset start, size_t size_bytes) {
      char* place = const_cast<char*>(segment.base() + start);
      parts_.emplace_back(place, std::string(place, size_bytes));
    };
    save(0, offsetof(shm::Control, slots) + (segment.control().slots_seen + kSpareSlots) * sizeof(shm::Slot));
    save(shm::kPageInfosStart, pages * sizeof(shm::PageInfo));
    save(data_start, pages * shm::kPageBytes);
  }

  void restore() const {
    for (const auto& [place, bytes] : parts_) std::memcpy(place, bytes.data(), bytes.size());
  }

 private:
  static constexpr uint32_t kSpareSlots = 16;

  std::vector<std::pair<char*, std::string>> parts_;
};

}  // namespace

Attachment::Attachment(const shm::Segment& segment, uint32_t partition_count)
    : transaction(shm::Transaction::claim_any(segment, 0)),
      keyspace(*transaction, partition::open_catalog(*transaction, partition_count), [] { return clock_ms; }) {
  keyspace.random() = shm::Random(transaction->slot_index());
}

partition::Item item(Keyspace& keyspace, std::string_view name) {
  return keyspace.write(keyspace.database(0), keyspace.key(name));
}

std::string describe_keys(Keyspace& keyspace) {
  std::set<std::string> lines;
  partition::lock_everything(keyspace);
  for (const partition::Database* database : keyspace.databases()) {
    for (const partition::Partition& partition : *database) {
      partition.data.table.for_each(keyspace.base(), [&](shm::Offset entry) {
        const partition::Item each = keyspace.item_at(*database, partition, partition.data, entry);
        const std::string_view bytes = each.has_body() ? "(body)" : each.value();
        lines.insert(fmt::format("{} {}: type {}, deadlines {} {}, {} bytes, hash {}\n", database->index,
                                 each.key().name, static_cast<int>(each.type()), each.deadline_ms(),
                                 each.entry().part_deadline_ms(), bytes.size(), shm::hash_bytes(bytes, 0)));
      });
    }
  }
  std::string text;
  for (const std::string& line : lines) text += line;
  return text;
}

ScratchStore::ScratchStore(uint32_t partition_count)
    : segment_(directory_.path(), shm::Segment::Mode::create), own_(segment_, partition_count) {
  advance_clock(kStartMs - clock_ms);
  own_.keyspace.open(0);
}

void ScratchStore::advance_clock(int64_t elapsed_ms) {
  clock_ms += elapsed_ms;
  own_.keyspace.read_clock();
}

void ScratchStore::set(std::string_view name, std::string_view value, int64_t deadline_ms) {
  run([&] { item(name).assign(partition::Type::string, value, deadline_ms); });
}

std::optional<std::string> ScratchStore::get(std::string_view name) {
  std::optional<std::string> value;
  run([&] {
    if (const partition::Item found = keyspace().read(database(), keyspace().key(name))) value = found.value();
  });
  return value;
}

void ScratchStore::remove(std::string_view name) {
  run([&] { item(name).remove(); });
}

testing::AssertionResult ScratchStore::audit(FunctionRef<void(shm::Audit&)> claim_more) {
  // A keyspace of its own, which remembers no database that a snapshot has since taken away.
  Keyspace auditor(transaction(), catalog(), [] { return clock_ms; });
  try {
    transaction().run([&] {
      partition::lock_everything(auditor);
      transaction().lock(transaction().control().pool.lock);
      shm::Audit audit(transaction());
      partition::audit_keyspace(audit, auditor);
      claim_more(audit);
      audit.finish();
    });
  } catch (const shm::Damage& damage) {
    return testing::AssertionFailure() << damage.what();
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult ScratchStore::audit() {
  return audit([](shm::Audit&) {});
}

uint64_t ScratchStore::run_in_child(Operation operation, uint64_t fatal_step) {
  Steps& steps = steps_shared_with_children();
  steps = {.fatal = fatal_step};
  const pid_t child = fork();
  if (child == 0) {
    [&]() noexcept {
      transaction().disown();
      Attachment attachment(segment_);
      attachment.transaction->set_step_hook(count_step);
      operation(attachment.keyspace);
      attachment.transaction->set_step_hook(nullptr);
    }();
    _exit(0);
  }
  int status = 0;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, steps.reached == fatal_step ? SIGKILL : 0) << "the child failed after step " << steps.reached;
  return steps.reached;
}

void ScratchStore::kill_at_each_step(Operation operation, Operation check, uint64_t most_kills) {
  const Snapshot before(segment_);
  const auto attempt = [&](uint64_t fatal_step) {
    before.restore();
    const uint64_t reached = run_in_child(operation, fatal_step);
    SCOPED_TRACE(fmt::format("{} at step {}", reached == fatal_step ? "killed" : "finished", reached));
    Keyspace checker(transaction(), catalog(), [] { return clock_ms; });
    check(checker);
    return reached;
  };
  const uint64_t steps = attempt(UINT64_MAX);
  EXPECT_GT(steps, 0U) << "the operation changes nothing";
  const uint64_t kills = std::min(steps, SHMDIS_SANITIZED ? kMostSanitizedKills : most_kills);
  for (uint64_t kill = 1; kill <= kills && !testing::Test::HasFailure(); ++kill) attempt(kill * steps / kills);
  attempt(UINT64_MAX);
}

void ScratchStore::expect_atomic(Operation operation, Describer describe, uint64_t most_kills) {
  const auto state_in = [&](Keyspace& keyspace) {
    std::string state;
    transaction().run([&] { state = describe(keyspace); });
    return state;
  };
  const std::string old_state = state_in(keyspace());
  run_in_child([&](Keyspace& keyspace) {
    operation(keyspace);
    keyspace.transaction().settle();
    keyspace.transaction().abort();
  });
  ASSERT_TRUE(audit()) << "after an abort";
  ASSERT_EQ(state_in(keyspace()), old_state) << "after an abort";

  std::optional<std::string> new_state;
  const auto check = [&](Keyspace& checker) {
    ASSERT_TRUE(audit());
    const std::string state = state_in(checker);
    if (!new_state) new_state = state;
    if (state != *new_state) {
      EXPECT_EQ(state, old_state);
    }
  };
  kill_at_each_step([&](Keyspace& keyspace) { keyspace.transact([&] { operation(keyspace); }); }, check, most_kills);
  EXPECT_NE(new_state, old_state) << "the description does not show the operation";
}

void ScratchStore::expect_atomic(Operation operation, uint64_t most_kills) {
  expect_atomic(operation, &describe_keys, most_kills);
}

}  // namespace shmdis::test

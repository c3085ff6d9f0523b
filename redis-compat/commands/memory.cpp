#include <malloc.h>

#include "redis-compat/engine/engine.h"
#include "redis-compat/monitoring/totals.h"

namespace shmdis::compat {
namespace {

// Every value keeps its own size, so there is nothing to sample.
void usage(Call& call) {
  for (Options options = call.options(3); options;) {
    if (!options.take("samples", 1) || to_integer(options.next()) < 0) fail(kSyntaxError);
  }
  const Item item = call.keyspace.find(call.database, call.key(2));
  item ? call.reply.integer(static_cast<int64_t>(item.memory_bytes())) : call.reply.null();
}

void stats(Call& call) {
  const Totals totals(call.engine);
  const uint64_t keys = totals(&partition::Census::keys);
  const MemoryTotals memory = totals.memory();
  const std::pair<std::string_view, uint64_t> figures[] = {
      {"peak.allocated", memory.peak_bytes},
      {"total.allocated", memory.used_bytes},
      {"clients.normal", memory.client_bytes},
      {"overhead.total", memory.system_bytes},
      {"keys.count", keys},
      {"keys.bytes-per-key", keys == 0 ? 0 : memory.used_bytes / keys},
      {"dataset.bytes", memory.used_bytes},
      {"store.bytes", memory.store_bytes},
      {"workers.bytes", memory.private_bytes},
  };
  call.reply.map(std::size(figures));
  for (const auto& [name, figure] : figures) call.reply.field(name, static_cast<int64_t>(figure));
}

void memory_doctor(Call& call) {
  constexpr uint64_t kNotableBytes = 64 << 20;
  const MemoryTotals memory = Totals(call.engine).memory();
  const partition::Account& account = *call.database.account;
  std::string text;
  if (account.policy == partition::Policy::noeviction &&
      shm::peek(account.budget.used_pages) > account.budget.limit_pages / 10 * 9) {
    text += "Keys fill over 90% of their limit and nothing is evicted, so writes will soon be refused.\n";
  }
  if (memory.client_bytes > kNotableBytes) {
    text += fmt::format("Clients' buffers hold {} bytes. CLIENT LIST shows whose they are.\n", memory.client_bytes);
  }
  if (memory.store_bytes > 2 * memory.used_bytes + kNotableBytes) {
    text += "The store holds much more than its keys need. MEMORY PURGE gives free pages back at once.\n";
  }
  call.reply.verbatim(text.empty() ? "No memory problem was found.\n" : text);
}

void malloc_stats(Call& call) { call.reply.verbatim("Stats not supported for the current allocator"); }

void purge(Call& call) {
  call.engine.effects().after_commit([&transaction = call.engine.transaction()] {
    malloc_trim(0);
    try {
      while (transaction.tidy_pool()) {
      }
    } catch (const shm::Busy&) {
      return;  // housekeeping does the rest
    }
  });
  call.reply.ok();
}

// clang-format off
constexpr CommandRow kMemoryRows[] = {
    {"memory|doctor", memory_doctor, 2, 0, {}, "", "Reports on memory problems, for a person."},
    {"memory|malloc-stats", malloc_stats, 2, 0, {}, "", "Says that the allocator keeps no statistics."},
    {"memory|purge", purge, 2, 0, {}, "", "Gives free memory back to the system at once."},
    {"memory|stats", stats, 2, 0, {}, "", "Returns figures on the use of memory."},
    {"memory|usage", usage, -3, kReadOnly, {key_at(2, kRO)},
     "key [SAMPLES count]", "Returns the bytes that a key and its value take."},
};
// clang-format on

}  // namespace

Family memory_commands() { return {Group::server, kMemoryRows}; }

}  // namespace shmdis::compat

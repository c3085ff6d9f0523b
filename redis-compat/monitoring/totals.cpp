#include "redis-compat/monitoring/totals.h"

#include <numeric>
#include <set>

#include "redis-compat/engine/engine.h"

namespace shmdis::compat {

using shm::peek;

double CommandTotals::estimated_ns() const {
  const uint64_t untimed = counters.calls - std::min(counters.calls, counters.timed_calls);
  const uint64_t usual_calls = counters.timed_calls - std::min(counters.timed_calls, counters.slow_calls);
  const uint64_t usual_ns = counters.timed_ns - std::min(counters.timed_ns, counters.slow_ns);
  const double each_ns = usual_calls == 0 ? 0 : static_cast<double>(usual_ns) / static_cast<double>(usual_calls);
  return static_cast<double>(counters.timed_ns) + static_cast<double>(untimed) * each_ns;
}

uint64_t CommandTotals::durations_count() const { return std::reduce(durations.begin(), durations.end()); }

double CommandTotals::percentile_ns(double percent) const {
  const double wanted = std::max(1.0, percent / 100 * static_cast<double>(durations_count()));
  unsigned bucket = 0;
  for (uint64_t seen = durations[0]; static_cast<double>(seen) < wanted && bucket + 1 < durations.size();) {
    seen += durations[++bucket];
  }
  return static_cast<double>(Durations::bucket_end_ns(bucket));
}

Totals::Totals(Engine& engine) : Totals(engine.keyspace(), engine.state()) {}

Totals::Totals(partition::Keyspace& keyspace, const ServerState& state) : keyspace_(keyspace), state_(state) {
  const uint64_t epoch = state.statistics_epoch;
  for (const Peer* peer : all_peers(keyspace.transaction(), state)) {
    if (peek(peer->statistics.epoch) == epoch) threads_.push_back(&peer->statistics);
  }
}

uint64_t Totals::operator()(uint64_t Statistics::*counter) const {
  uint64_t total = 0;
  for (const Statistics* thread : threads_) total += peek(thread->*counter);
  return total;
}

uint64_t Totals::operator()(uint64_t Usage::*gauge) const {
  uint64_t total = 0;
  for (const Usage& usage : state_.usages) total += peek(usage.*gauge);
  return total;
}

uint64_t Totals::operator()(uint64_t partition::Census::*figure) const {
  uint64_t total = 0;
  for (const partition::Database* database : keyspace_.databases()) total += take_census(*database).*figure;
  return total;
}

CommandTotals Totals::of_command(uint16_t id) const {
  using Of = Statistics::OfCommand;
  CommandTotals totals{};
  for (const Statistics* thread : threads_) {
    const Of& counters = thread->commands[id];
    for (const auto counter : {&Of::calls, &Of::timed_calls, &Of::timed_ns, &Of::rejected_calls, &Of::failed_calls,
                               &Of::slow_calls, &Of::slow_ns}) {
      totals.counters.*counter += peek(counters.*counter);
    }
    totals.counters.slowest_ns = std::max(totals.counters.slowest_ns, peek(counters.slowest_ns));
    if (peek(counters.timed_calls) == 0) continue;
    for (unsigned bucket = 0; bucket < Durations::kBuckets; ++bucket) {
      totals.durations[bucket] += peek(thread->durations[id].counts[bucket]);
    }
  }
  return totals;
}

MemoryTotals Totals::memory() const {
  partition::Keyspace& keyspace = keyspace_;
  const shm::Transaction& transaction = keyspace.transaction();
  MemoryTotals memory{.used_bytes = note_used_memory(keyspace, state_)};
  memory.peak_bytes = std::max(memory.used_bytes, state_.peak_bytes.load());
  memory.system_bytes = shm::kPageBytes * (peek(keyspace.catalog().system.budget.used_pages) +
                                           peek(transaction.control().root_budget.used_pages));
  memory.store_bytes = transaction.segment().held_bytes();
  memory.private_bytes = (*this)(&Usage::private_bytes);
  for_each_client(keyspace, state_, [&](const Peer&, const ClientRecord& record) {
    const ClientRecord::Activity& activity = record.activity;
    memory.client_bytes += activity.unparsed_bytes + activity.queued_bytes + activity.unsent_bytes;
  });
  return memory;
}

uint64_t note_used_memory(partition::Keyspace& keyspace, const ServerState& state) {
  std::set<const partition::Account*> accounts;
  for (const partition::Database* database : keyspace.databases()) accounts.insert(database->account);
  uint64_t used_bytes = 0;
  for (const partition::Account* account : accounts) used_bytes += peek(account->budget.used_pages) * shm::kPageBytes;
  if (used_bytes > state.peak_bytes) state.peak_bytes = used_bytes;
  return used_bytes;
}

void reset_statistics(partition::Keyspace& keyspace, const ServerState& state) {
  using partition::Partition;
  for (const partition::Database* database : keyspace.databases()) {
    keyspace.lock(*database);
    const_cast<partition::Tally&>(database->dictionary->tally_when_named) = {};
    for (const Partition& partition : database->array()) {
      for (const auto counter : {&Partition::hits, &Partition::misses, &Partition::expired, &Partition::expired_parts,
                                 &Partition::evicted}) {
        shm::poke(partition.*counter, 0);
      }
    }
  }
  state.peak_bytes = 0;
  ++state.statistics_epoch;
  ++state.version;
}

}  // namespace shmdis::compat

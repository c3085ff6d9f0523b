// SLOWLOG, LATENCY and MONITOR.
#include <algorithm>

#include "redis-compat/engine/engine.h"
#include "redis-compat/monitoring/slow_log.h"
#include "redis-compat/monitoring/totals.h"

namespace shmdis::compat {
namespace {

void slowlog_get(Call& call) {
  if (call.size() > 3) call.fail_subcommand_syntax();
  const int64_t wanted =
      call.size() == 2 ? 10 : to_integer_in(call[2], -1, INT64_MAX, "ERR count should be greater than or equal to -1");
  const SlowLog log(call.keyspace);
  const uint64_t count = std::min(static_cast<uint64_t>(wanted), log.size());
  call.reply.array(count);
  for (uint64_t id = log.next_id(); id-- > log.next_id() - count;) {
    call.reply.array(6);
    call.reply.integer(static_cast<int64_t>(id));
    call.reply.raw(log.entry(id));
  }
}

void slowlog_len(Call& call) { call.reply.integer(static_cast<int64_t>(SlowLog(call.keyspace).size())); }

void slowlog_reset(Call& call) {
  SlowLog(call.keyspace).trim(0);
  call.reply.ok();
}

void latest(Call& call) {
  const auto start = call.reply.defer();
  size_t events = 0;
  for (const std::string_view event : kLatencyEvents) {
    const std::vector<Spike> spikes = load_spikes(call.keyspace, event);
    if (spikes.empty()) continue;
    ++events;
    call.reply.array(4);
    call.reply.bulk(event);
    const Spike& last = spikes.back();
    for (const int64_t figure : {last.time_seconds, last.duration_ms, last.worst_ms}) call.reply.integer(figure);
  }
  call.reply.finish_array(start, events);
}

void history(Call& call) {
  const std::vector<Spike> spikes = load_spikes(call.keyspace, call[2]);
  call.reply.array(spikes.size());
  for (const Spike& spike : spikes) {
    call.reply.array(2);
    call.reply.integer(spike.time_seconds);
    call.reply.integer(spike.duration_ms);
  }
}

void latency_reset(Call& call) {
  const Words events = call.size() == 2 ? Words(kLatencyEvents) : call.words.subspan(2);
  call.reply.integer(std::ranges::count_if(events, [&](auto event) { return remove_spikes(call.keyspace, event); }));
}

void graph(Call& call) {
  constexpr int64_t kBarWidth = 60;
  const std::vector<Spike> spikes = load_spikes(call.keyspace, call[2]);
  if (spikes.empty()) fail("ERR No samples available for event '{}'", excerpt(call[2]));
  const auto [low, high] = std::ranges::minmax(spikes, {}, &Spike::duration_ms);
  std::string text = fmt::format("{} - high {} ms, low {} ms (all time high {} ms)\n{:-<80}\n", call[2],
                                 high.duration_ms, low.duration_ms, spikes.back().worst_ms, "");
  for (const Spike& spike : spikes) {
    text += fmt::format("{:>6}s ago {:#<{}} {} ms\n", call.now_ms() / 1000 - spike.time_seconds, "#",
                        spike.duration_ms * kBarWidth / high.duration_ms, spike.duration_ms);
  }
  call.reply.verbatim(text);
}

void latency_doctor(Call& call) {
  std::string text;
  for (const std::string_view event : kLatencyEvents) {
    const std::vector<Spike> spikes = load_spikes(call.keyspace, event);
    if (spikes.empty()) continue;
    int64_t total_ms = 0;
    for (const Spike& spike : spikes) total_ms += spike.duration_ms;
    text += fmt::format("{}: {} latency spikes (average {}ms). Worst all time event {}ms.\n", event, spikes.size(),
                        total_ms / std::ssize(spikes), spikes.back().worst_ms);
    text += event == kCommandEvent
                ? "SLOWLOG GET shows which commands were slow.\n"
                : "These commands do little work: look for huge values, or for workers short of a core.\n";
  }
  if (text.empty()) {
    text =
        call.settings().latency_monitor_threshold_ms != 0
            ? "No latency spike was observed.\n"
            : "Latency monitoring is disabled. Enable it with CONFIG SET latency-monitor-threshold <milliseconds>.\n";
  }
  call.reply.verbatim(text);
}

// Cumulative counts at powers of two microseconds, scaled up from the timed calls to all of them.
void write_histogram(resp::Writer& reply, const CommandTotals& totals) {
  const uint64_t calls = totals.counters.calls;
  reply.map(2);
  reply.field("calls", static_cast<int64_t>(calls));
  reply.bulk("histogram_usec");
  std::map<int64_t, uint64_t> seen_by_us;
  uint64_t seen = 0;
  for (unsigned bucket = 0; bucket < Durations::kBuckets; ++bucket) {
    seen += totals.durations[bucket];
    const uint64_t end_us = std::bit_ceil((Durations::bucket_end_ns(bucket) + 999) / 1000);
    if (totals.durations[bucket] != 0) seen_by_us[static_cast<int64_t>(end_us)] = seen;
  }
  reply.map(seen_by_us.size());
  for (const auto& [end_us, count] : seen_by_us) {
    reply.integer(end_us);
    reply.integer(static_cast<int64_t>(static_cast<__int128>(count) * calls / seen));
  }
}

void histogram(Call& call) {
  const CommandTable& table = call.engine.commands();
  std::vector<const Command*> commands;
  for (const std::string_view name : call.words.subspan(2)) {
    if (const Command* command = table.find(name)) {
      commands.push_back(command);
      commands.insert(commands.end(), command->subcommands.begin(), command->subcommands.end());
    }
  }
  if (call.size() == 2) {
    for (const Command& command : table.all()) commands.push_back(&command);
  }
  const Totals all(call.engine);
  const auto start = call.reply.defer();
  size_t shown = 0;
  for (const Command* command : commands) {
    const CommandTotals totals = all.of_command(command->id);
    if (totals.counters.calls == 0 || totals.durations_count() == 0) continue;
    call.reply.bulk(command->name);
    write_histogram(call.reply, totals);
    ++shown;
  }
  call.reply.finish_map(start, shown);
}

void monitor(Call& call) {
  if (call.caller != Call::Caller::client) fail("ERR MONITOR isn't allowed for DENY BLOCKING client");
  if ((call.session.modes & kMonitoring) != 0) return;
  call.engine.recorder().start_monitoring(call.session);
  call.reply.ok();
}

constexpr uint32_t kSlowlog = kAdmin | kLoading | kStale;
constexpr uint32_t kLatency = kSlowlog | kNoScript;

// clang-format off
constexpr CommandRow kLatencyRows[] = {
    {"slowlog|get", slowlog_get, -2, kSlowlog, {}, "[count]", "Returns the latest slow commands, newest first."},
    {"slowlog|len", slowlog_len, 2, kSlowlog, {}, "", "Counts the entries of the slow log."},
    {"slowlog|reset", slowlog_reset, 2, kSlowlog, {}, "", "Empties the slow log."},
    {"latency|doctor", latency_doctor, 2, kLatency, {}, "", "Sums up the latency spikes for a person."},
    {"latency|graph", graph, 3, kLatency, {}, "event", "Draws an event's latency spikes."},
    {"latency|histogram", histogram, -2, kLatency, {},
     "[command [command ...]]", "Returns the cumulative distribution of commands' times."},
    {"latency|history", history, 3, kLatency, {}, "event", "Returns an event's latency spikes."},
    {"latency|latest", latest, 2, kLatency, {}, "", "Returns the last and the worst spike of each event."},
    {"latency|reset", latency_reset, -2, kLatency, {}, "[event [event ...]]", "Forgets latency spikes."},
    {"monitor", monitor, 1, kLatency, {}, "", "Streams the commands that every worker runs."},
};
// clang-format on

}  // namespace

Family latency_commands() { return {Group::server, kLatencyRows}; }

}  // namespace shmdis::compat

#include "redis-compat/monitoring/recorder.h"

#include "redis-compat/clients/registry.h"
#include "redis-compat/engine/engine.h"
#include "redis-compat/monitoring/redaction.h"
#include "redis-compat/monitoring/slow_log.h"
#include "redis-compat/monitoring/totals.h"
#include "resp/words.h"

namespace shmdis::compat {
namespace {

using std::chrono::microseconds;
using std::chrono::milliseconds;
using std::chrono::steady_clock;

constexpr uint64_t kTimeOneCallIn = 128;
// A quick command on small values could pass a slow log threshold that is below this.
constexpr int64_t kLowThresholdUs = 1000;
constexpr microseconds kClockDrift(100);
constexpr size_t kMostKeptReports = 10000;

Registry monitors(Engine& engine) { return {engine.keyspace(), Registry::Kind::monitors}; }

// The first worker counts them in its own rate.
uint64_t calls_of_guests(const Engine& engine) {
  const shm::Transaction& transaction = engine.transaction();
  const uint32_t end = transaction.slot_index() == 0 ? shm::peek(transaction.control().slots_seen) : 0;
  uint64_t calls = 0;
  for (uint32_t index = kFirstGuestSlot; index < end; ++index) {
    const Peer* peer = find_peer(transaction, engine.state(), index);
    if (peer != nullptr && shm::peek(peer->statistics.epoch) == engine.statistics().epoch)
      calls += peer->statistics.total_calls();
  }
  return calls;
}

std::string slow_entry(const Call& call, microseconds elapsed) {
  const auto most_words = static_cast<size_t>(call.settings().slowlog_entry_max_argc);
  const size_t most_bytes = call.settings().slowlog_entry_max_string_len;
  const size_t shown = call.size() > most_words ? most_words - 1 : call.size();
  resp::Writer entry;
  entry.integer(partition::Keyspace::system_time_ms() / 1000);
  entry.integer(elapsed.count());
  entry.array(std::min(call.size(), most_words));
  for (const std::string_view word : redact(call.command, call.words.first(shown))) {
    const size_t hidden = word.size() - std::min(word.size(), most_bytes);
    entry.bulk(hidden == 0 ? std::string(word)
                           : fmt::format("{}... ({} more bytes)", word.substr(0, most_bytes), hidden));
  }
  if (shown < call.size()) entry.bulk(fmt::format("... ({} more arguments)", call.size() - shown));
  entry.bulk(call.session.labels.address);
  entry.bulk(call.session.labels.name);
  return std::string(entry.buffer().view());
}

std::string monitor_line(const Call& call) {
  std::string origin = call.session.labels.address;
  if (origin.ends_with(":0")) origin = "unix:" + origin.substr(0, origin.size() - 2);
  const int64_t now_us = duration_cast<microseconds>(std::chrono::system_clock::now().time_since_epoch()).count();
  std::string line = fmt::format("+{}.{:06} [{} {}]", now_us / 1'000'000, now_us % 1'000'000,
                                 call.session.database->index, call.caller == Call::Caller::script ? "lua" : origin);
  for (const std::string_view word : redact(call.command, call.words)) line += " " + resp::quote_word(word);
  return line + "\r\n";
}

}  // namespace

void Recorder::run(Call& call) {
  // A script is shown before its commands, and EXEC after them.
  const bool is_script =
      (call.command.flags & kRunsOthers) != 0 && static_cast<const Command&>(call.command).group == Group::scripting;
  if (monitored_ && is_script) tell_monitors(call);
  const auto start = steady_clock::now();
  const auto finish = [&] {
    const auto elapsed = steady_clock::now() - start;
    note(call, elapsed);
    if (monitored_ && (call.command.flags & (kAdmin | kSkipMonitor)) == 0 && !is_script) tell_monitors(call);
    return elapsed;
  };
  try {
    call.command.handler(call);
  } catch (const CommandError&) {
    finish();
    throw;
  }
  const auto elapsed = finish();
  if (call.caller != Call::Caller::client || (elapsed <= kClockDrift && reports_.empty())) return;
  engine_.effects().after_commit([this] {
    engine_.keyspace().read_clock();
    flush();
  });
}

void Recorder::note_untimed(const Call& call, std::chrono::nanoseconds elapsed) {
  note(call, elapsed);
  flush();
}

void Recorder::note(const Call& call, std::chrono::nanoseconds elapsed) {
  const auto& command = static_cast<const Command&>(call.command);
  const Settings& settings = engine_.settings();
  const Statistics::OfCommand& counters = engine_.statistics().commands[command.id];
  const auto elapsed_ns = static_cast<uint64_t>(elapsed.count());
  if (call.caller != Call::Caller::waker) {  // it was counted when it began to wait
    count(counters.timed_calls);
    count(counters.timed_ns, elapsed_ns);
    if (settings.latency_tracking) engine_.statistics().durations[command.id].add(elapsed_ns);
  }

  const int64_t elapsed_ms = duration_cast<milliseconds>(elapsed).count();
  if (settings.latency_monitor_threshold_ms != 0 && elapsed_ms >= settings.latency_monitor_threshold_ms) {
    const std::string_view event = (command.flags & kFast) != 0 ? kFastCommandEvent : kCommandEvent;
    reports_.push_back({Report::Kind::spike, std::string(event), elapsed_ms});
  }

  // The new threshold holds for the CONFIG SET that gives it.
  const int64_t threshold_us = command.name == "config|set"
                                   ? load_settings(call.keyspace, engine_.state()).slowlog_log_slower_than_us
                                   : settings.slowlog_log_slower_than_us;
  const auto elapsed_us = duration_cast<microseconds>(elapsed);
  if (threshold_us < 0 || elapsed_us.count() < threshold_us || (command.flags & kSkipSlowlog) != 0) return;
  const bool waits =
      call.caller == Call::Caller::waker ? call.reply.buffer().empty() : (call.session.modes & kBlocked) != 0;
  if (waits) return;
  count(counters.slow_calls);
  count(counters.slow_ns, elapsed_ns);
  shm::poke(counters.slowest_ns, std::max(counters.slowest_ns, elapsed_ns));
  reports_.push_back({Report::Kind::slow_entry, slow_entry(call, elapsed_us)});
}

void Recorder::tell_monitors(const Call& call) {
  if (call.caller != Call::Caller::waker) reports_.push_back({Report::Kind::monitor_line, monitor_line(call)});
}

void Recorder::flush() {
  if (reports_.empty()) return;
  try {
    engine_.keyspace().transact([&] { write_reports(); });
    reports_.clear();
  } catch (const shm::Busy&) {
    if (reports_.size() > kMostKeptReports) reports_.clear();
  } catch (const shm::OutOfMemory&) {
    reports_.clear();
  }
  final_reports_ = reports_.size();
}

void Recorder::write_reports() {
  partition::Keyspace& keyspace = engine_.keyspace();
  std::string lines;
  for (const Report& report : reports_) {
    switch (report.kind) {
      case Report::Kind::monitor_line:
        lines += report.text;
        break;
      case Report::Kind::slow_entry:
        SlowLog(keyspace).add(report.text, engine_.settings().slowlog_max_len);
        break;
      case Report::Kind::spike:
        add_spike(keyspace, report.text, report.duration_ms);
        break;
    }
  }
  if (lines.empty()) return;
  std::vector<Address> readers;
  monitors(engine_).find("", readers);
  if (readers.empty()) ++engine_.state().version;  // the last has gone, so every thread can go back to sampling
  engine_.effects().send(readers, Mail::lines, lines);
}

void Recorder::reload() {
  std::vector<Address> readers;
  engine_.transact_patiently([&] { monitors(engine_).find("", readers); });
  monitored_ = !readers.empty();
  const int64_t threshold_us = engine_.settings().slowlog_log_slower_than_us;
  timing_mask_ = monitored_ || (threshold_us >= 0 && threshold_us < kLowThresholdUs) ? 0 : kTimeOneCallIn - 1;

  const uint64_t epoch = engine_.state().statistics_epoch;
  if (engine_.statistics().epoch == epoch) return;
  engine_.statistics().reset(epoch);
  meter_.restart();
}

const Usage* Recorder::own_usage() const {
  const uint32_t slot = engine_.transaction().slot_index();
  return slot < kMostWorkers ? &engine_.state().usages[slot] : nullptr;
}

void Recorder::tick() {
  flush();
  if (const Usage* usage = own_usage()) meter_.sample(engine_.statistics(), calls_of_guests(engine_), *usage);
  note_used_memory(engine_.keyspace(), engine_.state());
}

void Recorder::measure_process() {
  if (const Usage* usage = own_usage()) meter_.measure_process(*usage);
}

void Recorder::start_monitoring(Session& session) {
  monitors(engine_).add("", engine_.address_of(session));
  engine_.effects().set(session.modes, session.modes | kMonitoring);
  ++engine_.state().version;
}

void Recorder::stop_monitoring(Session& session) {
  if ((session.modes & kMonitoring) == 0) return;
  monitors(engine_).remove("", engine_.address_of(session));
  engine_.effects().set(session.modes, session.modes & ~kMonitoring);
}

}  // namespace shmdis::compat

#pragma once

#include <string>

#include "redis-compat/call.h"
#include "redis-compat/monitoring/usage_meter.h"

namespace shmdis::compat {

// Times a thread's commands for the statistics, and reports them to the slow log, LATENCY and monitors. A command that
// fails is reported too, so reports are written after its transaction, in one of their own.
class Recorder {
 public:
  explicit Recorder(Engine& engine) : engine_(engine) {}

  // A quick command need be timed only when its count of calls has none of these bits.
  [[nodiscard]] uint64_t timing_mask() const { return timing_mask_; }
  // Runs the handler.
  void run(Call& call);
  // For a call that was not timed, and turns out to have taken this long.
  void note_untimed(const Call& call, std::chrono::nanoseconds elapsed);
  // Forgets the reports of an attempt that was undone and will be made again.
  void discard() { reports_.resize(final_reports_); }
  // Between transactions. Reports that cannot be written yet are kept for next time.
  void flush();

  // Between transactions: takes up the settings, new monitors and a reset of the statistics.
  void reload();
  // Every 100 ms or so.
  void tick();
  // Brings this worker's processor time and private memory up to date.
  void measure_process();

  void start_monitoring(Session& session);
  void stop_monitoring(Session& session);

 private:
  struct Report {
    enum class Kind : uint8_t { monitor_line, slow_entry, spike };
    Kind kind;
    std::string text;  // of a spike, its event
    int64_t duration_ms;
  };

  void note(const Call& call, std::chrono::nanoseconds elapsed);
  void tell_monitors(const Call& call);
  void write_reports();
  [[nodiscard]] const Usage* own_usage() const;

  Engine& engine_;
  uint64_t timing_mask_ = 0;
  bool monitored_ = false;
  std::vector<Report> reports_;
  size_t final_reports_ = 0;  // those whose commands are over
  UsageMeter meter_;
};

}  // namespace shmdis::compat

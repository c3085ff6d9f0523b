#pragma once

#include <chrono>
#include <deque>

#include "redis-compat/monitoring/statistics.h"

namespace shmdis::compat {

// Measures a worker's rates, processor time and private memory, and publishes them for INFO.
class UsageMeter {
 public:
  // Does nothing if it was called less than about 100 ms ago. `other_calls` are those of threads that have no meter.
  void sample(const Statistics& statistics, uint64_t other_calls, const Usage& usage);
  void measure_process(const Usage& usage);
  // For when the counters go back to zero.
  void restart() { samples_.clear(); }

 private:
  struct Sample {
    std::chrono::steady_clock::time_point time;
    uint64_t commands;
    uint64_t input_bytes;
    uint64_t output_bytes;
  };

  std::deque<Sample> samples_;
  uint64_t user_us_ = 0;
  uint64_t system_us_ = 0;
};

}  // namespace shmdis::compat

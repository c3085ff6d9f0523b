#include "redis-compat/monitoring/usage_meter.h"

#include <sys/resource.h>
#include <unistd.h>

#include <fstream>
#include <utility>

namespace shmdis::compat {
namespace {

constexpr std::chrono::milliseconds kSampleInterval(95);
constexpr size_t kSamples = 16;

}  // namespace

void UsageMeter::sample(const Statistics& statistics, uint64_t other_calls, const Usage& usage) {
  const auto now = std::chrono::steady_clock::now();
  if (!samples_.empty() && now - samples_.back().time < kSampleInterval) return;
  measure_process(usage);
  samples_.push_back({now, statistics.total_calls() + other_calls, statistics.input_bytes, statistics.output_bytes});
  if (samples_.size() > kSamples) samples_.pop_front();
  const double seconds = std::chrono::duration<double>(now - samples_.front().time).count();
  const auto rate = [&](uint64_t Sample::*counter) {
    const auto change = static_cast<double>(samples_.back().*counter - samples_.front().*counter);
    return seconds == 0 ? 0 : static_cast<uint64_t>(change / seconds);
  };
  shm::poke(usage.commands_per_second, rate(&Sample::commands));
  shm::poke(usage.input_bytes_per_second, rate(&Sample::input_bytes));
  shm::poke(usage.output_bytes_per_second, rate(&Sample::output_bytes));
}

void UsageMeter::measure_process(const Usage& usage) {
  rusage used{};
  getrusage(RUSAGE_SELF, &used);
  // Adding the change keeps the time of the workers that had this slot before.
  const auto advance = [](const uint64_t& total_us, uint64_t& last_us, timeval time) {
    const auto now_us = static_cast<uint64_t>(time.tv_sec * 1'000'000 + time.tv_usec);
    count(total_us, now_us - std::exchange(last_us, now_us));
  };
  advance(usage.user_us, user_us_, used.ru_utime);
  advance(usage.system_us, system_us_, used.ru_stime);

  uint64_t mapped_pages = 0;
  uint64_t resident_pages = 0;
  uint64_t shared_pages = 0;
  if (std::ifstream("/proc/self/statm") >> mapped_pages >> resident_pages >> shared_pages) {
    shm::poke(usage.private_bytes, (resident_pages - shared_pages) * static_cast<uint64_t>(getpagesize()));
  }
}

}  // namespace shmdis::compat

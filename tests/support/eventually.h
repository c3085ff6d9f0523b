#pragma once

#include <unistd.h>

#include <algorithm>

namespace shmdis::test {

inline void sleep_ms(int duration_ms) { usleep(duration_ms * 1000); }

// Polls until `condition` holds, and gives up after about a minute: long enough that a busy machine is not a failure.
template <class Condition>
[[nodiscard]] bool eventually(Condition condition) {
  constexpr int kPatienceMs = 60'000;
  constexpr int kLongestPauseMs = 500;
  for (int waited_ms = 0; waited_ms < kPatienceMs;) {
    if (condition()) return true;
    const int pause_ms = std::min(1 + waited_ms / 8, kLongestPauseMs);
    sleep_ms(pause_ms);
    waited_ms += pause_ms;
  }
  return static_cast<bool>(condition());
}

}  // namespace shmdis::test

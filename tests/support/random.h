#pragma once

#include <cstdint>

namespace shmdis::test {

// SplitMix64. Unlike the standard distributions, it gives the same numbers for a seed with every library.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}

  std::uint64_t next() {
    std::uint64_t mixed = state_ += 0x9e3779b97f4a7c15;
    mixed = (mixed ^ (mixed >> 30)) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ (mixed >> 27)) * 0x94d049bb133111eb;
    return mixed ^ (mixed >> 31);
  }

  int below(std::uint64_t limit) { return static_cast<int>(next() % limit); }
  int between(int low, int high) { return low + below(high - low + 1); }
  bool percent(int chance) { return below(100) < chance; }
  auto pick(const auto& choices) { return choices[below(choices.size())]; }

 private:
  std::uint64_t state_;
};

}  // namespace shmdis::test

#pragma once

#include <cstdint>
#include <string_view>

namespace shmdis::shm {

// XXH3. Each store has a random seed, so that chosen keys cannot flood a bucket.
uint64_t hash_bytes(std::string_view bytes, uint64_t seed);

// From the kernel's generator.
uint64_t random_seed();

// A fast generator for sampling; not for secrets.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  uint64_t next() {
    uint64_t mixed = state_ += 0x9e3779b97f4a7c15;
    mixed = (mixed ^ (mixed >> 30)) * 0xbf58476d1ce4e5b9;
    mixed = (mixed ^ (mixed >> 27)) * 0x94d049bb133111eb;
    return mixed ^ (mixed >> 31);
  }

  uint64_t below(uint64_t limit) { return static_cast<uint64_t>((static_cast<__uint128_t>(next()) * limit) >> 64); }

 private:
  uint64_t state_;
};

}  // namespace shmdis::shm

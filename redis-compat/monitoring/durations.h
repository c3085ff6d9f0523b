#pragma once

#include <cstdint>

namespace shmdis::compat {

// A histogram with two buckets for each doubling, from 125 ns to over a second. All zeros is an empty one.
struct Durations {
  static constexpr unsigned kBuckets = 48;

  // Only its shape matters, so it is halved before it can overflow.
  uint32_t counts[kBuckets];

  static unsigned bucket_of(uint64_t duration_ns);
  static uint64_t bucket_end_ns(unsigned bucket);

  // With no lock or journal.
  void add(uint64_t duration_ns) const;
};

}  // namespace shmdis::compat

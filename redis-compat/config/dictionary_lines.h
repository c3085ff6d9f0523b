// The `dict` and `partition-ranges` directives, which may each be given many times.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "partition/policy.h"

namespace shmdis::compat {

struct DictionaryLine {
  std::string name;
  uint64_t size_bytes = 0;
  partition::Policy policy = partition::Policy::noeviction;
  std::optional<uint32_t> database;

  // From NAME SIZE POLICY [DB n]. Throws partition::Refused.
  static DictionaryLine parse(std::span<const std::string_view> words);
};

struct RangesLine {
  std::string database;  // a name or a number
  std::string path;
};

}  // namespace shmdis::compat

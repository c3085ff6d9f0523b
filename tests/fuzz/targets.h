#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tests/support/random.h"

namespace shmdis::test {

using Seeds = std::vector<std::string>;

// A finding is a crash, a sanitizer's report, a broken SHMDIS_REQUIRE or an exception that leaves `run`.
struct FuzzTarget {
  std::string_view name;
  void (*run)(std::string_view input);
  Seeds (*seeds)();
  // Makes most of the changes to an input, in place of libFuzzer's changes to its bytes.
  void (*mutate)(std::string& input, Random& random) = nullptr;
};

extern const FuzzTarget kRespTarget;
extern const FuzzTarget kConfigTarget;
extern const FuzzTarget kRangesTarget;
extern const FuzzTarget kMsgpackTarget;
extern const FuzzTarget kRestoreTarget;
extern const FuzzTarget kSnapshotTarget;
extern const FuzzTarget kCommandsTarget;
extern const FuzzTarget kMapTarget;
extern const FuzzTarget kShipmentTarget;
extern const FuzzTarget kPrimaryTarget;

}  // namespace shmdis::test

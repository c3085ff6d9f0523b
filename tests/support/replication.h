#pragma once

#include <gtest/gtest.h>

#include "tests/support/server.h"

namespace shmdis::test {

// Options that let a primary start a full sync at once, and keep enough of its stream for any pause in a test.
Arguments primary_options(const Arguments& extra = {});
Arguments replica_options(const Server& primary, const Arguments& extra = {});

// Waits until the replica has applied all that the primary has sent so far.
testing::AssertionResult catches_up(const Server& replica, const Server& primary);
// The same, and then compares every key.
testing::AssertionResult becomes_equal(const Server& replica, const Server& primary);

}  // namespace shmdis::test

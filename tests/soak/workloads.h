// What the soak test's clients do. Each function throws std::runtime_error if a reply contradicts the history.
#pragma once

#include "tests/soak/actor.h"

namespace shmdis::test {

// The options that the server needs.
Arguments soak_options();
void prepare_data(Actor& actor);
// A little of one kind of work, chosen at random.
void take_step(Actor& actor);

// These are for when no other actor runs. The first asks only that the data is as it was at some instant, as in a
// snapshot, and the second that nothing acknowledged is missing.
void verify_whole(Actor& actor);
void verify_complete(Actor& actor);

}  // namespace shmdis::test

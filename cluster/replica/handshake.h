#pragma once

#include "cluster/replica/wire.h"
#include "redis-compat/config/settings.h"
#include "redis-compat/replica.h"

namespace shmdis::cluster {

// Where the primary's stream will start.
struct Offer {
  compat::Position position;
  bool after_snapshot;
};

// Logs in, and asks to go on from `held`. Throws std::runtime_error.
Offer shake_hands(Wire& wire, const compat::Settings& settings, const std::optional<compat::Position>& held);

// Reads the snapshot that follows such an offer into a file in `directory` that has no name, so that no kill leaves it
// behind. Throws std::runtime_error.
shm::Descriptor receive_snapshot(Wire& wire, const std::string& directory, const compat::LinkState& state);

}  // namespace shmdis::cluster

// How the supervisor hands accepted connections to a worker.
#pragma once

#include <cstdint>
#include <optional>

#include "shm/descriptor.h"

namespace shmdis::server {

struct Arrival {
  uint64_t clients_before;  // connected to any worker when it was accepted
  bool is_unix;
};

// The supervisor keeps both ends, so connections that are on their way outlive a worker. Neither end blocks.
class Channel {
 public:
  Channel();

  [[nodiscard]] int sending_end() const { return sending_end_.get(); }
  [[nodiscard]] int receiving_end() const { return receiving_end_.get(); }

  // False if the channel is full.
  [[nodiscard]] bool send(const shm::Descriptor& socket, Arrival arrival) const;

  struct Received {
    shm::Descriptor socket;  // empty if this process had no descriptor to spare
    Arrival arrival;
  };
  [[nodiscard]] std::optional<Received> receive() const;

 private:
  shm::Descriptor sending_end_;
  shm::Descriptor receiving_end_;
};

}  // namespace shmdis::server

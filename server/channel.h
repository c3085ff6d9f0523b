// How the supervisor hands accepted connections to a worker, and gets them back for an upgrade.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "shm/descriptor.h"

namespace shmdis::server {

struct Arrival {
  uint64_t clients_before;  // connected to any worker when it was accepted
  bool is_unix;
};

// The supervisor keeps both ends, so connections that are on their way outlive a worker. Neither end blocks.
class Channel {
 public:
  enum class End : uint8_t { supervisor, worker };
  static constexpr size_t kMostPastBytes = 128 * 1024;
  struct Parcel {
    shm::Descriptor socket;  // empty if the receiver had no descriptor to spare
    Arrival arrival;
    std::string past;  // of a connection that was open before an upgrade
  };

  Channel();

  [[nodiscard]] const shm::Descriptor& end(End which) const { return ends_[static_cast<size_t>(which)]; }
  // False if the channel is full.
  [[nodiscard]] bool send(End from, const shm::Descriptor& socket, Arrival arrival, std::string_view past) const;
  [[nodiscard]] std::optional<Parcel> receive(End at) const;

 private:
  shm::Descriptor ends_[2];
};

}  // namespace shmdis::server

#pragma once

#include <uv.h>

#include <functional>
#include <map>

#include "redis-compat/exchange.h"
#include "shm/descriptor.h"

namespace shmdis::server {

// What a worker does for clients that wait on something other than a key, without holding up its loop.
class Errands {
 public:
  // `kept_sockets` is a count in the store, for INFO.
  Errands(uv_loop_t* loop, const uint64_t& kept_sockets);
  Errands(const Errands&) = delete;
  Errands& operator=(const Errands&) = delete;

  // See compat::Host for these two.
  void repeat(std::function<bool()> attempt);
  void exchange(compat::Exchange& exchange, std::function<void()> done);
  // Once a second.
  void close_idle_sockets();

 private:
  struct Trip;
  struct KeptSocket {
    shm::Descriptor socket;
    uint64_t last_used_ms;
  };

  void try_again();
  void finish(Trip& trip);

  uv_loop_t* loop_;
  const uint64_t& kept_count_;
  std::vector<std::function<bool()>> attempts_;
  std::map<std::pair<std::string, std::string>, KeptSocket> kept_;  // by host and port
  uv_timer_t timer_{};
};

}  // namespace shmdis::server

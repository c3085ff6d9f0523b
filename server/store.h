#pragma once

#include <memory>

#include "redis-compat/server_state.h"
#include "redis-compat/settings.h"

namespace shmdis::server {

// The store, as its one server holds it.
class Store {
 public:
  // Opens or creates the store, undoes whatever its last server left unfinished, and puts the settings in it. Takes
  // constant time, unless it loads a snapshot. Throws, naming the cause and the remedy, if the store is in use or does
  // not suit the settings.
  explicit Store(const compat::Settings& configured);

  [[nodiscard]] shm::Transaction& transaction() const { return *transaction_; }
  [[nodiscard]] const shm::Segment& segment() const { return *segment_; }
  [[nodiscard]] const partition::Catalog& catalog() const { return *catalog_; }
  [[nodiscard]] const compat::ServerState& state() const { return *state_; }

  // In a forked child: gives up the parent's slot and takes another, waiting briefly if its last owner is still dying.
  [[nodiscard]] std::unique_ptr<shm::Transaction> become_worker(uint32_t index);
  [[nodiscard]] bool is_in_busy_script(uint32_t worker_index) const;
  // Once the workers have gone: removes the store, or says how to.
  void close(bool keep);

 private:
  std::unique_ptr<shm::Segment> segment_;
  std::unique_ptr<shm::Transaction> transaction_;
  const partition::Catalog* catalog_ = nullptr;
  const compat::ServerState* state_ = nullptr;
};

}  // namespace shmdis::server

#pragma once

#include <memory>

#include "redis-compat/config/settings.h"
#include "redis-compat/server_state.h"

namespace shmdis::server {

// The store, as its one server holds it.
class Store {
 public:
  // Opens or creates the store, undoes whatever its last server left unfinished, and puts the settings in it. Takes
  // constant time, unless it loads a snapshot. Throws, naming the cause and the remedy, if the store is in use or does
  // not suit the settings.
  // In an upgrade the settings are those of the running server, so nothing is configured anew.
  Store(const compat::Settings& configured, bool is_upgrade);

  [[nodiscard]] shm::Transaction& transaction() const { return *transaction_; }
  [[nodiscard]] const shm::Segment& segment() const { return *segment_; }
  [[nodiscard]] const partition::Catalog& catalog() const { return *catalog_; }
  [[nodiscard]] const compat::ServerState& state() const { return *state_; }

  // In a forked child: gives up the parent's slot and takes another, waiting briefly if its last owner is still dying.
  [[nodiscard]] std::unique_ptr<shm::Transaction> become_worker(uint32_t index);
  [[nodiscard]] bool is_in_busy_script(uint32_t worker_index) const;
  // Throws, with the steps to take, if an application is attached, which a new store would leave behind.
  void require_no_guests() const;
  // Once the workers have gone and a save has succeeded: lets a release with another format start from that snapshot in
  // place of the store. False if the store has changed since, or still could.
  bool seal();
  // Once the workers have gone: removes the store, or says how to.
  void close(bool keep);

 private:
  void attach(const compat::Settings& settings);
  void prepare(compat::Settings settings, bool is_upgrade);

  std::unique_ptr<shm::Segment> segment_;
  std::unique_ptr<shm::Transaction> transaction_;
  const partition::Catalog* catalog_ = nullptr;
  const compat::ServerState* state_ = nullptr;
};

}  // namespace shmdis::server

#pragma once

#include <chrono>

#include "cluster/replica/applier.h"
#include "cluster/replica/wire.h"

namespace shmdis::cluster {

// What a link needs of the program that it runs in.
class LinkHost : public compat::Host {
 public:
  // Empty if it fails.
  virtual shm::Descriptor connect(const compat::Primary& primary, std::chrono::milliseconds timeout) = 0;

 protected:
  ~LinkHost() = default;
};

// Keeps a store in step with the Redis or Valkey that its settings name. It blocks, so it needs a thread of its own,
// and it may be killed at any moment.
class Link {
 public:
  Link(shm::Transaction& transaction, const partition::Catalog& catalog, LinkHost& host);

  // Returns once the store is no longer a replica.
  void run();

 private:
  using Phase = compat::LinkState::Phase;

  void follow();
  compat::Position take_snapshot(Wire& wire, compat::Position position);
  void begin_load();
  void empty_store();
  void stream(Wire& wire, const compat::Position& position);
  void come_up();
  void go_down(const std::string& cause);
  void acknowledge(Wire& wire);
  void check(Wire& wire);
  void check_orders();
  void rest();

  LinkHost& host_;
  compat::Engine engine_;
  const compat::LinkState& state_;
  compat::Primary primary_;
  std::optional<Applier> applier_;
  int64_t acknowledged_ms_ = 0;
  int64_t loaded_ms_ = 0;
  bool is_stuck_ = false;  // at a command that it could not apply
  std::chrono::milliseconds rest_{};
  std::string last_cause_;
};

}  // namespace shmdis::cluster

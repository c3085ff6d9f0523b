#pragma once

#include <array>

#include "redis-compat/engine/engine.h"
#include "server/store.h"
#include "tests/support/client.h"

namespace shmdis::test {

// A new, small store and an engine with a few clients. Whatever a command asks of the world outside is left undone.
class EngineSandbox final : private compat::Host {
 public:
  EngineSandbox();

  // Runs requests as the current client, and returns all that it has been sent. Throws if that is malformed. When a
  // client blocks or is closed, the next one takes over.
  std::vector<Reply> send(std::string_view requests);
  Reply operator()(const Command& command) { return send(command.encode()).at(0); }
  void switch_client() { current_ = (current_ + 1) % sessions_.size(); }

  compat::Engine& engine() { return engine_; }
  // Throws shm::Damage.
  void audit();

 private:
  void wake(compat::Session& /*session*/) override {}
  void ring(uint32_t /*slot_index*/) override {}
  void apply(const compat::Settings& /*settings*/) override {}
  void warn(std::string_view /*message*/) override {}
  void log(compat::LogLevel /*level*/, std::string_view /*message*/) override {}
  void shut_down() override {}
  void call_supervisor() override {}
  void repeat(std::function<bool()> /*attempt*/) override {}
  void exchange(compat::Exchange& /*exchange*/, std::function<void()> /*done*/) override {}
  void serve_aside(const compat::Session& /*running*/) override {}

  void connect(std::unique_ptr<compat::Session>& session);

  server::Store store_;
  std::unique_ptr<shm::Transaction> transaction_;
  std::array<std::unique_ptr<compat::Session>, 3> sessions_;
  size_t current_ = 0;
  compat::Engine engine_;
  resp::Batch batch_;
};

// Inline commands that make a small key of each type, named after it.
extern const std::string_view kSmallKeys;
// The same keys in their large forms.
std::string large_keys();

}  // namespace shmdis::test

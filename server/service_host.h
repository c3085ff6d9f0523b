#pragma once

#include <unistd.h>

#include <csignal>

#include "cluster/replica/link.h"
#include "server/log.h"
#include "server/sockets.h"

namespace shmdis::server {

// For the engine of a service, which has no clients.
class ServiceHost final : public cluster::LinkHost {
 public:
  explicit ServiceHost(std::span<const shm::Descriptor> doorbells) : doorbells_(doorbells) {}

  shm::Descriptor connect(const compat::Primary& primary, std::chrono::milliseconds timeout) override {
    return connect_tcp(primary.host, std::to_string(primary.port), timeout.count());
  }
  void log(compat::LogLevel level, std::string_view message) override {
    write_log(level, "{}", fmt::make_format_args(message));
  }
  void warn(std::string_view message) override { log_warning("{}", message); }
  void apply(const compat::Settings& settings) override { set_log_level(settings.loglevel); }
  void ring(uint32_t slot_index) override {
    if (slot_index < doorbells_.size()) std::ignore = write(doorbells_[slot_index].get(), "", 1);
  }
  void call_supervisor() override { kill(getppid(), SIGUSR1); }

  // Only clients need these.
  void wake(compat::Session& /*session*/) override {}
  void serve_aside(const compat::Session& /*running*/) override {}
  void shut_down() override { refuse(); }
  void repeat(std::function<bool()> /*attempt*/) override { refuse(); }
  void exchange(compat::Exchange& /*exchange*/, std::function<void()> /*done*/) override { refuse(); }

 private:
  [[noreturn]] static void refuse() { throw std::runtime_error("it sent a command that only a client may send"); }

  std::span<const shm::Descriptor> doorbells_;
};

}  // namespace shmdis::server

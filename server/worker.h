#pragma once

#include <memory>
#include <unordered_map>

#include "server/channel.h"
#include "server/client_memory.h"
#include "server/connection.h"
#include "server/errands.h"

namespace shmdis::server {

// A process that serves connections from one libuv loop, on any key of the store.
class Worker final : private compat::Host {
 public:
  // `doorbells` has one descriptor for each worker. The transaction's slot is this worker's index.
  Worker(shm::Transaction& transaction, const partition::Catalog& catalog, const Channel& channel,
         std::span<const shm::Descriptor> doorbells);

  // Returns after SIGUSR1, or after SIGUSR2 once it has given its connections back.
  void run();

  // For connections.
  [[nodiscard]] uv_loop_t* loop() { return &loop_; }
  [[nodiscard]] compat::Engine& engine() { return engine_; }
  [[nodiscard]] Workbench& workbench() { return *workbench_; }
  [[nodiscard]] ClientMemory& client_memory() { return client_memory_; }
  // Closes the connections that hold most, while all of them together hold too much.
  void evict_clients();
  // Runs the requests that connections have left waiting. Their replies stay held.
  void run_gathered();
  [[nodiscard]] bool served_last(const Connection& connection) const { return last_served_ == &connection; }
  void note_exchange(const Connection* connection, size_t requests);
  // Has the connection resumed before the worker next sleeps.
  void resume_soon(Connection& connection);
  void note_closed() const;
  [[nodiscard]] bool is_leaving() const { return leave_by_ms_ != 0; }
  void give_back(const shm::Descriptor& socket, std::string_view past) const;
  void destroy(Connection& connection);

 private:
  void wake(compat::Session& session) override;
  void ring(uint32_t slot_index) override;
  void apply(const compat::Settings& settings) override;
  void warn(std::string_view message) override;
  void log(compat::LogLevel level, std::string_view message) override;
  void serve_aside(const compat::Session& running) override;
  [[nodiscard]] uint64_t spare_bytes() const override { return client_memory_.spare_bytes(); }
  void shut_down() override;
  void call_supervisor() override;
  void repeat(std::function<bool()> attempt) override { errands_->repeat(std::move(attempt)); }
  void exchange(compat::Exchange& exchange, std::function<void()> done) override {
    errands_->exchange(exchange, std::move(done));
  }

  template <void (Worker::*kMethod)(), class Handle, class... Ignored>
  static void call(Handle* handle, Ignored... /*arguments*/) {
    (static_cast<Worker*>(handle->loop->data)->*kMethod)();
  }

  void take_connections();
  void admit(Channel::Parcel parcel);
  void answer_doorbell();
  void resume_woken();
  void tick();
  void stop();
  void leave();
  bool should_spin();

  const Channel& channel_;
  std::span<const shm::Descriptor> doorbells_;
  compat::Engine engine_;
  const compat::ServerState::WorkerLoad& load_;
  ClientMemory client_memory_{engine_};
  std::unique_ptr<Workbench> workbench_ = std::make_unique<Workbench>();
  std::unique_ptr<Workbench> second_workbench_;  // for while a busy script's request lies on the first
  std::unordered_map<const Connection*, std::unique_ptr<Connection>> connections_;
  std::vector<Connection*> woken_;
  size_t held_replies_ = 0;
  size_t held_reply_bytes_ = 0;
  bool stopping_ = false;
  uint64_t leave_by_ms_ = 0;
  int64_t timeouts_checked_ms_ = 0;

  // See should_spin.
  const Connection* last_served_ = nullptr;
  unsigned lone_exchanges_ = 0;
  bool exchanged_ = false;
  bool spin_pays_ = true;
  uint64_t last_exchange_ns_ = 0;

  uv_loop_t loop_{};
  std::optional<Errands> errands_;
  uv_poll_t channel_poll_{};
  uv_poll_t doorbell_poll_{};
  uv_prepare_t before_sleep_{};
  uv_check_t after_events_{};
  uv_timer_t tick_timer_{};
  uv_signal_t terminate_signal_{};
  uv_signal_t leave_signal_{};
};

}  // namespace shmdis::server

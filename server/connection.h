#pragma once

#include <uv.h>

#include "redis-compat/engine/engine.h"

namespace shmdis::server {

class Worker;

// Buffers that all of a worker's connections use in turn, so that they stay in the cache and an idle connection has
// none.
struct Workbench {
  static constexpr size_t kReadBytes = 64 * 1024;
  static constexpr size_t kMostHeldReplies = 32;

  char input[kReadBytes];
  resp::Batch batch;
  resp::Buffer gathered;  // a copy of the requests that connections have put off; see Worker::run_gathered
  std::array<resp::Buffer, kMostHeldReplies> outputs;
  size_t spare_outputs = 0;
};

// A client's socket. Each time it is readable there is one read and, normally, one write.
class Connection final : public compat::Session {
 public:
  Connection(Worker& worker, shm::Descriptor socket, compat::ClientLabels labels);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  // Runs whatever input is waiting, sends what it can, and closes the connection if that is due.
  void resume();
  // Only the first of those.
  void run_waiting_input();
  // The same as `resume`, from outside the loop, if it has anything to do.
  void serve_aside(bool readable);
  [[nodiscard]] int descriptor() const { return socket_.get(); }
  // Once a second.
  void check_timeouts(int64_t now_ms);
  // Marks the session as killed if it has more unsent output than it may, and evicts clients if need be.
  void enforce_output_limit();
  // What evicting it would free.
  [[nodiscard]] size_t evictable_bytes() const { return activity.no_evict ? 0 : held_bytes_; }
  // Marks the session as killed, for lack of memory.
  void evict();
  // The worker is told once the connection can be destroyed.
  void close();

  // connection_upgrade.cpp
  // For a connection that was open before an upgrade, given the words of its past.
  static compat::ClientLabels labels_from(std::span<const std::string> past, compat::ClientLabels labels);
  void take_up(std::span<const std::string> past);

  bool awaits_resume = false;

 private:
  void on_socket_event(int status, int events);
  void on_timer();
  [[nodiscard]] size_t next_read_bytes() const;
  // With `gathers`, fresh input is left waiting.
  void receive(bool gathers);
  // Returns how much of the input it used.
  size_t run_requests(std::string_view input);
  void refuse(std::string_view fault);
  void send();
  void count_memory();
  void send_last_error();
  void settle();
  void start_timer(int64_t delay_ms);
  void leave_engine();
  // Gives the connection back to the supervisor, or closes it. False if it is in the middle of something.
  bool depart();
  static void close_handle(uv_handle_t* handle);

  Worker& worker_;
  compat::Engine& engine_;
  shm::Descriptor socket_;
  resp::Buffer input_;
  resp::Parser parser_;
  size_t held_bytes_ = 0;        // as the worker's ClientMemory has it
  std::string_view last_error_;  // why it was killed, if it is to be told
  int polled_events_ = 0;
  bool was_brief_ = false;  // its last requests and their replies
  bool input_ended_ = false;
  bool closed_ = false;
  int open_handles_ = 2;
  int64_t over_soft_limit_since_ms_ = 0;
  uv_poll_t poll_{};
  uv_timer_t timer_{};
};

}  // namespace shmdis::server

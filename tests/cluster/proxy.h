#pragma once

#include <atomic>
#include <mutex>
#include <thread>

#include "tests/support/server.h"

namespace shmdis::test {

// Passes TCP connections from one loopback port on to another, with faults on demand.
class Proxy {
 public:
  explicit Proxy(int target_port);
  Proxy(const Proxy&) = delete;
  Proxy& operator=(const Proxy&) = delete;
  ~Proxy();

  [[nodiscard]] int port() const { return port_.number(); }
  // Closes every connection, and each new one.
  void cut(bool is_cut) { is_cut_ = is_cut; }
  // Stops the next connection that sends this text, just before it, even if its sender then dies.
  void hold_at(std::string text) { arm(std::move(text), false); }
  // The same for every connection, each time that it does, until `release`.
  void hold_each(std::string text) { arm(std::move(text), true); }
  [[nodiscard]] bool is_holding() const { return is_holding_; }
  // Lets go of those that are held now.
  void pass();
  // The same, and holds no more.
  void release();
  // Of the connections that were held.
  [[nodiscard]] int late_replies() const { return late_replies_; }

 private:
  void accept_connections();
  void serve(int client);
  void arm(std::string text, bool repeats);
  // Returns once the bytes may pass, with whether they were held.
  bool hold_if_wanted(std::string_view bytes);

  int target_port_;
  ReservedPort port_;
  int listener_;
  std::atomic<bool> is_ending_ = false;
  std::atomic<bool> is_cut_ = false;
  std::atomic<bool> is_holding_ = false;
  std::atomic<int> late_replies_ = 0;
  std::atomic<int> passes_ = 0;
  std::mutex mutex_;
  std::string held_text_;
  bool repeats_ = false;
  std::thread acceptor_;
};

}  // namespace shmdis::test

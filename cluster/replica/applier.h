#pragma once

#include <stdexcept>

#include "redis-compat/engine/engine.h"
#include "redis-compat/replica.h"

namespace shmdis::cluster {

// Thrown when REPLICAOF has made the link's work pointless.
struct Dismissed {};

// Thrown for a command that cannot be applied. All that came before it has been, and nothing after.
class Unappliable : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Applies a primary's stream of commands. A transaction takes a few of them, or all of one MULTI, together with the
// position that they lead to. So whoever dies, each is applied exactly once.
class Applier {
 public:
  // The store must be at `position`. `while_waiting` is called when a lock is busy.
  Applier(compat::Engine& engine, const compat::Position& position, std::function<void()> while_waiting);

  // Returns how much of the input it has used. The rest must be offered again.
  size_t apply(std::string_view input);
  [[nodiscard]] int64_t applied_offset() const { return position_.offset; }
  [[nodiscard]] int64_t used_offset() const { return used_offset_; }
  // Whether the primary has asked for the offset since the last call.
  bool take_question() { return std::exchange(questioned_, false); }

 private:
  struct Step {
    const compat::Command* command;  // null if it changes nothing
    compat::Words words;
    int64_t end_offset;
  };

  void take(compat::Words words, int64_t end_offset);
  void commit_steps();
  void commit_multi(int64_t end_offset);
  void commit(std::span<const Step> steps);
  void attempt(std::span<const Step> steps);
  [[noreturn]] void refuse(std::string_view what, std::string_view cause) const;

  compat::Engine& engine_;
  compat::Position position_;
  int64_t used_offset_;
  std::function<void()> while_waiting_;
  partition::Evictor evictor_;
  compat::Session session_;
  resp::Parser parser_;
  resp::Batch batch_;
  std::vector<Step> steps_;
  bool in_multi_ = false;
  bool questioned_ = false;
};

}  // namespace shmdis::cluster

#pragma once

#include "redis-compat/call.h"
#include "redis-compat/scripting/interpreter.h"
#include "redis-compat/scripting/long_runs.h"

namespace shmdis::compat {
struct Command;
}

namespace shmdis::compat::scripting {

// Something that can be run: a compiled script, or a function.
struct Program {
  std::string_view name;
  uint32_t flags;
  int reference;  // in the interpreter's registry
};

// Buffers that a thread's runs use in turn.
struct RunBuffers {
  resp::Writer reply;
  std::vector<std::string_view> words;
};

// One run of a program, for a request whose third word is its number of keys.
class Run final : public Overseer {
 public:
  // Fails if the program may not run now.
  Run(Call& call, Interpreter& interpreter, RunBuffers& buffers, const Program& program, uint32_t kind);

  // Replies. An error in the program is a reply like any other, and its earlier writes stay.
  void perform(size_t key_count);

  // For the `redis` table.

  static Run& of(lua_State* lua) { return static_cast<Run&>(Interpreter::of(lua).overseer()); }
  [[nodiscard]] const Call& call() const { return call_; }
  [[nodiscard]] std::vector<std::string_view>& words() const { return buffers_.words; }
  void set_resp3(bool resp3) const { buffers_.reply.set_resp3(resp3); }
  // Runs the command in `words` and returns its reply, which lasts until the next.
  std::string_view run_command();

  void check() override { watchdog_.check(); }

 private:
  [[nodiscard]] std::string_view objection(const Command* command) const;
  void reply_with(const Failure& failure) const;

  Call& call_;
  Interpreter& interpreter_;
  RunBuffers& buffers_;
  const Program& program_;
  Watchdog watchdog_;
  uint32_t kind_;
  bool read_only_;
};

// The number of keys of such a request. `error` is for a word that is no integer.
size_t key_count_of(const Call& call, std::string_view error);

}  // namespace shmdis::compat::scripting

#pragma once

#include <exception>
#include <optional>
#include <string>

#include "redis-compat/scripting/lua_heap.h"
#include "redis-compat/scripting/lua_stack.h"
#include "redis-compat/table/command.h"

namespace shmdis::compat {
class Engine;
}

namespace shmdis::compat::scripting {

// What cjson's configuring functions set.
struct JsonOptions {
  int encode_sparse_convert = 0;
  int encode_sparse_ratio = 2;
  int encode_sparse_safe = 10;
  int encode_max_depth = 1000;
  int encode_invalid_numbers = 0;  // 2 writes them as null
  int encode_number_precision = 14;
  int encode_keep_buffer = 1;
  int decode_max_depth = 1000;
  int decode_invalid_numbers = 1;
  int decode_array_with_array_mt = 0;
};

// Why Lua code did not return.
struct Failure {
  std::string error;     // starts with its code
  std::string place;     // such as "@user_script:1", if known
  bool counted = false;  // in the error statistics
};

// Stops Lua code, past any pcall, and becomes its failure.
struct Termination {
  std::string_view error;
};

// Whatever is running Lua code. It is asked every few thousand instructions whether to go on, and throws if not.
class Overseer {
 public:
  virtual void check() = 0;

  // Lines for the log wait for the commit, so there is a limit to them.
  size_t log_bytes_left = 1024 * 1024;

 protected:
  ~Overseer() = default;
};

// One sandboxed Lua state, private to a thread.
//
// An exception of ours, such as a lock conflict, must get past Lua code, whose pcall would catch anything. So it is
// kept here, and each function that can catch errors throws again while it is kept, until `call` rethrows it.
class Interpreter {
 public:
  enum class Kind : uint8_t { scripts, functions };
  // The fields that make a table a special reply, in order of precedence.
  enum class Field : uint8_t { err, ok, real, big_number, verbatim_string, map, set };
  // All that one script can leave for the next, except for a library's own variables.
  struct Traces {
    uint64_t random_state;
    JsonOptions json;
  };

  Interpreter(Engine& engine, Kind kind);
  Interpreter(const Interpreter&) = delete;
  Interpreter& operator=(const Interpreter&) = delete;
  ~Interpreter();

  static Interpreter& of(lua_State* lua) {
    void* interpreter = nullptr;
    lua_getallocf(lua, &interpreter);
    return *static_cast<Interpreter*>(interpreter);
  }

  [[nodiscard]] lua_State* lua() const { return lua_; }
  [[nodiscard]] Engine& engine() const { return engine_; }
  [[nodiscard]] const LuaHeap& heap() const { return heap_; }
  [[nodiscard]] const Traces& traces() const { return traces_; }
  // The changes are undone with the current command.
  Traces& change_traces();

  // These are for use outside Lua code.

  // At its end, drops all that was pushed, and any large amount of garbage.
  class Scope {
   public:
    explicit Scope(Interpreter& interpreter) : interpreter_(interpreter) {}
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() { interpreter_.tidy(); }

   private:
    Interpreter& interpreter_;
  };
  void collect_garbage();
  void push_field_name(Field field) const { lua_pushvalue(lua_, kFirstFieldName + static_cast<int>(field)); }
  void push_list(Words words) const;
  void set_keys_and_arguments(Words keys, Words arguments) const;
  // Switches between the usual globals and the few that a library sees while it loads.
  void show_loading_globals(bool loading) const;
  // Calls the function that lies under its arguments, within the memory limit, and leaves one result.
  std::optional<Failure> call(int argument_count, Overseer& overseer);

  // These are for the functions that Lua code calls.

  [[nodiscard]] Overseer& overseer() const { return *overseer_; }
  // Call while handling an exception that Lua code must not catch.
  [[noreturn]] void interrupt(lua_State* thread);
  // Call after anything that may have caught an error.
  void pass_on_interruption(lua_State* thread) const {
    if (interruption_) [[unlikely]] {
      unwind(thread);
    }
  }
  // A coroutine counts its instructions afresh, so a script of many short ones would otherwise never be checked.
  void count_resumption(lua_State* thread);

 private:
  // The bottom of the main thread's stack.
  static constexpr int kErrorHandler = 1;
  static constexpr int kGlobals = 2;
  static constexpr int kKeysName = 3;
  static constexpr int kArgumentsName = 4;
  static constexpr int kFirstFieldName = 5;
  static constexpr int kLastFixture = kFirstFieldName + static_cast<int>(Field::set);

  [[noreturn]] static void unwind(lua_State* thread);
  void tidy();
  void check(lua_State* thread);
  void note_place(lua_State* thread);
  Failure failure_for(int status);

  LuaHeap heap_;
  lua_State* lua_;
  Engine& engine_;
  const uint64_t& published_bytes_;
  Overseer* overseer_ = nullptr;
  std::exception_ptr interruption_;
  std::string place_;
  Traces traces_;
  bool traces_saved_ = false;
  unsigned resumptions_ = 0;
  size_t tidy_bytes_ = 0;  // in use after the last full collection
};

}  // namespace shmdis::compat::scripting

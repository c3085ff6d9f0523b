#pragma once

#include <map>

#include "redis-compat/scripting/interpreter.h"

namespace shmdis::compat::scripting {

// A function library, compiled in one thread's interpreter.
class Library {
 public:
  struct Function {
    std::string name;
    std::optional<std::string> description;
    uint32_t flags = 0;
    int reference = LUA_NOREF;
  };
  // By name in lower case.
  using Functions = std::map<std::string, Function>;

  // Compiles the code. Fails if it is not valid Lua.
  Library(Interpreter& interpreter, std::string_view code);
  Library(const Library&) = delete;
  Library& operator=(const Library&) = delete;
  ~Library();

  // Runs the code, which registers the functions, with fresh variables. Fails if it goes wrong. Code that is new to
  // the server has a time limit and may write to the log; it can reach nothing that would make a later run differ.
  void start(bool is_new);
  [[nodiscard]] bool is_started() const { return started_; }
  // Its variables may hold what a run that was undone left in them.
  void spoil() { started_ = false; }
  [[nodiscard]] const Functions& functions() const { return functions_; }

 private:
  void drop_functions();

  Interpreter& interpreter_;
  int reference_;
  bool started_ = false;
  Functions functions_;
};

// redis.register_function. Its upvalue is the name of its table.
int register_function(lua_State* lua);

}  // namespace shmdis::compat::scripting

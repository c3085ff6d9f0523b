#include "redis-compat/scripting/library.h"

#include <chrono>

#include "redis-compat/error.h"
#include "redis-compat/letter_case.h"
#include "redis-compat/scripting/replies.h"
#include "redis-compat/scripting/source.h"

namespace shmdis::compat::scripting {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds kLongestLoad(500);

struct Loader final : Overseer {
  Loader(Library::Functions& functions, Clock::time_point deadline) : functions(functions), deadline(deadline) {}

  void check() override {
    if (Clock::now() > deadline) throw Termination{"ERR FUNCTION LOAD timeout"};
  }

  Library::Functions& functions;
  Clock::time_point deadline;
};

// In the error, {} stands for the function's name as the library spelt it.
void require(lua_State* lua, bool condition, std::string_view error) {
  if (condition) return;
  const std::string name = fmt::format("{}.register_function", text_at(lua, lua_upvalueindex(1)));
  raise_error_reply(lua, "ERR " + fmt::format(fmt::runtime(error), name));
}

// Of the table on top of the stack.
uint32_t read_flags(lua_State* lua) {
  uint32_t flags = 0;
  for (int index = 1;; ++index) {
    lua_rawgeti(lua, -1, index);
    const bool ended = lua_isnil(lua, -1);
    const auto flag = flag_named(lower_case(text_at(lua, -1)));
    lua_pop(lua, 1);
    if (ended) return flags;
    require(lua, flag.has_value(), "unknown flag given");
    flags |= *flag;
  }
}

// Both leave the callback on top of the stack.

Library::Function read_positional(lua_State* lua) {
  require(lua, lua_isstring(lua, 1) != 0, "first argument to {} must be a string");
  require(lua, lua_isfunction(lua, 2), "second argument to {} must be a function");
  return {std::string(text_at(lua, 1))};
}

Library::Function read_named(lua_State* lua) {
  require(lua, lua_istable(lua, 1),
          "calling {} with a single argument is only applicable to Lua table (representing named "
          "arguments).");
  Library::Function function;
  bool named = false;
  lua_settop(lua, 3);  // the callback's place, and the first key
  for (; lua_next(lua, 1) != 0; lua_pop(lua, 1)) {
    require(lua, lua_isstring(lua, -2) != 0, "named argument key given to {} is not a string");
    const std::string_view key = text_at(lua, -2);
    const bool is_text = lua_isstring(lua, -1) != 0;
    if (is_word(key, "function_name")) {
      require(lua, is_text, "function_name argument given to {} must be a string");
      function.name = text_at(lua, -1);
      named = true;
    } else if (is_word(key, "description")) {
      require(lua, is_text, "description argument given to {} must be a string");
      function.description = text_at(lua, -1);
    } else if (is_word(key, "callback")) {
      require(lua, lua_isfunction(lua, -1), "callback argument given to {} must be a function");
      lua_pushvalue(lua, -1);
      lua_replace(lua, 2);
    } else {
      require(lua, is_word(key, "flags"), "unknown argument given to {}");
      require(lua, lua_istable(lua, -1), "flags argument to {} must be a table representing function flags");
      function.flags = read_flags(lua);
    }
  }
  require(lua, named, "{} must get a function name argument");
  require(lua, lua_isfunction(lua, 2), "{} must get a callback argument");
  return function;
}

}  // namespace

int register_function(lua_State* lua) {
  auto* loader = dynamic_cast<Loader*>(&Interpreter::of(lua).overseer());
  require(lua, loader != nullptr, "{} can only be called on FUNCTION LOAD command");
  const int count = lua_gettop(lua);
  require(lua, count == 1 || count == 2, "wrong number of arguments to {}");
  Library::Function function = count == 1 ? read_named(lua) : read_positional(lua);
  if (!is_valid_name(function.name)) raise_error_reply(lua, kInvalidName);
  const std::string key = lower_case(function.name);
  require(lua, !loader->functions.contains(key), "Function already exists in the library");
  function.reference = luaL_ref(lua, LUA_REGISTRYINDEX);
  loader->functions.emplace(key, std::move(function));
  return 0;
}

Library::Library(Interpreter& interpreter, std::string_view code) : interpreter_(interpreter) {
  const Interpreter::Scope scope(interpreter);
  lua_State* lua = interpreter.lua();
  if (!compile(lua, code, "@user_function")) fail("ERR Error compiling function: {}", text_at(lua, -1));
  reference_ = luaL_ref(lua, LUA_REGISTRYINDEX);
}

Library::~Library() {
  drop_functions();
  luaL_unref(interpreter_.lua(), LUA_REGISTRYINDEX, reference_);
}

void Library::drop_functions() {
  for (const auto& [key, function] : functions_) luaL_unref(interpreter_.lua(), LUA_REGISTRYINDEX, function.reference);
  functions_.clear();
}

void Library::start(bool is_new) {
  drop_functions();
  Loader loader(functions_, is_new ? Clock::now() + kLongestLoad : Clock::time_point::max());
  if (!is_new) loader.log_bytes_left = 0;
  const Interpreter::Scope scope(interpreter_);
  lua_rawgeti(interpreter_.lua(), LUA_REGISTRYINDEX, reference_);
  interpreter_.show_loading_globals(true);
  const std::optional<Failure> failure = interpreter_.call(0, loader);
  interpreter_.show_loading_globals(false);
  if (failure) fail("ERR Error registering functions: {}", failure->error);
  if (functions_.empty()) fail("ERR No functions registered");
  started_ = true;
}

}  // namespace shmdis::compat::scripting

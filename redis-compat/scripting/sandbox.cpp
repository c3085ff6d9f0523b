// Lua's standard library, without what reaches outside the interpreter, and with guards on what remains.
#include <algorithm>
#include <cmath>
#include <ctime>

#include "redis-compat/scripting/lua_libraries.h"
#include "redis-compat/scripting/read_only.h"

namespace shmdis::compat::scripting {
namespace {

// Lua's matcher recurses once for each of these in a pattern, with no limit of its own.
constexpr std::string_view kRecursingPatternBytes = "?*+-()";
constexpr ptrdiff_t kMostPatternRecursion = 5000;

// A guard has the function that it stands for as its last upvalue, and runs it in its own frame.
int call_original(lua_State* lua, int upvalue = 1) { return lua_tocfunction(lua, lua_upvalueindex(upvalue))(lua); }

// Guards functions of the table on top of the stack.
void guard(lua_State* lua, std::initializer_list<const char*> names, lua_CFunction function) {
  for (const char* name : names) {
    lua_getfield(lua, -1, name);
    lua_pushcclosure(lua, function, 1);
    lua_setfield(lua, -2, name);
  }
}

int guard_write(lua_State* lua) {
  refuse_view(lua, 1);
  return call_original(lua);
}

int guard_read(lua_State* lua) {
  see_through_view(lua, 1);
  return call_original(lua);
}

// Its upvalues are Lua's `next`, for ordinary tables, and the guarded one, for views.
int pairs(lua_State* lua) {
  luaL_checktype(lua, 1, LUA_TTABLE);
  lua_settop(lua, 1);
  lua_pushvalue(lua, 1);
  lua_pushvalue(lua, lua_upvalueindex(see_through_view(lua, 1) ? 2 : 1));
  lua_insert(lua, 2);
  lua_pushnil(lua);
  return 3;
}

int guard_catching(lua_State* lua) {
  const int results = call_original(lua);
  Interpreter::of(lua).pass_on_interruption(lua);
  return results;
}

// As in Redis, pcall gives an error reply's text rather than its table.
int guard_pcall(lua_State* lua) {
  const int results = guard_catching(lua);
  if (lua_toboolean(lua, -results) == 0 && lua_istable(lua, -1)) {
    lua_getfield(lua, -1, "err");
    lua_isstring(lua, -1) != 0 ? lua_replace(lua, -2) : lua_pop(lua, 1);
  }
  return results;
}

int guard_resume(lua_State* lua) {
  Interpreter::of(lua).count_resumption(lua);
  return guard_catching(lua);
}

// Its upvalues are Lua's `resume` and a coroutine.
int resume_wrapped(lua_State* lua) {
  lua_pushvalue(lua, lua_upvalueindex(2));
  lua_insert(lua, 1);
  const int results = guard_resume(lua);
  if (lua_toboolean(lua, -results) != 0) return results - 1;
  lua_isstring(lua, -1) != 0 ? raise(lua, text_at(lua, -1)) : raise_top(lua);
  return 0;
}

// Its upvalues are Lua's `create` and `resume`.
int wrap(lua_State* lua) {
  call_original(lua);
  lua_pushvalue(lua, lua_upvalueindex(2));
  lua_insert(lua, -2);
  lua_pushcclosure(lua, resume_wrapped, 2);
  return 1;
}

int compiled_or_error(lua_State* lua, bool compiled) {
  if (compiled) return 1;
  lua_pushnil(lua);
  lua_insert(lua, -2);
  return 2;
}

int load_string(lua_State* lua) {
  const std::string_view source = check_text(lua, 1);
  return compiled_or_error(lua, compile(lua, source, luaL_optstring(lua, 2, source.data())));
}

// The pieces are gathered first, so that no Lua code runs in the middle of the parser. They are kept in Lua's own
// memory, since the reader may call `load` again.
int load_chunk(lua_State* lua) {
  const char* name = luaL_optstring(lua, 2, "=(load)");
  luaL_checktype(lua, 1, LUA_TFUNCTION);
  Interpreter& interpreter = Interpreter::of(lua);
  luaL_Buffer source;
  for (luaL_buffinit(lua, &source);; luaL_addvalue(&source)) {
    interpreter.count_resumption(lua);
    lua_pushvalue(lua, 1);
    const bool failed = lua_pcall(lua, 0, 1, 0) != 0;
    interpreter.pass_on_interruption(lua);
    if (failed) return compiled_or_error(lua, false);
    if (!lua_isnil(lua, -1) && lua_isstring(lua, -1) == 0) {
      push(lua, "reader function must return a string");
      return compiled_or_error(lua, false);
    }
    if (text_at(lua, -1).empty()) break;
  }
  lua_pop(lua, 1);
  luaL_pushresult(&source);
  return compiled_or_error(lua, compile(lua, text_at(lua, -1), name));
}

// One script may not retune or stop the collector for all the others.
int guard_collectgarbage(lua_State* lua) {
  const std::string_view option = luaL_optstring(lua, 1, "collect");
  if (option != "stop" && option != "setpause" && option != "setstepmul") return call_original(lua);
  lua_pushnumber(lua, option == "stop" ? 0 : LUAI_GCPAUSE);
  return 1;
}

// Lua 5.1 counts the results in an int that can overflow.
int guard_unpack(lua_State* lua) {
  if (lua_gettop(lua) > 1) {
    luaL_checktype(lua, 1, LUA_TTABLE);
    const int64_t last = luaL_optint(lua, 3, static_cast<int>(lua_objlen(lua, 1)));
    if (last - luaL_optint(lua, 2, 1) >= LUAI_MAXCSTACK) raise(lua, "too many results to unpack");
  }
  return call_original(lua);
}

int guard_pattern(lua_State* lua) {
  if (lua_objlen(lua, 2) > kMostPatternRecursion) {
    const std::string_view pattern = text_at(lua, 2);
    const auto recurses = [](char byte) { return kRecursingPatternBytes.find(byte) != std::string_view::npos; };
    if (std::count_if(pattern.begin(), pattern.end(), recurses) > kMostPatternRecursion) {
      raise(lua, "pattern too complex");
    }
  }
  return call_original(lua);
}

int guard_find(lua_State* lua) { return lua_toboolean(lua, 4) != 0 ? call_original(lua) : guard_pattern(lua); }

// POSIX's lrand48, so that a seed gives the numbers that it gives in Redis.
int random(lua_State* lua) {
  uint64_t& state = Interpreter::of(lua).change_traces().random_state;
  state = (state * 0x5deece66d + 0xb) & 0xffff'ffff'ffff;
  const double fraction = static_cast<double>((state >> 17) % INT32_MAX) / INT32_MAX;
  const int count = lua_gettop(lua);
  if (count > 2) raise(lua, "wrong number of arguments");
  if (count == 0) {
    lua_pushnumber(lua, fraction);
    return 1;
  }
  const double least = count == 2 ? luaL_checkint(lua, 1) : 1;
  const double most = luaL_checkint(lua, count);
  luaL_argcheck(lua, least <= most, count, "interval is empty");
  lua_pushnumber(lua, std::floor(fraction * (most - least + 1)) + least);
  return 1;
}

int random_seed(lua_State* lua) {
  const uint64_t seed = static_cast<uint32_t>(luaL_checkinteger(lua, 1));
  Interpreter::of(lua).change_traces().random_state = seed << 16 | 0x330e;
  return 0;
}

int processor_seconds(lua_State* lua) {
  lua_pushnumber(lua, static_cast<double>(std::clock()) / CLOCKS_PER_SEC);
  return 1;
}

// The functions from here on have the real globals on top of the stack.

void restrict_base(lua_State* lua) {
  for (const char* name : {"dofile", "loadfile", "print", "getfenv", "setfenv", "newproxy"}) {
    lua_pushnil(lua);
    lua_setfield(lua, -2, name);
  }
  constexpr luaL_Reg kLoaders[] = {{"load", load_chunk}, {"loadstring", load_string}};
  set_functions(lua, kLoaders);
  guard(lua, {"rawset", "setmetatable"}, guard_write);
  guard(lua, {"pcall"}, guard_pcall);
  guard(lua, {"xpcall"}, guard_catching);
  guard(lua, {"collectgarbage"}, guard_collectgarbage);
  guard(lua, {"unpack"}, guard_unpack);
  guard(lua, {"rawget", "next"}, guard_read);

  lua_getfield(lua, -1, "next");
  lua_getupvalue(lua, -1, 1);
  lua_insert(lua, -2);
  lua_pushcclosure(lua, pairs, 2);
  lua_setfield(lua, -2, "pairs");
}

// Pops a library's table.
void publish(lua_State* lua, const char* name) {
  make_view(lua);
  lua_setfield(lua, -2, name);
}

void restrict_libraries(lua_State* lua) {
  lua_getfield(lua, -1, "coroutine");
  lua_getfield(lua, -1, "create");
  lua_getfield(lua, -2, "resume");
  lua_pushcclosure(lua, wrap, 2);
  lua_setfield(lua, -2, "wrap");
  guard(lua, {"resume"}, guard_resume);
  publish(lua, "coroutine");

  lua_getfield(lua, -1, "table");
  guard(lua, {"insert"}, guard_write);  // the others change nothing in an empty table
  publish(lua, "table");

  lua_getfield(lua, -1, "math");
  constexpr luaL_Reg kRandom[] = {{"random", random}, {"randomseed", random_seed}};
  set_functions(lua, kRandom);
  publish(lua, "math");

  lua_getfield(lua, -1, "string");
  guard(lua, {"match", "gmatch", "gfind", "gsub"}, guard_pattern);
  guard(lua, {"find"}, guard_find);
  publish(lua, "string");

  push(lua, "");
  lua_getmetatable(lua, -1);
  lua_newtable(lua);
  lua_getfield(lua, -4, "string");
  lua_setfield(lua, -2, "__index");
  publish(lua, "__metatable");
  lua_pop(lua, 2);
}

}  // namespace

void open_sandbox(lua_State* lua, Interpreter::Kind kind) {
  for (const lua_CFunction open : {luaopen_base, luaopen_table, luaopen_string, luaopen_math}) {
    lua_pushcfunction(lua, open);
    lua_call(lua, 0, 0);
  }
  lua_pushvalue(lua, LUA_GLOBALSINDEX);
  restrict_base(lua);
  restrict_libraries(lua);

  lua_newtable(lua);
  constexpr luaL_Reg kClock[] = {{"clock", processor_seconds}};
  set_functions(lua, kClock);
  publish(lua, "os");
  open_bit(lua);
  publish(lua, "bit");
  open_cjson(lua);
  publish(lua, "cjson");
  open_cmsgpack(lua);
  publish(lua, "cmsgpack");
  open_struct(lua);
  publish(lua, "struct");
  open_redis(lua, kind);
  publish(lua, "redis");
  lua_getfield(lua, -1, "redis");
  lua_setfield(lua, -2, "server");

  forbid_unknown_names(lua);
  lua_pushvalue(lua, -1);
  publish(lua, "_G");
  lua_getfield(lua, -1, "_G");
  lua_replace(lua, LUA_GLOBALSINDEX);
}

}  // namespace shmdis::compat::scripting

#include "redis-compat/scripting/lua_stack.h"

#include <array>

#include "redis-compat/scripting/interpreter.h"

namespace shmdis::compat::scripting {

void set_text(lua_State* lua, const char* name, std::string_view text) {
  push(lua, text);
  lua_setfield(lua, -2, name);
}

void set_number(lua_State* lua, const char* name, double number) {
  lua_pushnumber(lua, number);
  lua_setfield(lua, -2, name);
}

void set_functions(lua_State* lua, std::span<const luaL_Reg> functions) {
  for (const luaL_Reg& function : functions) {
    lua_pushcfunction(lua, function.func);
    lua_setfield(lua, -2, function.name);
  }
}

void raise(lua_State* lua, std::string_view message) {
  luaL_where(lua, 1);
  push(lua, message);
  lua_concat(lua, 2);
  raise_top(lua);
}

void raise_top(lua_State* lua) {
  lua_error(lua);
  __builtin_unreachable();
}

bool compile(lua_State* lua, std::string_view source, const char* chunk_name) {
  // Lua takes a chunk for bytecode by its first byte, so a space goes first.
  std::array<std::string_view, 2> pieces = {" ", source};
  const auto read = [](lua_State*, void* state, size_t* size) {
    auto& left = *static_cast<decltype(pieces)*>(state);
    const std::string_view piece = std::exchange(left[0], std::exchange(left[1], {}));
    *size = piece.size();
    return piece.data();
  };
  lua_pushstring(lua, chunk_name);  // Lua 5.1's parser does not keep the name from being collected
  const bool compiled = lua_load(lua, read, &pieces, chunk_name) == 0;
  lua_remove(lua, -2);
  return compiled;
}

void Output::check_growth(size_t size) const {
  const LuaHeap& heap = Interpreter::of(lua_).heap();
  if (heap.used_bytes() + buffer_.size() + size > heap.limit_bytes()) raise(lua_, "not enough memory");
}

}  // namespace shmdis::compat::scripting

#include "redis-compat/scripting/read_only.h"

#include <fmt/core.h>

namespace shmdis::compat::scripting {
namespace {

constexpr std::string_view kReadOnlyError = "Attempt to modify a readonly table";

// A key that no script can make.
void push_view_mark(lua_State* lua) { lua_pushlightuserdata(lua, const_cast<char*>(kReadOnlyError.data())); }

int refuse_write(lua_State* lua) { raise(lua, kReadOnlyError); }

int refuse_read(lua_State* lua) {
  if (lua_isstring(lua, 2) == 0) raise(lua, "Second argument to luaProtectedTableError must be a string or number");
  raise(lua, fmt::format("Script attempted to access nonexistent global variable '{}'", text_at(lua, 2)));
}

// Leaves a new view, and its metatable above it.
void push_view_of_top(lua_State* lua) {
  lua_newtable(lua);
  lua_createtable(lua, 0, 4);
  lua_pushvalue(lua, -3);
  lua_setfield(lua, -2, "__index");
  lua_pushcfunction(lua, refuse_write);
  lua_setfield(lua, -2, "__newindex");
  push_view_mark(lua);
  lua_pushboolean(lua, 1);
  lua_rawset(lua, -3);
  lua_pushvalue(lua, -1);
  lua_setmetatable(lua, -3);
  lua_remove(lua, -3);
}

// Pushes its metatable if it is.
bool is_view(lua_State* lua, int index) {
  if (lua_getmetatable(lua, index) == 0) return false;
  push_view_mark(lua);
  lua_rawget(lua, -2);
  const bool marked = lua_toboolean(lua, -1) != 0;
  lua_pop(lua, marked ? 1 : 2);
  return marked;
}

// What `getmetatable` gives for any view: a view of nothing, which is its own metatable.
void push_blank_view(lua_State* lua) {
  push_view_mark(lua);
  lua_rawget(lua, LUA_REGISTRYINDEX);
  if (!lua_isnil(lua, -1)) return;
  lua_pop(lua, 1);
  lua_newtable(lua);
  push_view_of_top(lua);
  lua_pushvalue(lua, -2);
  lua_setfield(lua, -2, "__metatable");
  lua_pop(lua, 1);
  push_view_mark(lua);
  lua_pushvalue(lua, -2);
  lua_rawset(lua, LUA_REGISTRYINDEX);
}

}  // namespace

void make_view(lua_State* lua) {
  push_view_of_top(lua);
  push_blank_view(lua);
  lua_setfield(lua, -2, "__metatable");
  lua_pop(lua, 1);
}

void retarget_view(lua_State* lua, int index) {
  lua_getmetatable(lua, index);
  lua_insert(lua, -2);
  lua_setfield(lua, -2, "__index");
  lua_pop(lua, 1);
}

bool see_through_view(lua_State* lua, int index) {
  if (!is_view(lua, index)) return false;
  lua_getfield(lua, -1, "__index");
  lua_replace(lua, index);
  lua_pop(lua, 1);
  return true;
}

void refuse_view(lua_State* lua, int index) {
  if (!is_view(lua, index)) return;
  push(lua, kReadOnlyError);
  raise_top(lua);
}

void forbid_unknown_names(lua_State* lua) {
  lua_createtable(lua, 0, 1);
  lua_pushcfunction(lua, refuse_read);
  lua_setfield(lua, -2, "__index");
  lua_setmetatable(lua, -2);
}

}  // namespace shmdis::compat::scripting

// What scripts can call. Each function here pushes one table.
#pragma once

#include "redis-compat/scripting/interpreter.h"

namespace shmdis::compat::scripting {

// Fills a new state's globals and hides them behind a read-only view. The table is the real one.
void open_sandbox(lua_State* lua, Interpreter::Kind kind);

void open_redis(lua_State* lua, Interpreter::Kind kind);
// All the globals that a function library has while it loads.
void push_loading_globals(lua_State* lua);

void open_bit(lua_State* lua);
void open_cjson(lua_State* lua);
void open_cmsgpack(lua_State* lua);
void open_struct(lua_State* lua);

}  // namespace shmdis::compat::scripting

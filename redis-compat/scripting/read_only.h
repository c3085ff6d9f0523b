// Lua has no read-only tables. So scripts get views: empty tables whose metatable reads from the real one and refuses
// writes. The few functions that bypass metatables are wrapped, to see through a view or to refuse it.
#pragma once

#include "redis-compat/scripting/lua_stack.h"

namespace shmdis::compat::scripting {

// Replaces the table on top of the stack with a view of it.
void make_view(lua_State* lua);
// Pops a table, which the view at `index` then shows.
void retarget_view(lua_State* lua, int index);
// If the value at `index` is a view, puts the real table in its place and returns true.
bool see_through_view(lua_State* lua, int index);
// Raises an error if the value at `index` is a view.
void refuse_view(lua_State* lua, int index);
// Makes it an error to read what the table on top of the stack lacks.
void forbid_unknown_names(lua_State* lua);

}  // namespace shmdis::compat::scripting

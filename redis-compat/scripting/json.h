// Between Lua values and JSON, with the behaviour of Lua CJSON 2.1. Each reads the first argument and pushes one
// result.
#pragma once

#include "redis-compat/scripting/interpreter.h"

namespace shmdis::compat::scripting {

// A table whose metatable has this field is an array even when empty.
inline constexpr const char* kJsonArrayMark = "__is_cjson_array";

void encode_json(lua_State* lua, const JsonOptions& options);
void decode_json(lua_State* lua, const JsonOptions& options);

}  // namespace shmdis::compat::scripting

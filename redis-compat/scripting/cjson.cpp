// The `cjson` library's functions. Each has one upvalue: the options of a table from cjson.new, or nil.
#include <fmt/core.h>

#include "redis-compat/scripting/json.h"
#include "redis-compat/scripting/lua_libraries.h"

namespace shmdis::compat::scripting {
namespace {

JsonOptions* own_options(lua_State* lua) { return static_cast<JsonOptions*>(lua_touserdata(lua, lua_upvalueindex(1))); }

template <auto kConvert>
int convert(lua_State* lua) {
  luaL_argcheck(lua, lua_gettop(lua) == 1, 1, "expected 1 argument");
  const JsonOptions* options = own_options(lua);
  kConvert(lua, options != nullptr ? *options : Interpreter::of(lua).traces().json);
  return 1;
}

// A configuring function takes up to `count` values, of which nil changes nothing, and returns those in force.
JsonOptions& options_to_set(lua_State* lua, int count) {
  luaL_argcheck(lua, lua_gettop(lua) <= count, count + 1, "found too many arguments");
  lua_settop(lua, count);
  JsonOptions* options = own_options(lua);
  return options != nullptr ? *options : Interpreter::of(lua).change_traces().json;
}

void set_integer(lua_State* lua, int index, int& option, int least, int most = INT32_MAX) {
  if (!lua_isnil(lua, index)) {
    const int value = luaL_checkint(lua, index);
    if (value < least || value > most) {
      luaL_argerror(lua, 1, fmt::format("expected integer between {} and {}", least, most).c_str());
    }
    option = value;
  }
  lua_pushinteger(lua, option);
}

void set_switch(lua_State* lua, int& option, bool may_be_null = false) {
  const char* const names[] = {"off", "on", may_be_null ? "null" : nullptr, nullptr};
  if (lua_isboolean(lua, 1)) {
    option = lua_toboolean(lua, 1);
  } else if (!lua_isnil(lua, 1)) {
    option = luaL_checkoption(lua, 1, nullptr, names);
  }
  option > 1 ? lua_pushstring(lua, names[option]) : lua_pushboolean(lua, option);
}

template <int JsonOptions::*kOption, int kMost = INT32_MAX>
int integer_option(lua_State* lua) {
  set_integer(lua, 1, options_to_set(lua, 1).*kOption, 1, kMost);
  return 1;
}

template <int JsonOptions::*kOption, bool kMayBeNull = false>
int switch_option(lua_State* lua) {
  set_switch(lua, options_to_set(lua, 1).*kOption, kMayBeNull);
  return 1;
}

int encode_sparse_array(lua_State* lua) {
  JsonOptions& options = options_to_set(lua, 3);
  set_switch(lua, options.encode_sparse_convert);
  set_integer(lua, 2, options.encode_sparse_ratio, 0);
  set_integer(lua, 3, options.encode_sparse_safe, 0);
  return 3;
}

int new_instance(lua_State* lua);

constexpr luaL_Reg kJsonFunctions[] = {
    {"encode", convert<encode_json>},
    {"decode", convert<decode_json>},
    {"encode_sparse_array", encode_sparse_array},
    {"encode_max_depth", integer_option<&JsonOptions::encode_max_depth>},
    {"decode_max_depth", integer_option<&JsonOptions::decode_max_depth>},
    {"encode_number_precision", integer_option<&JsonOptions::encode_number_precision, 14>},
    {"encode_keep_buffer", switch_option<&JsonOptions::encode_keep_buffer>},
    {"encode_invalid_numbers", switch_option<&JsonOptions::encode_invalid_numbers, true>},
    {"decode_invalid_numbers", switch_option<&JsonOptions::decode_invalid_numbers>},
    {"decode_array_with_array_mt", switch_option<&JsonOptions::decode_array_with_array_mt>},
    {"new", new_instance},
};

// Replaces the upvalue, on top of the stack, with the library's table.
void make_library(lua_State* lua) {
  lua_newtable(lua);
  for (const luaL_Reg& function : kJsonFunctions) {
    lua_pushvalue(lua, -2);
    lua_pushcclosure(lua, function.func, 1);
    lua_setfield(lua, -2, function.name);
  }
  lua_pushlightuserdata(lua, nullptr);
  lua_setfield(lua, -2, "null");
  set_text(lua, "_NAME", "cjson");
  set_text(lua, "_VERSION", "2.1.0");
  lua_remove(lua, -2);
}

int new_instance(lua_State* lua) {
  new (lua_newuserdata(lua, sizeof(JsonOptions))) JsonOptions;
  make_library(lua);
  return 1;
}

}  // namespace

void open_cjson(lua_State* lua) {
  lua_pushnil(lua);
  make_library(lua);
}

}  // namespace shmdis::compat::scripting

// Between RESP replies and Lua values, by Redis's rules.
#pragma once

#include "redis-compat/scripting/interpreter.h"
#include "resp/writer.h"

namespace shmdis::compat::scripting {

// Pushes the value of one whole reply that a command wrote.
void push_reply(lua_State* lua, std::string_view reply);
// Pushes a table of one field, such as {ok = text}.
void push_tagged(lua_State* lua, const char* field, std::string_view text);
// Raises {err = text}.
[[noreturn]] void raise_error_reply(lua_State* lua, std::string_view text);
// Pushes {err = text}, marked as being in the error statistics already.
void push_counted_error(lua_State* lua, std::string_view text);
// Whether the table on top of the stack has that mark.
bool is_counted_error(lua_State* lua);

// Writes the value on top of the stack, and returns false if it is an error. `script_resp3` is what the script chose
// with redis.setresp. Throws Termination if the reply is too large.
bool write_reply(Interpreter& interpreter, resp::Writer& reply, bool script_resp3);

}  // namespace shmdis::compat::scripting

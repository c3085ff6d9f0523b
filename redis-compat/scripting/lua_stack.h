// Lua's C API in terms of string_view. This Lua is built as C++, so its errors are exceptions and run destructors.
#pragma once

#include <lua5.1/lua.hpp>
#include <span>
#include <string_view>

#include "resp/buffer.h"

namespace shmdis::compat::scripting {

inline void push(lua_State* lua, std::string_view text) { lua_pushlstring(lua, text.data(), text.size()); }

// Empty unless the value is a string, or a number, which becomes a string where it lies.
inline std::string_view text_at(lua_State* lua, int index) {
  size_t size = 0;
  const char* bytes = lua_tolstring(lua, index, &size);
  return {bytes, size};
}

inline std::string_view check_text(lua_State* lua, int index) {
  size_t size = 0;
  const char* bytes = luaL_checklstring(lua, index, &size);
  return {bytes, size};
}

// Truncates. What does not fit gives the lowest integer, as it does in Redis on x86-64.
inline int64_t to_int64(double number) {
  return number >= -0x1p63 && number < 0x1p63 ? static_cast<int64_t>(number) : INT64_MIN;
}

// These set fields of the table on top of the stack.
void set_text(lua_State* lua, const char* name, std::string_view text);
void set_number(lua_State* lua, const char* name, double number);
void set_functions(lua_State* lua, std::span<const luaL_Reg> functions);

// Raises a string, prefixed with the place in the script that made the current call.
[[noreturn]] void raise(lua_State* lua, std::string_view message);
// Raises the value on top of the stack.
[[noreturn]] void raise_top(lua_State* lua);

// Compiles source text, never bytecode. Pushes the function and returns true, or else pushes the error.
bool compile(lua_State* lua, std::string_view source, const char* chunk_name);

// A string that a library is building, held to the interpreter's memory limit.
class Output {
 public:
  explicit Output(lua_State* lua) : lua_(lua) {}

  // Returns where to write up to `size` bytes. Call `extend_to` with the end of what was written.
  char* reserve(size_t size) {
    if (size > buffer_.room()) check_growth(size);
    return buffer_.reserve(size);
  }
  void extend_to(char* end) { buffer_.extend_to(end); }
  void append(std::string_view bytes) { extend_to(copy_bytes(reserve(bytes.size()), bytes)); }
  void append(char byte) { append({&byte, 1}); }
  [[nodiscard]] std::string_view view() const { return buffer_.view(); }

 private:
  void check_growth(size_t size) const;

  lua_State* lua_;
  resp::Buffer buffer_;
};

}  // namespace shmdis::compat::scripting

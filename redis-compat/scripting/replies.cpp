#include "redis-compat/scripting/replies.h"

#include <algorithm>

#include "redis-compat/engine/engine.h"

namespace shmdis::compat::scripting {
namespace {

using Field = Interpreter::Field;

constexpr const char* kCountedMark = "ignore_error_stats_update";
constexpr int kMostReplyDepth = 1000;

// Reads a reply that is known to be well formed.
class ReplyReader {
 public:
  ReplyReader(lua_State* lua, const char* reply) : lua_(lua), next_(reply) {}

  void push_value() {
    const char kind = *next_++;
    switch (kind) {
      case ':':
        return lua_pushnumber(lua_, static_cast<double>(integer()));
      case '$':
      case '*': {
        const int64_t size = integer();
        if (size < 0) return lua_pushboolean(lua_, 0);
        return kind == '$' ? push(lua_, bytes(size)) : push_array(static_cast<int>(size));
      }
      case '+':
        return push_tagged(lua_, "ok", line());
      case '-':
        return push_counted_error(lua_, line());
      case '(':
        return push_tagged(lua_, "big_number", line());
      case '#':
        return lua_pushboolean(lua_, line() == "t" ? 1 : 0);
      case ',':
        lua_createtable(lua_, 0, 1);
        return set_number(lua_, "double", std::strtod(line().data(), nullptr));
      case '%':
      case '~':
        return push_collection(kind == '%');
      case '=':
        return push_verbatim(bytes(integer()));
      default:
        line();
        return lua_pushnil(lua_);
    }
  }

 private:
  std::string_view line() {
    const char* start = next_;
    while (*next_ != '\r') ++next_;
    next_ += 2;
    return {start, next_ - 2};
  }
  int64_t integer() { return parse_integer(line()).value_or(0); }
  std::string_view bytes(int64_t size) { return {std::exchange(next_, next_ + size + 2), static_cast<size_t>(size)}; }

  void push_array(int count) {
    luaL_checkstack(lua_, 4, "in a reply");
    lua_createtable(lua_, count, 0);
    for (int index = 1; index <= count; ++index) {
      push_value();
      lua_rawseti(lua_, -2, index);
    }
  }

  void push_collection(bool is_map) {
    luaL_checkstack(lua_, 6, "in a reply");
    lua_createtable(lua_, 0, 1);
    lua_newtable(lua_);
    for (int64_t left = integer(); left > 0; --left) {
      push_value();
      is_map ? push_value() : lua_pushboolean(lua_, 1);
      lua_rawset(lua_, -3);
    }
    lua_setfield(lua_, -2, is_map ? "map" : "set");
  }

  void push_verbatim(std::string_view format_and_text) {
    lua_createtable(lua_, 0, 1);
    push_tagged(lua_, "string", format_and_text.substr(4));
    set_text(lua_, "format", format_and_text.substr(0, 3));
    lua_setfield(lua_, -2, "verbatim_string");
  }

  lua_State* lua_;
  const char* next_;
};

// Reads tables raw, so no Lua code runs.
class ReplyWriter {
 public:
  ReplyWriter(Interpreter& interpreter, resp::Writer& reply, bool script_resp3)
      : interpreter_(interpreter),
        lua_(interpreter.lua()),
        reply_(reply),
        start_bytes_(reply.buffer().size()),
        script_resp3_(script_resp3) {}

  [[nodiscard]] bool failed() const { return failed_; }

  // Pops the value.
  void value(int depth) {
    switch (lua_type(lua_, -1)) {
      case LUA_TNUMBER:
        reply_.integer(to_int64(lua_tonumber(lua_, -1)));
        break;
      case LUA_TSTRING:
        reply_.bulk(text_at(lua_, -1));
        break;
      case LUA_TBOOLEAN:
        boolean(lua_toboolean(lua_, -1) != 0);
        break;
      case LUA_TTABLE: {
        const int top = lua_gettop(lua_);
        table(depth + 1);
        lua_settop(lua_, top);
        break;
      }
      default:
        reply_.null();
    }
    lua_pop(lua_, 1);
    // Tables that share their parts can stand for far more than they hold.
    if (depth > 0 && reply_.buffer().size() - start_bytes_ > interpreter_.engine().settings().lua_memory_limit_bytes) {
      throw Termination{"ERR the script's reply is larger than 'lua-memory-limit'"};
    }
  }

 private:
  void boolean(bool truth) {
    if (script_resp3_) return reply_.boolean(truth);
    truth ? reply_.integer(1) : reply_.null();
  }

  // Pushes a field of the table on top of the stack, if it has this type.
  bool has(Field field, int type) {
    interpreter_.push_field_name(field);
    lua_rawget(lua_, -2);
    if (lua_type(lua_, -1) == type) return true;
    lua_pop(lua_, 1);
    return false;
  }

  void table(int depth) {
    if (depth > kMostReplyDepth || lua_checkstack(lua_, 6) == 0) return error("ERR reached lua stack limit", false);
    if (has(Field::err, LUA_TSTRING)) {
      const std::string_view text = excerpt(text_at(lua_, -1));
      lua_insert(lua_, -2);
      failed_ |= depth == 1;
      return error(text.substr(0, text.find_last_not_of("\r\n") + 1), is_counted_error(lua_));
    }
    if (has(Field::ok, LUA_TSTRING)) return reply_.simple(excerpt(text_at(lua_, -1)));
    if (has(Field::real, LUA_TNUMBER)) return reply_.real(lua_tonumber(lua_, -1));
    if (has(Field::big_number, LUA_TSTRING)) return big_number(std::string(text_at(lua_, -1)));
    if (has(Field::verbatim_string, LUA_TTABLE) && verbatim()) return;
    if (has(Field::map, LUA_TTABLE)) return collection(true, depth);
    if (has(Field::set, LUA_TTABLE)) return collection(false, depth);

    int count = 0;
    for (lua_rawgeti(lua_, -1, 1); !lua_isnil(lua_, -1); lua_rawgeti(lua_, -1, ++count + 1)) lua_pop(lua_, 1);
    lua_pop(lua_, 1);
    reply_.array(static_cast<size_t>(count));
    for (int index = 1; index <= count; ++index) {
      lua_rawgeti(lua_, -1, index);
      value(depth);
    }
  }

  void error(std::string_view text, bool counted) {
    counted ? reply_.error(text) : interpreter_.engine().reply_error(reply_, text);
  }

  void big_number(std::string digits) {
    std::replace_if(
        digits.begin(), digits.end(), [](char byte) { return byte == '\r' || byte == '\n'; }, ' ');
    reply_.big_number(digits);
  }

  // Pops the table that describes it.
  bool verbatim() {
    push(lua_, "format");
    lua_rawget(lua_, -2);
    push(lua_, "string");
    lua_rawget(lua_, -3);
    const bool complete = lua_type(lua_, -2) == LUA_TSTRING && lua_type(lua_, -1) == LUA_TSTRING;
    if (complete) reply_.verbatim(text_at(lua_, -1), fmt::format("{:3}", excerpt(text_at(lua_, -2), 3)));
    lua_pop(lua_, 3);
    return complete;
  }

  void collection(bool is_map, int depth) {
    size_t count = 0;
    for (lua_pushnil(lua_); lua_next(lua_, -2) != 0; lua_pop(lua_, 1)) ++count;
    is_map ? reply_.map(count) : reply_.set(count);
    for (lua_pushnil(lua_); lua_next(lua_, -2) != 0; is_map ? value(depth) : lua_pop(lua_, 1)) {
      lua_pushvalue(lua_, -2);
      value(depth);
    }
  }

  Interpreter& interpreter_;
  lua_State* lua_;
  resp::Writer& reply_;
  size_t start_bytes_;
  bool script_resp3_;
  bool failed_ = false;
};

}  // namespace

void push_reply(lua_State* lua, std::string_view reply) { ReplyReader(lua, reply.data()).push_value(); }

void push_tagged(lua_State* lua, const char* field, std::string_view text) {
  lua_createtable(lua, 0, 1);
  set_text(lua, field, text);
}

void raise_error_reply(lua_State* lua, std::string_view text) {
  push_tagged(lua, "err", text);
  raise_top(lua);
}

void push_counted_error(lua_State* lua, std::string_view text) {
  push_tagged(lua, "err", text);
  lua_pushboolean(lua, 1);
  lua_setfield(lua, -2, kCountedMark);
}

bool is_counted_error(lua_State* lua) {
  lua_pushstring(lua, kCountedMark);
  lua_rawget(lua, -2);
  const bool counted = lua_toboolean(lua, -1) != 0;
  lua_pop(lua, 1);
  return counted;
}

bool write_reply(Interpreter& interpreter, resp::Writer& reply, bool script_resp3) {
  ReplyWriter writer(interpreter, reply, script_resp3);
  writer.value(0);
  return !writer.failed();
}

}  // namespace shmdis::compat::scripting

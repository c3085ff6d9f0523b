// Stored JSON is compared and hashed by applications, so this writes the very bytes that Redis does. RapidJSON's writer
// escapes and rounds differently.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "redis-compat/scripting/json.h"
#include "shm/decimal.h"

namespace shmdis::compat::scripting {
namespace {

constexpr size_t kMostNumberChars = 32;
constexpr int kFullPrecision = 14;

// For each byte, the letter that follows its backslash, or 0.
constexpr auto kEscapes = [] {
  std::array<char, 256> escapes{};
  std::fill_n(escapes.begin(), ' ', 'u');
  escapes[0x7f] = 'u';
  for (const char* pair : {"\bb", "\tt", "\nn", "\ff", "\rr", "\"\"", "\\\\", "//"}) {
    escapes[static_cast<uint8_t>(pair[0])] = pair[1];
  }
  return escapes;
}();

class Encoder {
 public:
  Encoder(lua_State* lua, const JsonOptions& options) : lua_(lua), options_(options), output_(lua) {}

  [[nodiscard]] std::string_view view() const { return output_.view(); }

  // Encodes the value on top of the stack.
  void value(int depth) {
    switch (lua_type(lua_, -1)) {
      case LUA_TSTRING:
        return string(text_at(lua_, -1));
      case LUA_TNUMBER:
        return number(lua_tonumber(lua_, -1));
      case LUA_TBOOLEAN:
        return output_.append(lua_toboolean(lua_, -1) != 0 ? "true" : "false");
      case LUA_TTABLE:
        return table(depth + 1);
      case LUA_TNIL:
      case LUA_TLIGHTUSERDATA:
        return output_.append("null");
      default:
        refuse(luaL_typename(lua_, -1), "type not supported");
    }
  }

 private:
  [[noreturn]] void refuse(std::string_view type, std::string_view reason) const {
    raise(lua_, fmt::format("Cannot serialise {}: {}", type, reason));
  }

  void string(std::string_view text) {
    output_.append('"');
    while (true) {
      const auto* const special =
          std::find_if(text.begin(), text.end(), [](char byte) { return kEscapes[static_cast<uint8_t>(byte)] != 0; });
      output_.append({text.begin(), special});
      if (special == text.end()) break;
      const auto byte = static_cast<uint8_t>(*special);
      const char escape[] = {'\\', kEscapes[byte], '0', '0', "01234567"[byte / 16], "0123456789abcdef"[byte % 16]};
      output_.append({escape, kEscapes[byte] == 'u' ? sizeof escape : 2});
      text = {special + 1, text.end()};
    }
    output_.append('"');
  }

  void number(double real) {
    if (!std::isfinite(real)) {
      if (options_.encode_invalid_numbers == 0) refuse("number", "must not be NaN or Inf");
      if (options_.encode_invalid_numbers == 2) return output_.append("null");
      if (std::isnan(real)) return output_.append("nan");
    }
    char* to = output_.reserve(kMostNumberChars);
    const int precision = options_.encode_number_precision;
    const int64_t integer = to_int64(real);
    const bool plain =
        precision == kFullPrecision && integer != 0 && std::abs(real) < 1e14 && static_cast<double>(integer) == real;
    output_.extend_to(plain
                          ? write_integer(to, integer)
                          : std::to_chars(to, to + kMostNumberChars, real, std::chars_format::general, precision).ptr);
  }

  // Nothing if the table is to be an object.
  std::optional<int> array_length() {
    if (luaL_getmetafield(lua_, -1, kJsonArrayMark) != 0) {
      const bool marked = lua_toboolean(lua_, -1) != 0;
      lua_pop(lua_, 1);
      if (marked) return static_cast<int>(lua_objlen(lua_, -1));
    }
    double highest = 0;
    double count = 0;
    for (lua_pushnil(lua_); lua_next(lua_, -2) != 0; ++count) {
      lua_pop(lua_, 1);
      const double key = lua_type(lua_, -1) == LUA_TNUMBER ? lua_tonumber(lua_, -1) : 0;
      if (key < 1 || key != std::floor(key) || key > INT32_MAX) {
        lua_pop(lua_, 1);
        return std::nullopt;
      }
      highest = std::max(highest, key);
    }
    const int ratio = options_.encode_sparse_ratio;
    const bool sparse = ratio > 0 && highest > count * ratio && highest > options_.encode_sparse_safe;
    if (sparse && options_.encode_sparse_convert == 0) refuse("table", "excessively sparse array");
    return sparse || count == 0 ? std::nullopt : std::optional(static_cast<int>(highest));
  }

  void table(int depth) {
    if (depth > options_.encode_max_depth || lua_checkstack(lua_, 4) == 0) {
      raise(lua_, fmt::format("Cannot serialise, excessive nesting ({})", depth));
    }
    const std::optional<int> length = array_length();
    if (!length) return object(depth);
    output_.append('[');
    for (int done = 0; done < *length; ++done) {
      if (done > 0) output_.append(',');
      lua_rawgeti(lua_, -1, done + 1);
      value(depth);
      lua_pop(lua_, 1);
    }
    output_.append(']');
  }

  void object(int depth) {
    output_.append('{');
    lua_pushnil(lua_);
    for (bool first = true; lua_next(lua_, -2) != 0; first = false) {
      if (!first) output_.append(',');
      const int key_type = lua_type(lua_, -2);
      if (key_type == LUA_TSTRING) {
        string(text_at(lua_, -2));
      } else if (key_type == LUA_TNUMBER) {
        output_.append('"');
        number(lua_tonumber(lua_, -2));
        output_.append('"');
      } else {
        refuse(lua_typename(lua_, key_type), "table key must be a number or string");
      }
      output_.append(':');
      value(depth);
      lua_pop(lua_, 1);
    }
    output_.append('}');
  }

  lua_State* lua_;
  const JsonOptions& options_;
  Output output_;
};

}  // namespace

void encode_json(lua_State* lua, const JsonOptions& options) {
  Encoder encoder(lua, options);
  encoder.value(0);
  push(lua, encoder.view());
}

}  // namespace shmdis::compat::scripting

// The `cmsgpack` library: MessagePack, without its binary and extension types, as in Redis.
#include <fmt/core.h>

#include <bit>
#include <cmath>

#include "redis-compat/scripting/lua_libraries.h"

namespace shmdis::compat::scripting {
namespace {

// Deeper tables are packed as nil, which is what ends a cycle.
constexpr int kMostPackedDepth = 16;
constexpr int kMostUnpackedDepth = 4000;

// The first byte of a value. Where there are several widths, each next byte doubles the width.
constexpr uint8_t kSmallMap = 0x80;
constexpr uint8_t kSmallArray = 0x90;
constexpr uint8_t kSmallString = 0xa0;
constexpr uint8_t kNil = 0xc0;
constexpr uint8_t kFalse = 0xc2;
constexpr uint8_t kTrue = 0xc3;
constexpr uint8_t kFloat = 0xca;
constexpr uint8_t kDouble = 0xcb;
constexpr uint8_t kUnsigned8 = 0xcc;
constexpr uint8_t kSigned8 = 0xd0;
constexpr uint8_t kString8 = 0xd9;
constexpr uint8_t kArray16 = 0xdc;
constexpr uint8_t kMap16 = 0xde;
constexpr uint8_t kSmallNegative = 0xe0;

// The base-2 logarithm of the bytes that a number needs.
unsigned width_of(uint64_t number) { return number <= 0xff ? 0 : number <= 0xffff ? 1 : number <= 0xffffffff ? 2 : 3; }

class Packer {
 public:
  explicit Packer(lua_State* lua) : lua_(lua), output_(lua) {}

  [[nodiscard]] std::string_view view() const { return output_.view(); }

  void value(int index, int depth) {
    switch (lua_type(lua_, index)) {
      case LUA_TSTRING:
        return string(text_at(lua_, index));
      case LUA_TBOOLEAN:
        return put(lua_toboolean(lua_, index) != 0 ? kTrue : kFalse);
      case LUA_TNUMBER:
        return number(lua_tonumber(lua_, index));
      case LUA_TTABLE:
        return depth < kMostPackedDepth ? table(index, depth + 1) : put(kNil);
      default:
        return put(kNil);
    }
  }

 private:
  void put(uint64_t first) { output_.append(static_cast<char>(first)); }
  void put(unsigned first, uint64_t number, unsigned width) {
    put(first);
    const uint64_t big_endian = __builtin_bswap64(number);
    output_.append(bytes_of(big_endian).substr(8 - (1U << width)));
  }

  void string(std::string_view text) {
    const unsigned width = width_of(text.size());
    text.size() < 32 ? put(kSmallString + text.size()) : put(kString8 + width, text.size(), width);
    output_.append(text);
  }

  void number(double real) {
    const int64_t integer = to_int64(real);
    const auto bits = static_cast<uint64_t>(integer);
    if (static_cast<double>(integer) != real) {
      const auto narrow = static_cast<float>(real);
      narrow == real ? put(kFloat, std::bit_cast<uint32_t>(narrow), 2) : put(kDouble, std::bit_cast<uint64_t>(real), 3);
    } else if (integer >= -32 && integer <= 127) {
      put(bits);
    } else {
      const unsigned width = width_of(integer < 0 ? ~bits << 1 : bits);
      put((integer < 0 ? kSigned8 : kUnsigned8) + width, bits, width);
    }
  }

  void table(int index, int depth) {
    luaL_checkstack(lua_, 3, "in function mp_encode_lua_table");
    size_t count = 0;
    double highest = 0;
    bool is_array = true;
    for (lua_pushnil(lua_); lua_next(lua_, index) != 0; ++count) {
      lua_pop(lua_, 1);
      const double key = lua_type(lua_, -1) == LUA_TNUMBER ? lua_tonumber(lua_, -1) : 0;
      is_array = is_array && key >= 1 && key == std::floor(key);
      highest = std::max(highest, key);
    }
    is_array = is_array && highest == static_cast<double>(count);
    const unsigned width = std::max(width_of(count), 1U);
    count < 16 ? put((is_array ? kSmallArray : kSmallMap) + count)
               : put((is_array ? kArray16 : kMap16) + width - 1, count, width);

    const int top = lua_gettop(lua_);
    if (is_array) {
      for (int place = 1; place <= static_cast<int>(count); ++place, lua_pop(lua_, 1)) {
        lua_rawgeti(lua_, index, place);
        value(top + 1, depth);
      }
      return;
    }
    for (lua_pushnil(lua_); lua_next(lua_, index) != 0; lua_pop(lua_, 1)) {
      value(top + 1, depth);
      value(top + 2, depth);
    }
  }

  lua_State* lua_;
  Output output_;
};

class Unpacker {
 public:
  Unpacker(lua_State* lua, std::string_view input) : lua_(lua), rest_(input) {}

  [[nodiscard]] size_t left() const { return rest_.size(); }

  void push_value(int depth) {
    if (depth > kMostUnpackedDepth) raise(lua_, "Too many nested data structures in input.");
    luaL_checkstack(lua_, 1, "too many return values at once; use unpack_one or unpack_limit instead.");
    const auto first = static_cast<uint8_t>(take(1)[0]);
    const auto among = [&](uint8_t start, unsigned count) { return first >= start && first < start + count; };
    if (first < kSmallMap || first >= kSmallNegative) return lua_pushnumber(lua_, static_cast<int8_t>(first));
    if (among(kSmallString, 32)) return push(lua_, take(first - kSmallString));
    if (among(kSmallMap, 16)) return push_map(first - kSmallMap, depth);
    if (among(kSmallArray, 16)) return push_array(first - kSmallArray, depth);
    if (among(kString8, 3)) return push(lua_, take(number(first - kString8)));
    if (among(kArray16, 2)) return push_array(number(first - kArray16 + 1), depth);
    if (among(kMap16, 2)) return push_map(number(first - kMap16 + 1), depth);
    if (among(kUnsigned8, 4)) return lua_pushnumber(lua_, static_cast<double>(number(first - kUnsigned8)));
    if (among(kSigned8, 4)) {
      const unsigned spare_bits = 64 - (8U << (first - kSigned8));
      const int64_t integer = static_cast<int64_t>(number(first - kSigned8) << spare_bits) >> spare_bits;
      return lua_pushnumber(lua_, static_cast<double>(integer));
    }
    if (first == kFloat) return lua_pushnumber(lua_, std::bit_cast<float>(static_cast<uint32_t>(number(2))));
    if (first == kDouble) return lua_pushnumber(lua_, std::bit_cast<double>(number(3)));
    if (first == kFalse || first == kTrue) return lua_pushboolean(lua_, first - kFalse);
    if (first != kNil) raise(lua_, "Bad data format in input.");
    lua_pushnil(lua_);
  }

 private:
  std::string_view take(size_t size) {
    if (size > rest_.size()) raise(lua_, "Missing bytes in input.");
    return std::exchange(rest_, rest_.substr(size)).substr(0, size);
  }

  uint64_t number(unsigned width) {
    uint64_t bits = 0;
    for (const char byte : take(size_t{1} << width)) bits = bits << 8 | static_cast<uint8_t>(byte);
    return bits;
  }

  // The count is the input's word, so room is set aside only for a few.
  void push_array(size_t count, int depth) {
    lua_createtable(lua_, static_cast<int>(std::min<size_t>(count, 64)), 0);
    for (size_t place = 1; place <= count; ++place) {
      push_value(depth + 1);
      lua_rawseti(lua_, -2, static_cast<int>(place));
    }
  }

  void push_map(size_t count, int depth) {
    lua_newtable(lua_);
    for (; count > 0; --count) {
      push_value(depth + 1);
      push_value(depth + 1);
      lua_rawset(lua_, -3);
    }
  }

  lua_State* lua_;
  std::string_view rest_;
};

int pack(lua_State* lua) {
  const int count = lua_gettop(lua);
  luaL_argcheck(lua, count > 0, 0, "MessagePack pack needs input.");
  Packer packer(lua);
  for (int index = 1; index <= count; ++index) packer.value(index, 0);
  push(lua, packer.view());
  return 1;
}

// With neither a limit nor an offset it returns every value. Otherwise the next offset comes first, or -1 at the end.
int unpack_values(lua_State* lua, std::string_view input, int limit, int offset) {
  if (offset < 0 || limit < 0) {
    raise(lua, fmt::format("Invalid request to unpack with offset of {} and limit of {}.", offset, input.size()));
  }
  if (static_cast<size_t>(offset) > input.size()) {
    raise(lua, fmt::format("Start offset {} greater than input length {}.", offset, input.size()));
  }
  const bool all = limit == 0 && offset == 0;
  Unpacker unpacker(lua, input.substr(static_cast<size_t>(offset)));
  lua_settop(lua, 2);
  int count = 0;
  for (; unpacker.left() > 0 && (all || count < limit); ++count) unpacker.push_value(0);
  if (all) return count;
  luaL_checkstack(lua, 1, "in function mp_unpack_full");
  lua_pushinteger(lua, unpacker.left() == 0 ? -1 : static_cast<lua_Integer>(input.size() - unpacker.left()));
  lua_replace(lua, 2);
  return count + 1;
}

int unpack(lua_State* lua) { return unpack_values(lua, check_text(lua, 1), 0, 0); }

int unpack_one(lua_State* lua) {
  const int offset = luaL_optint(lua, 2, 0);
  return unpack_values(lua, check_text(lua, 1), 1, offset);
}

int unpack_limit(lua_State* lua) {
  const int limit = luaL_checkint(lua, 2);
  const int offset = luaL_optint(lua, 3, 0);
  return unpack_values(lua, check_text(lua, 1), limit, offset);
}

constexpr luaL_Reg kMessagePackFunctions[] = {
    {"pack", pack}, {"unpack", unpack}, {"unpack_one", unpack_one}, {"unpack_limit", unpack_limit}};

}  // namespace

void open_cmsgpack(lua_State* lua) {
  lua_newtable(lua);
  set_functions(lua, kMessagePackFunctions);
  set_text(lua, "_NAME", "cmsgpack");
  set_text(lua, "_VERSION", "lua-cmsgpack 0.4.0");
}

}  // namespace shmdis::compat::scripting

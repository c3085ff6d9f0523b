// The `bit` library, with the behaviour of LuaBitOp.
#include <bit>
#include <functional>

#include "redis-compat/scripting/lua_libraries.h"

namespace shmdis::compat::scripting {
namespace {

// The sum has no room for a fraction, so its low bits are the number rounded, modulo 2^32.
uint32_t bits_at(lua_State* lua, int index) {
  return static_cast<uint32_t>(std::bit_cast<uint64_t>(luaL_checknumber(lua, index) + 0x1.8p52));
}

int result(lua_State* lua, uint32_t bits) {
  lua_pushnumber(lua, static_cast<int32_t>(bits));
  return 1;
}

template <class Operation>
int fold(lua_State* lua) {
  uint32_t bits = bits_at(lua, 1);
  for (int index = lua_gettop(lua); index > 1; --index) bits = Operation()(bits, bits_at(lua, index));
  return result(lua, bits);
}

template <auto kOperation>
int shift(lua_State* lua) {
  const uint32_t bits = bits_at(lua, 1);
  return result(lua, kOperation(bits, static_cast<int>(bits_at(lua, 2) % 32)));
}

uint32_t shift_left(uint32_t bits, int places) { return bits << places; }
uint32_t shift_right(uint32_t bits, int places) { return bits >> places; }
uint32_t shift_signed(uint32_t bits, int places) { return static_cast<uint32_t>(static_cast<int32_t>(bits) >> places); }

int to_hex(lua_State* lua) {
  uint32_t bits = bits_at(lua, 1);
  const int64_t width = lua_isnone(lua, 2) ? 8 : static_cast<int32_t>(bits_at(lua, 2));
  const char* digits = width < 0 ? "0123456789ABCDEF" : "0123456789abcdef";
  std::string text(std::min<size_t>(std::abs(width), 8), '0');
  for (auto digit = text.rbegin(); digit != text.rend(); ++digit, bits >>= 4) *digit = digits[bits % 16];
  push(lua, text);
  return 1;
}

constexpr luaL_Reg kBitFunctions[] = {
    {"tobit", [](lua_State* lua) { return result(lua, bits_at(lua, 1)); }},
    {"bnot", [](lua_State* lua) { return result(lua, ~bits_at(lua, 1)); }},
    {"bswap", [](lua_State* lua) { return result(lua, __builtin_bswap32(bits_at(lua, 1))); }},
    {"band", fold<std::bit_and<>>},
    {"bor", fold<std::bit_or<>>},
    {"bxor", fold<std::bit_xor<>>},
    {"lshift", shift<shift_left>},
    {"rshift", shift<shift_right>},
    {"arshift", shift<shift_signed>},
    {"rol", shift<std::rotl<uint32_t>>},
    {"ror", shift<std::rotr<uint32_t>>},
    {"tohex", to_hex},
};

}  // namespace

void open_bit(lua_State* lua) {
  lua_newtable(lua);
  set_functions(lua, kBitFunctions);
}

}  // namespace shmdis::compat::scripting

// The `struct` library: packs numbers and strings as a format says.
#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "redis-compat/scripting/lua_libraries.h"

namespace shmdis::compat::scripting {
namespace {

constexpr size_t kMostIntegerBytes = 32;
constexpr size_t kNativeAlignment = 8;

struct PackedField {
  enum class Kind : uint8_t { signed_integer, unsigned_integer, real, chars, c_string, padding };
  Kind kind;
  size_t size_bytes;  // 0 if the data decides
};

// The format, which is the first argument.
class Format {
 public:
  explicit Format(lua_State* lua) : lua_(lua), rest_(luaL_checkstring(lua, 1)) {}

  std::optional<PackedField> next() {
    using Kind = PackedField::Kind;
    while (*rest_ != '\0') {
      const char letter = *rest_++;
      const Kind integer = letter >= 'a' ? Kind::signed_integer : Kind::unsigned_integer;
      switch (letter) {
        case 'b':
        case 'B':
          return PackedField{integer, 1};
        case 'h':
        case 'H':
          return PackedField{integer, 2};
        case 'l':
        case 'L':
        case 'T':
          return PackedField{integer, 8};
        case 'i':
        case 'I':
          return PackedField{integer, integer_size()};
        case 'f':
          return PackedField{Kind::real, sizeof(float)};
        case 'd':
          return PackedField{Kind::real, sizeof(double)};
        case 'x':
          return PackedField{Kind::padding, 1};
        case 'c':
          return PackedField{Kind::chars, number_or(1)};
        case 's':
          return PackedField{Kind::c_string, 0};
        default:
          take_option(letter);
      }
    }
    return std::nullopt;
  }

  [[nodiscard]] size_t padding_before(const PackedField& field, size_t offset) const {
    if (field.size_bytes == 0 || field.kind == PackedField::Kind::chars) return 0;
    const size_t boundary = std::min(field.size_bytes, alignment_);
    return (boundary - (offset & (boundary - 1))) & (boundary - 1);
  }

  // Between little-endian and the format's order.
  void reorder(char* bytes, size_t size) const {
    if (big_endian_) std::reverse(bytes, bytes + size);
  }

 private:
  size_t number_or(size_t usual) {
    if (*rest_ < '0' || *rest_ > '9') return usual;
    size_t number = 0;
    for (; *rest_ >= '0' && *rest_ <= '9'; ++rest_) {
      number = number * 10 + static_cast<size_t>(*rest_ - '0');
      if (number > INT32_MAX) raise(lua_, "integral size overflow");
    }
    return number;
  }

  size_t integer_size() {
    const size_t size = number_or(4);
    if (size <= kMostIntegerBytes) return size;
    raise(lua_, fmt::format("integral size {} is larger than limit of {}", size, kMostIntegerBytes));
  }

  void take_option(char letter) {
    if (letter == '<' || letter == '>') {
      big_endian_ = letter == '>';
    } else if (letter == '!') {
      alignment_ = number_or(kNativeAlignment);
      if (!std::has_single_bit(alignment_)) raise(lua_, fmt::format("alignment {} is not a power of 2", alignment_));
    } else if (letter != ' ') {
      luaL_argerror(lua_, 1, fmt::format("invalid format option '{}'", letter).c_str());
    }
  }

  lua_State* lua_;
  const char* rest_;
  size_t alignment_ = 1;
  bool big_endian_ = false;
};

void pack_number(Output& output, const Format& format, const PackedField& field, double number) {
  char bytes[kMostIntegerBytes] = {};
  if (field.kind == PackedField::Kind::real) {
    field.size_bytes == sizeof(float) ? store(bytes, static_cast<float>(number)) : store(bytes, number);
  } else if (number >= 0x1p63) {
    store(bytes, number < 0x1p64 ? static_cast<uint64_t>(number) : 0);
  } else {
    store(bytes, to_int64(number));
  }
  format.reorder(bytes, field.size_bytes);
  output.append({bytes, field.size_bytes});
}

double unpack_number(const Format& format, const PackedField& field, const char* from) {
  char bytes[kMostIntegerBytes] = {};
  std::copy_n(from, field.size_bytes, bytes);
  format.reorder(bytes, field.size_bytes);
  if (field.kind == PackedField::Kind::real)
    return field.size_bytes == sizeof(float) ? load<float>(bytes) : load<double>(bytes);
  const auto bits = load<uint64_t>(bytes);
  if (field.kind == PackedField::Kind::unsigned_integer) return static_cast<double>(bits);
  const size_t spare_bits = 64 - 8 * std::clamp<size_t>(field.size_bytes, 1, 8);
  return static_cast<double>(static_cast<int64_t>(bits << spare_bits) >> spare_bits);
}

int struct_pack(lua_State* lua) {
  Format format(lua);
  Output output(lua);
  lua_pushnil(lua);  // a missing argument is reported as nil
  int argument = 2;
  while (const auto field = format.next()) {
    for (size_t left = format.padding_before(*field, output.view().size()); left > 0; --left) output.append('\0');
    if (field->kind == PackedField::Kind::padding) {
      output.append('\0');
    } else if (field->kind == PackedField::Kind::chars || field->kind == PackedField::Kind::c_string) {
      const std::string_view text = check_text(lua, argument++);
      luaL_argcheck(lua, text.size() >= field->size_bytes, argument, "string too short");
      output.append(field->size_bytes == 0 ? text : text.substr(0, field->size_bytes));
      if (field->kind == PackedField::Kind::c_string) output.append('\0');
    } else {
      pack_number(output, format, *field, luaL_checknumber(lua, argument++));
    }
  }
  push(lua, output.view());
  return 1;
}

int struct_unpack(lua_State* lua) {
  Format format(lua);
  const std::string_view data = check_text(lua, 2);
  auto offset = static_cast<size_t>(luaL_optinteger(lua, 3, 1));
  luaL_argcheck(lua, offset-- != 0, 3, "offset must be 1 or greater");
  const auto require = [&](size_t size) {
    luaL_argcheck(lua, size <= data.size() && offset <= data.size() - size, 2, "data string too short");
  };
  const int base = lua_gettop(lua);
  while (auto field = format.next()) {
    offset += format.padding_before(*field, offset);
    require(field->size_bytes);
    luaL_checkstack(lua, 2, "too many results");
    if (field->kind == PackedField::Kind::chars) {
      if (field->size_bytes == 0) {
        if (lua_gettop(lua) == base || lua_isnumber(lua, -1) == 0) raise(lua, "format 'c0' needs a previous size");
        field->size_bytes = static_cast<size_t>(to_int64(lua_tonumber(lua, -1)));
        lua_pop(lua, 1);
        require(field->size_bytes);
      }
      push(lua, data.substr(offset, field->size_bytes));
    } else if (field->kind == PackedField::Kind::c_string) {
      const size_t end = data.find('\0', offset);
      if (end == std::string_view::npos) raise(lua, "unfinished string in data");
      push(lua, data.substr(offset, end - offset));
      offset = end + 1;
    } else if (field->kind != PackedField::Kind::padding) {
      lua_pushnumber(lua, unpack_number(format, *field, data.data() + offset));
    }
    offset += field->size_bytes;
  }
  lua_pushinteger(lua, static_cast<lua_Integer>(offset + 1));
  return lua_gettop(lua) - base;
}

int size(lua_State* lua) {
  Format format(lua);
  size_t total = 0;
  while (const auto field = format.next()) {
    luaL_argcheck(lua, field->kind != PackedField::Kind::c_string, 1, "option 's' has no fixed size");
    luaL_argcheck(lua, field->kind != PackedField::Kind::chars || field->size_bytes != 0, 1,
                  "option 'c0' has no fixed size");
    total += format.padding_before(*field, total) + field->size_bytes;
  }
  lua_pushinteger(lua, static_cast<lua_Integer>(total));
  return 1;
}

constexpr luaL_Reg kStructFunctions[] = {{"pack", struct_pack}, {"unpack", struct_unpack}, {"size", size}};

}  // namespace

void open_struct(lua_State* lua) {
  lua_newtable(lua);
  set_functions(lua, kStructFunctions);
}

}  // namespace shmdis::compat::scripting

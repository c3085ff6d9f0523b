#include <fmt/core.h>
#include <rapidjson/reader.h>

#include <vector>

#include "redis-compat/scripting/json.h"
#include "shm/decimal.h"

namespace shmdis::compat::scripting {
namespace {

using rapidjson::SizeType;

// RapidJSON's conversion of numbers is not exact, so they are taken as text. Its recursive parser is the faster one,
// and the builder bounds the depth.
constexpr unsigned kParseFlags = rapidjson::kParseNumbersAsStringsFlag | rapidjson::kParseNanAndInfFlag;

// Builds Lua values from RapidJSON's events, whose names are RapidJSON's.
// NOLINTBEGIN(readability-identifier-naming)
class Builder : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, Builder> {
 public:
  Builder(lua_State* lua, const JsonOptions& options) : lua_(lua), options_(options) {}

  [[nodiscard]] size_t depth() const { return lengths_.size(); }
  [[nodiscard]] bool too_deep() const { return too_deep_; }

  bool Null() {
    lua_pushlightuserdata(lua_, nullptr);
    return attach();
  }
  bool Bool(bool value) {
    lua_pushboolean(lua_, value ? 1 : 0);
    return attach();
  }
  bool RawNumber(const char* text, SizeType size, bool /*copy*/) {
    const std::optional<int64_t> integer = parse_integer({text, size});
    double real = 0;
    if (!integer) {
      if (options_.decode_invalid_numbers == 0 && std::string_view(text, size).find_first_of("IN") <= 1) return false;
      if (std::from_chars(text, text + size, real).ec != std::errc()) real = std::strtod(text, nullptr);
    }
    lua_pushnumber(lua_, integer ? static_cast<double>(*integer) : real);
    return attach();
  }
  bool String(const char* text, SizeType size, bool copy) { return Key(text, size, copy) && attach(); }
  bool Key(const char* text, SizeType size, bool /*copy*/) {
    push(lua_, {text, size});
    return true;
  }
  bool StartObject() { return open(kObject); }
  bool StartArray() {
    if (!open(0)) return false;
    if (options_.decode_array_with_array_mt != 0) {
      lua_createtable(lua_, 0, 1);
      lua_pushboolean(lua_, 1);
      lua_setfield(lua_, -2, kJsonArrayMark);
      lua_setmetatable(lua_, -2);
    }
    return true;
  }
  bool EndObject(SizeType /*members*/) {
    lengths_.pop_back();
    return attach();
  }
  bool EndArray(SizeType elements) { return EndObject(elements); }

 private:
  static constexpr int kObject = -1;

  bool open(int length) {
    lengths_.push_back(length);
    too_deep_ = depth() > static_cast<size_t>(options_.decode_max_depth) || lua_checkstack(lua_, 3) == 0;
    if (!too_deep_) lua_newtable(lua_);
    return !too_deep_;
  }

  // Moves the value on top of the stack into the table that is open.
  bool attach() {
    if (lengths_.empty()) return true;
    lengths_.back() == kObject ? lua_rawset(lua_, -3) : lua_rawseti(lua_, -2, ++lengths_.back());
    return true;
  }

  lua_State* lua_;
  const JsonOptions& options_;
  std::vector<int> lengths_;  // of each open table
  bool too_deep_ = false;
};
// NOLINTEND(readability-identifier-naming)

// CJSON's name for the token that the text starts with.
std::string_view token_name(std::string_view text) {
  constexpr std::pair<std::string_view, std::string_view> kTokens[] = {
      {"{", "T_OBJ_BEGIN"}, {"}", "T_OBJ_END"}, {"[", "T_ARR_BEGIN"},  {"]", "T_ARR_END"},     {"\"", "T_STRING"},
      {":", "T_COLON"},     {",", "T_COMMA"},   {"true", "T_BOOLEAN"}, {"false", "T_BOOLEAN"}, {"null", "T_NULL"}};
  if (text.empty()) return "T_END";
  for (const auto& [start, name] : kTokens) {
    if (text.starts_with(start)) return name;
  }
  return text[0] == '-' || (text[0] >= '0' && text[0] <= '9') ? "T_NUMBER" : "invalid token";
}

std::string describe(const rapidjson::ParseResult& result, std::string_view json) {
  size_t offset = std::min(result.Offset(), json.size());
  std::string_view expected = "value";
  std::string_view found;
  switch (result.Code()) {
    case rapidjson::kParseErrorDocumentRootNotSingular:
      expected = "the end";
      break;
    case rapidjson::kParseErrorObjectMissName:
      expected = "object key string";
      break;
    case rapidjson::kParseErrorObjectMissColon:
      expected = "colon";
      break;
    case rapidjson::kParseErrorObjectMissCommaOrCurlyBracket:
      expected = "comma or object end";
      break;
    case rapidjson::kParseErrorArrayMissCommaOrSquareBracket:
      expected = "comma or array end";
      break;
    case rapidjson::kParseErrorStringMissQuotationMark:
      found = "unexpected end of string";
      break;
    case rapidjson::kParseErrorStringEscapeInvalid:
      found = json.substr(offset).starts_with('\\') ? "invalid escape code" : "unescaped control character";
      break;
    case rapidjson::kParseErrorStringUnicodeEscapeInvalidHex:
    case rapidjson::kParseErrorStringUnicodeSurrogateInvalid:
      found = "invalid unicode escape code";
      break;
    case rapidjson::kParseErrorValueInvalid:
      // RapidJSON points past what it matched of a word such as "true".
      while (offset > 0 && json[offset - 1] >= 'a' && json[offset - 1] <= 'z') --offset;
      break;
    case rapidjson::kParseErrorDocumentEmpty:
      break;
    default:
      found = "invalid number";
  }
  if (found.empty()) found = token_name(json.substr(offset));
  return fmt::format("Expected {} but found {} at character {}", expected, found, offset + 1);
}

}  // namespace

void decode_json(lua_State* lua, const JsonOptions& options) {
  const std::string_view json = check_text(lua, 1);
  if (json.size() >= 2 && (json[0] == '\0' || json[1] == '\0')) {
    raise(lua, "JSON parser does not support UTF-16 or UTF-32");
  }
  Builder builder(lua, options);
  rapidjson::StringStream stream(json.data());
  const rapidjson::ParseResult result = rapidjson::Reader().Parse<kParseFlags>(stream, builder);
  if (builder.too_deep()) {
    raise(lua,
          fmt::format("Found too many nested data structures ({}) at character {}", builder.depth(), result.Offset()));
  }
  if (result.IsError()) raise(lua, describe(result, json));
}

}  // namespace shmdis::compat::scripting

#pragma once

#include <cstdint>
#include <iosfwd>
#include <string>
#include <string_view>
#include <vector>

namespace shmdis::test {

// A RESP2 or RESP3 reply. Two replies are equal if they were the same on the wire, types included. For short
// assertions a reply also compares with a number, and with its plain form:
//
//   EXPECT_EQ(client("INCR n"), 1);
//   EXPECT_EQ(client("MGET n missing"), "[1, (nil)]");
//   EXPECT_EQ(client("GET"), "-ERR wrong number of arguments for 'get' command");
struct Reply {
  // Each value is the type's first byte on the wire.
  enum class Type : char {
    closed = 0,  // No reply: the connection is gone.
    status = '+',
    error = '-',
    integer = ':',
    bulk = '$',
    array = '*',
    null = '_',
    real = ',',
    boolean = '#',
    big_number = '(',
    verbatim = '=',
    map = '%',
    set = '~',
    push = '>',
  };

  Type type = Type::closed;
  bool nil = false;  // RESP3's null, or RESP2's bulk string or array of length -1.
  std::string text;
  std::vector<Reply> elements;  // A map's names and values alternate.

  bool is_closed() const { return type == Type::closed; }
  bool is_error(std::string_view prefix = "") const { return type == Type::error && text.starts_with(prefix); }
  bool is_aggregate() const;

  // These throw, and so fail the test, if the reply has another shape.
  std::int64_t number() const;
  const Reply& operator[](std::size_t index) const;
  const Reply& field(std::string_view name) const;  // Of a map, or of an array of names and values.

  // Without types or quotes: `OK`, `7`, `(nil)`, `(closed)`, `-ERR ...`, `[a, b]`.
  std::string plain() const;
  // With types, escaped and cut short, for people: `+OK`, `:7`, `*["a", $nil]`.
  std::string describe() const;

  bool operator==(const Reply&) const = default;
  bool operator==(std::string_view expected) const { return plain() == expected; }
  bool operator==(std::int64_t expected) const { return type == Type::integer && number() == expected; }
};

std::ostream& operator<<(std::ostream& stream, const Reply& reply);

// Quotes bytes as redis-cli reads them, leaving out the end of a long string.
std::string quote(std::string_view bytes);

}  // namespace shmdis::test

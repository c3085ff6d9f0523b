#include <gtest/gtest.h>

#include "tests/differential/family.h"

namespace shmdis::test {
namespace {

using namespace std::string_literals;

// GET compares the sketches' bytes, which must be the same for values to move between the servers.
TEST(HyperLogLog, MatchesRedis) {
  Family family{.mixed_types = false, .large = true};
  family.forms = {
      {"PFDEBUG (ENCODING | ENCODING | DECODE | DECODE | TODENSE) key", 1},
      {"PFADD key [{member}]", 12},
      {"PFADD key *{member}", 6},
      {"PFCOUNT key", 6},
      {"PFCOUNT {key}", 4},
      {"PFMERGE key [{key}]", 4},
      {"GET key", 8},
      {"DEL {key}", 4},
      {"SET key value", 1},
      {"PEXPIREAT key at_ms", 1},
  };
  compare_with_redis(family);
}

TEST(HyperLogLog, MatchesRedisOnForgedValues) {
  const std::string sparse = "HYLL\1\0\0\0\0\0\0\0\0\0\0\x80"s;
  const std::string dense = "HYLL\0\0\0\0\0\0\0\0\0\0\0\x80"s;
  Family family{.mixed_types = false};
  family.forms = {
      {"SET key forgery", 8}, {"PFADD key member", 8, kExact, false},
      {"PFCOUNT {key}", 8},   {"PFMERGE key [key]", 4},
      {"GET key", 4},         {"DEL {key}", 4},
  };
  family.words["forgery"] = {
      sparse.substr(0, 15),
      sparse,
      sparse + "\x7f\xfe",                  // a register short
      sparse + "\x7f\xff\x80",              // one too many
      sparse + "\x5f\xff\xff",              // half are missing
      sparse + "\x7f\xfd\xff",              // the last run crosses the end
      sparse + "\x7f\xfb\xff",              // whole, with the highest sparse rank
      sparse + std::string(16384, '\x80'),  // whole, with every run ready to be joined
      sparse + std::string(4096, '\x87'),
      sparse + std::string(300, '\x3f'),
      "HYLL\1\0\0\0\x2a\0\0\0\0\0\0\0"s,  // no runs, but an estimate
      "HYLL\2" + sparse.substr(5) + "\x7f\xff",
      dense + std::string(12287, '\0'),
      dense + std::string(12288, '\x41'),
      dense + std::string(6144, '\xff') + std::string(6144, '\0'),  // ranks that no element can have
      dense + std::string(6144, '\xf3') + std::string(6144, '\1'),
  };
  compare_with_redis(family);
}

}  // namespace
}  // namespace shmdis::test

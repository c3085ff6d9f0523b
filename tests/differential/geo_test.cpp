#include <gtest/gtest.h>

#include "tests/differential/family.h"
#include "tests/support/random.h"

namespace shmdis::test {
namespace {

// Half are close together, and the rest are anywhere, the edges of the map included.
std::vector<std::string> degrees(double near, const std::string& limit) {
  Random random(static_cast<std::uint64_t>(near));
  std::vector<std::string> words = {limit, "-" + limit, "0"};
  for (int index = 0; index < 100; ++index) {
    words.push_back(std::to_string(near + random.between(-1'000'000, 1'000'000) / 1e6));
    words.push_back(std::to_string(std::stod(limit) * random.between(-999'999, 999'999) / 1e6));
  }
  return words;
}

// Members at one distance come in no promised order, so forms that sort and then cut short reveal only distances.
Family geo(bool large) {
  Family family{.large = large};
  family.forms = {
      {"GEOADD key [NX | XX] [CH] {longitude latitude member}", 8},
      {"GEOADD key *{longitude latitude member}", 2},
      {"(GEOPOS | GEOHASH) key [{member}]", 4},
      {"GEODIST key member member [unit]", 4},
      {"GEOSEARCH key (FROMMEMBER member | FROMLONLAT longitude latitude) "
       "(BYRADIUS length unit | BYBOX length length unit) [ASC | DESC] [COUNT count ANY] {WITHDIST | WITHHASH | "
       "WITHCOORD | ASC}",
       10},
      {"GEOSEARCH key FROMLONLAT longitude latitude (BYRADIUS length unit | BYBOX length length unit)", 4},
      {"GEOSEARCH key FROMLONLAT longitude latitude BYRADIUS length unit [DESC] COUNT count WITHDIST", 3, kDistances,
       false},
      {"GEOSEARCH key {FROMMEMBER member | FROMLONLAT longitude latitude | BYRADIUS length unit | "
       "BYBOX length length unit | ANY | STOREDIST}"},
      {"GEOSEARCHSTORE key key (FROMMEMBER member | FROMLONLAT longitude latitude) "
       "(BYRADIUS length unit | BYBOX length length unit) [COUNT count ANY] [STOREDIST | WITHDIST]",
       1},
      {"((GEORADIUS | GEORADIUS_RO) key longitude latitude | (GEORADIUSBYMEMBER | GEORADIUSBYMEMBER_RO) key member) "
       "length unit [WITHDIST] [WITHCOORD] [ASC | DESC] [COUNT count ANY]",
       6},
      {"((GEORADIUS | GEORADIUS_RO) key longitude latitude | GEORADIUSBYMEMBER key member) length unit "
       "{STORE key | STOREDIST key}",
       1},
      {"ZREM key {member}"},
  };
  family.prefill.assign(large ? 16 : 4, "GEOADD key *{longitude latitude member}");
  family.words = {
      {"longitude", degrees(13, "180")},
      {"latitude", degrees(48, "85.05112878")},
      {"length", {"0", "0.5", "30", "100", "250.5", "1000", "3000", "9000", "25000", "100000", "5000000"}},
      {"unit", {"m", "KM", "km", "ft", "Mi"}},
  };
  return family;
}

TEST(Geo, SmallMatchesRedis) { compare_with_redis(geo(false)); }
TEST(Geo, LargeMatchesRedis) { compare_with_redis(geo(true)); }

}  // namespace
}  // namespace shmdis::test

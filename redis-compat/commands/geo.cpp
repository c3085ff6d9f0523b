// The geo commands, which keep places in a sorted set, each scored by its cell in the finest grid.
#include "partition/values/geo.h"

#include <algorithm>
#include <cmath>

#include "redis-compat/commands/sorted_set.h"

namespace shmdis::compat {
namespace {

using partition::GeoArea;
using partition::GeoMatch;
using partition::GeoPoint;

GeoPoint to_point(Options& options) {
  const GeoPoint point{to_double(options.next()), to_double(options.next())};
  if (!point.is_valid()) fail("ERR invalid longitude,latitude pair {:f},{:f}", point.longitude, point.latitude);
  return point;
}

double to_unit_meters(std::string_view word) {
  constexpr std::pair<std::string_view, double> kUnits[] = {{"m", 1}, {"km", 1000}, {"ft", 0.3048}, {"mi", 1609.34}};
  for (const auto& [name, meters] : kUnits) {
    if (is_word(excerpt(word), name)) return meters;
  }
  fail("ERR unsupported unit provided. please use M, KM, FT, MI");
}

std::optional<GeoPoint> locate(Item& item, std::string_view member) {
  const std::optional<double> score = SortedSetValue(item).score(member);
  return score ? std::optional(GeoPoint::from_score(*score)) : std::nullopt;
}

// With four decimal places.
void reply_distance(resp::Writer& reply, double distance) {
  constexpr int64_t kScale = 10'000;
  const int64_t scaled = std::llrint(distance * kScale);
  char text[2 * kMostIntegerChars];
  char* const point = write_integer(text, scaled / kScale);
  char* const end = write_integer(point, kScale + scaled % kScale);
  *point = '.';
  reply.bulk({text, end});
}

void reply_point(resp::Writer& reply, GeoPoint point) {
  reply.array(2);
  reply.real(point.longitude);
  reply.real(point.latitude);
}

void geoadd(Call& call) {
  AddOptions add;
  Options options = call.options(2);
  while (add.take_common(options)) continue;
  if (!options || options.left() % 3 != 0 || (add.rules.only_new && add.rules.only_present)) fail(kSyntaxError);
  std::vector<ScoredMember> elements;
  while (options) {
    const GeoPoint point = to_point(options);
    elements.push_back({options.next(), point.score()});
  }
  add_elements(call, elements, add);
}

void geopos(Call& call) {
  Item item = call.read(1, Type::zset);
  call.reply.array(call.size() - 2);
  for (const std::string_view member : call.words.subspan(2)) {
    const std::optional<GeoPoint> point = locate(item, member);
    point ? reply_point(call.reply, *point) : call.reply.null_array();
  }
}

void geohash(Call& call) {
  Item item = call.read(1, Type::zset);
  call.reply.array(call.size() - 2);
  for (const std::string_view member : call.words.subspan(2)) {
    const std::optional<GeoPoint> point = locate(item, member);
    point ? call.reply.bulk(point->geohash()) : call.reply.null();
  }
}

void geodist(Call& call) {
  if (call.size() > 5) fail(kSyntaxError);
  const double unit_meters = call.size() == 5 ? to_unit_meters(call[4]) : 1;
  Item item = call.read(1, Type::zset);
  const std::optional<GeoPoint> from = locate(item, call[2]);
  const std::optional<GeoPoint> to = locate(item, call[3]);
  (from && to) ? reply_distance(call.reply, from->meters_to(*to) / unit_meters) : call.reply.null();
}

// One run of GEOSEARCH or of an older relative, which differ in how they give the area and the destination.
class Search {
 public:
  enum class Form : uint8_t { around_point, around_member, keywords };

  Search(Call& call, Form form)
      : call_(call),
        has_keywords_(form == Form::keywords),
        may_store_((call.command.flags & kWrite) != 0),
        destination_(has_keywords_ && may_store_ ? 1 : 0),
        source_(call.read(destination_ + 1, Type::zset)),
        options_(call.options(destination_ + 2)) {
    if (form == Form::around_point) parse_point();
    if (form == Form::around_member) parse_member();
    if (form == Form::around_member && !source_) {
      options_ = call.options(5);
    } else if (!has_keywords_) {
      parse_radius();
    }
    while (options_) {
      if (!take_common() && !(has_keywords_ ? take_keyword() : take_destination())) fail(kSyntaxError);
    }
    check();
  }

  void run() {
    std::vector<GeoMatch> matches = area_.search(SortedSetValue(source_), any_ ? count_ : SIZE_MAX);
    if (direction_ == 0 && count_ != SIZE_MAX && !any_) direction_ = 1;
    const auto end = matches.begin() + static_cast<ptrdiff_t>(std::min(count_, matches.size()));
    if (direction_ != 0) {
      const auto comes_first = [&](const GeoMatch& first, const GeoMatch& second) {
        return direction_ * first.meters < direction_ * second.meters;
      };
      if (end == matches.end()) {
        std::stable_sort(matches.begin(), end, comes_first);
      } else {
        std::partial_sort(matches.begin(), end, matches.end(), comes_first);
      }
    }
    matches.erase(end, matches.end());
    destination_ != 0 ? store(matches) : reply(matches);
  }

 private:
  void parse_point() {
    area_.center = to_point(options_);
    from_point_ = true;
  }

  void parse_member() {
    const std::optional<GeoPoint> center = locate(source_, options_.next());
    if (source_ && !center) fail("ERR could not decode requested zset member");
    area_.center = center.value_or(GeoPoint{});
    from_member_ = true;
  }

  void parse_radius() {
    area_.radius = to_double(options_.next(), "ERR need numeric radius");
    if (area_.radius < 0) fail("ERR radius cannot be negative");
    area_.unit_meters = to_unit_meters(options_.next());
    by_radius_ = true;
  }

  void parse_box() {
    area_.width = to_double(options_.next(), "ERR need numeric width");
    area_.height = to_double(options_.next(), "ERR need numeric height");
    if (area_.width < 0 || area_.height < 0) fail("ERR height or width cannot be negative");
    area_.unit_meters = to_unit_meters(options_.next());
    area_.is_box = true;
  }

  bool take_common() {
    if (options_.take("withdist")) return with_distance_ = true;
    if (options_.take("withhash")) return with_score_ = true;
    if (options_.take("withcoord")) return with_point_ = true;
    if (options_.take("any")) return any_ = true;
    if (options_.take("asc")) {
      direction_ = 1;
    } else if (options_.take("desc")) {
      direction_ = -1;
    } else if (options_.take("count", 1)) {
      const int64_t count = to_integer(options_.next());
      if (count <= 0) fail("ERR COUNT must be > 0");
      count_ = static_cast<size_t>(count);
    } else {
      return false;
    }
    return true;
  }

  bool take_keyword() {
    if (may_store_ && options_.take("storedist")) {
      stores_distance_ = true;
    } else if (!from_point_ && options_.take("frommember", 1)) {
      parse_member();
    } else if (!from_member_ && options_.take("fromlonlat", 2)) {
      parse_point();
    } else if (!area_.is_box && options_.take("byradius", 2)) {
      parse_radius();
    } else if (!by_radius_ && options_.take("bybox", 3)) {
      parse_box();
    } else {
      return false;
    }
    return true;
  }

  bool take_destination() {
    stores_distance_ = options_.take("storedist", 1);
    if (!may_store_ || !(stores_distance_ || options_.take("store", 1))) return false;
    destination_ = call_.size() - options_.left();
    options_.next();
    return true;
  }

  [[nodiscard]] size_t extras() const { return size_t{with_distance_} + size_t{with_score_} + size_t{with_point_}; }

  void check() const {
    if (destination_ != 0 && extras() != 0) {
      fail("ERR {} is not compatible with WITHDIST, WITHHASH and WITHCOORD options",
           has_keywords_ ? "GEOSEARCHSTORE" : "STORE option in GEORADIUS");
    }
    if (has_keywords_ && !from_point_ && !from_member_) {
      fail("ERR exactly one of FROMMEMBER or FROMLONLAT can be specified for {}", call_[0]);
    }
    if (has_keywords_ && !by_radius_ && !area_.is_box) {
      fail("ERR exactly one of BYRADIUS and BYBOX can be specified for {}", call_[0]);
    }
    if (any_ && count_ == SIZE_MAX) fail("ERR the ANY argument requires COUNT argument");
  }

  void reply(std::span<const GeoMatch> matches) const {
    resp::Writer& reply = call_.reply;
    reply.array(matches.size());
    for (const GeoMatch& match : matches) {
      if (extras() != 0) reply.array(1 + extras());
      reply.bulk(match.element.member);
      if (with_distance_) reply_distance(reply, match.meters / area_.unit_meters);
      if (with_score_) reply.integer(static_cast<int64_t>(match.element.score));
      if (with_point_) reply_point(reply, GeoPoint::from_score(match.element.score));
    }
  }

  void store(std::span<const GeoMatch> matches) const {
    std::vector<ScoredMember> elements;
    elements.reserve(matches.size());
    for (const auto& [element, meters] : matches) {
      elements.push_back({element.member, stores_distance_ ? meters / area_.unit_meters : element.score});
    }
    std::sort(elements.begin(), elements.end());
    store_elements(call_, destination_, elements, has_keywords_ ? "geosearchstore" : "georadiusstore");
  }

  Call& call_;
  bool has_keywords_;
  bool may_store_;
  size_t destination_;  // an index of the words, or 0
  Item source_;
  Options options_;
  GeoArea area_;
  size_t count_ = SIZE_MAX;
  int direction_ = 0;  // 1 for nearest first, -1 for farthest first
  bool any_ = false;
  bool from_point_ = false;
  bool from_member_ = false;
  bool by_radius_ = false;
  bool with_distance_ = false;
  bool with_score_ = false;
  bool with_point_ = false;
  bool stores_distance_ = false;
};

void georadius(Call& call) { Search(call, Search::Form::around_point).run(); }
void georadiusbymember(Call& call) { Search(call, Search::Form::around_member).run(); }
void geosearch(Call& call) { Search(call, Search::Form::keywords).run(); }

constexpr KeySpec kSearchedKey = key_at(1, kRO | kAccess);

// The last destination is the one that is written, and a key specification would find only the first.
template <size_t kFirstOption>
void find_radius_keys(Words words, KeyVisitor visit) {
  visit(1, kSearchedKey.flags);
  for (size_t index = kFirstOption; index + 1 < words.size(); ++index) {
    if (is_word(words[index], "store") || is_word(words[index], "storedist")) visit(++index, kStored);
  }
}

// clang-format off
constexpr CommandRow kGeoRows[] = {
    {"geoadd", geoadd, -5, kWrite | kDenyOom, {key_at(1, kRW | kUpdate)},
     "key [NX | XX] [CH] longitude latitude member [longitude latitude member ...]", "Records where members are."},
    {"geopos", geopos, -2, kReadOnly | kBrief, {kSearchedKey},
     "key [member [member ...]]", "Gets the coordinates of members."},
    {"geohash", geohash, -2, kReadOnly | kBrief, {kSearchedKey},
     "key [member [member ...]]", "Gets the standard geohashes of members."},
    {"geodist", geodist, -4, kReadOnly | kBrief, {kSearchedKey},
     "key member1 member2 [M | KM | FT | MI]", "Measures how far apart two members are."},
    {"geosearch", geosearch, -7, kReadOnly, {kSearchedKey},
     "key <FROMMEMBER member | FROMLONLAT longitude latitude> "
     "<BYRADIUS radius <M | KM | FT | MI> | BYBOX width height <M | KM | FT | MI>> "
     "[ASC | DESC] [COUNT count [ANY]] [WITHCOORD] [WITHDIST] [WITHHASH]",
     "Finds the members in a circle or a box."},
    {"geosearchstore", geosearch, -8, kWrite | kDenyOom, {key_at(1, kStored), key_at(2, kRO | kAccess)},
     "destination source <FROMMEMBER member | FROMLONLAT longitude latitude> "
     "<BYRADIUS radius <M | KM | FT | MI> | BYBOX width height <M | KM | FT | MI>> "
     "[ASC | DESC] [COUNT count [ANY]] [STOREDIST]",
     "Copies the members in a circle or a box to another key."},
    {"georadius", georadius, -6, kWrite | kDenyOom,
     {kSearchedKey, keys_after("STORE", 6, kStored), keys_after("STOREDIST", 6, kStored)},
     "key longitude latitude radius <M | KM | FT | MI> [WITHCOORD] [WITHDIST] [WITHHASH] [COUNT count [ANY]] "
     "[ASC | DESC] [STORE key | STOREDIST key]",
     "Finds or copies the members near a point.", find_radius_keys<6>},
    {"georadius_ro", georadius, -6, kReadOnly, {kSearchedKey},
     "key longitude latitude radius <M | KM | FT | MI> [WITHCOORD] [WITHDIST] [WITHHASH] [COUNT count [ANY]] "
     "[ASC | DESC]",
     "Finds the members near a point."},
    {"georadiusbymember", georadiusbymember, -5, kWrite | kDenyOom,
     {kSearchedKey, keys_after("STORE", 5, kStored), keys_after("STOREDIST", 5, kStored)},
     "key member radius <M | KM | FT | MI> [WITHCOORD] [WITHDIST] [WITHHASH] [COUNT count [ANY]] [ASC | DESC] "
     "[STORE key | STOREDIST key]",
     "Finds or copies the members near another.", find_radius_keys<5>},
    {"georadiusbymember_ro", georadiusbymember, -5, kReadOnly, {kSearchedKey},
     "key member radius <M | KM | FT | MI> [WITHCOORD] [WITHDIST] [WITHHASH] [COUNT count [ANY]] [ASC | DESC]",
     "Finds the members near another."},
};
// clang-format on

}  // namespace

Family geo_commands() { return {Group::geo, kGeoRows}; }

}  // namespace shmdis::compat

// Places on the Earth as the scores of a sorted set.
//
// A grid divides longitude and latitude each into 2^26 steps, and a place's score is its two indexes with their bits
// interleaved. A cell of any coarser grid is then one range of scores, so a search reads the few cells that cover its
// area and measures the distance to each member in them.
#pragma once

#include <string>

#include "partition/values/sorted_set_value.h"

namespace shmdis::partition {

// In degrees.
struct GeoPoint {
  double longitude = 0;
  double latitude = 0;

  // The middle of the cell that a score names.
  static GeoPoint from_score(double score);

  // Whether it is on the Web Mercator map, which leaves out the poles.
  [[nodiscard]] bool is_valid() const;
  [[nodiscard]] double score() const;
  // The standard base-32 text, whose grid reaches the poles.
  [[nodiscard]] std::string geohash() const;
  // Along a great circle.
  [[nodiscard]] double meters_to(GeoPoint other) const;
};

struct GeoMatch {
  ScoredMember element;
  double meters;  // from the area's center
};

// A circle, or a box whose sides follow the parallels. Lengths are in the unit that `unit_meters` gives.
struct GeoArea {
  GeoPoint center;
  bool is_box = false;
  double radius = 0;
  double width = 0;
  double height = 0;
  double unit_meters = 1;

  // The first `most` members that are found inside, in the order in which Redis would find them.
  [[nodiscard]] std::vector<GeoMatch> search(const SortedSetValue& set, size_t most) const;
};

}  // namespace shmdis::partition
